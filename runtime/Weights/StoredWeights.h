// A folder's tensors, matched to a program's parameters.

#ifndef COGWAY_RUNTIME_WEIGHTS_STOREDWEIGHTS_H
#define COGWAY_RUNTIME_WEIGHTS_STOREDWEIGHTS_H

#include "runtime/Weights/Adapters.h"

#include <map>

namespace cogway::runtime {

/// The files stay mapped, so it outlasts their being moved or replaced.
class StoredWeights {
public:
  /// Finds each of `program`'s parameters under its name or an alias, unless
  /// the name does not start with `prefix`. A folder of adapters stands for
  /// their base model with them. They are merged, unless the recipe has
  /// adapters too. That may be null.
  StoredWeights(const Program &program, const std::filesystem::path &folder,
                const schema::Recipe *recipe = nullptr,
                std::string_view prefix = "");

  /// Loads the parameters, and reports what is missing or unused. If some are
  /// missing it first calls `drawFresh`, which must set them all. Fails if
  /// every one is missing.
  void loadInto(StateStore &store,
                const std::function<void()> &drawFresh) const;

  bool has(const schema::State &state) const {
    return sources.contains(state.name()->string_view());
  }
  /// One that it has, as stored and so not rounded to the state's type.
  void stream(const schema::State &state, const FloatConsumer &consume) const;

  /// Whether no parameter starts fresh, apart from adapters.
  bool isWhole() const { return missing.empty() && heads.empty(); }
  const BaseModel &getBase() const { return base; }
  /// Empty unless the recipe has adapters.
  const std::string &getBaseHash() const { return baseHash; }

private:
  struct Source {
    StoredTensor tensor;
    /// The `down` and `up` of an adapter to merge.
    std::optional<std::pair<StoredTensor, StoredTensor>> adapter{};
  };
  using Tensors = std::map<std::string, StoredTensor, std::less<>>;

  std::filesystem::path findBase(const schema::Recipe *recipe);
  Tensors readAdapters(const std::filesystem::path &baseFolder,
                       const schema::Recipe *recipe);
  void claimAdapter(Tensors &tensors, const schema::State &state,
                    Source &source) const;

  std::filesystem::path folder;
  std::optional<AdapterConfig> adapters;
  BaseModel base;
  std::string baseHash;
  std::map<std::string, Source, std::less<>> sources;
  std::vector<std::string> missing, heads, unused;
  bool hasGaps = false;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_WEIGHTS_STOREDWEIGHTS_H
