#include "runtime/Weights/StoredWeights.h"

#include "runtime/ABI/Names.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"
#include "runtime/Weights/Folder.h"
#include "runtime/Weights/States.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace fs = std::filesystem;

namespace cogway::runtime {

static std::vector<std::string_view> listNames(const schema::State &state) {
  std::vector names{state.name()->string_view()};
  for (const flatbuffers::String *alias : *state.aliases())
    names.push_back(alias->string_view());
  return names;
}

/// Removes the tensor that `state` loads from. A tied weight may be stored
/// under both its names, so equal copies are removed too.
static std::optional<StoredTensor> claim(auto &unclaimed,
                                         const schema::State &state) {
  std::optional<StoredTensor> found;
  for (std::string_view name : listNames(state)) {
    auto entry = unclaimed.find(name);
    if (entry == unclaimed.end() ||
        (found && !found->hasSameBytes(entry->second)))
      continue;
    found = found.value_or(entry->second);
    unclaimed.erase(entry);
  }
  return found;
}

/// Whether `tensor` has a row for each of some other number of classes.
static bool isOldHead(const StoredTensor &tensor, const schema::State &state,
                      const schema::Recipe *recipe) {
  std::span<const int64_t> shape = getShape(state);
  if (!recipe || !recipe->replaces_head() || shape.empty() ||
      shape.size() != tensor.shape.size())
    return false;
  int64_t outputs = recipe->task()->string_view() == abi::task::kRegress
                        ? 1
                        : flatbuffers::VectorLength(recipe->example_classes());
  return shape.front() == outputs && tensor.shape.front() != outputs &&
         std::ranges::equal(shape.subspan(1),
                            std::span(tensor.shape).subspan(1));
}

/// Whether it is a matrix with a name in some other module too.
static bool isTied(const schema::State &state) {
  return getShape(state).size() == 2 &&
         std::ranges::any_of(listNames(state), [&](std::string_view name) {
           return !state.name()->string_view().ends_with(name);
         });
}

static std::vector<std::string> listKeys(const auto &tensors) {
  std::vector<std::string> names;
  names.reserve(tensors.size());
  for (const auto &[name, tensor] : tensors)
    names.push_back(name);
  return names;
}

fs::path StoredWeights::findBase(const schema::Recipe *recipe) {
  std::string own = recipe ? flatbuffers::GetString(recipe->base_folder()) : "";
  // As in transformers, adapters that lie beside a model are for that model.
  if (!adapters || !findWeightFiles(folder).empty()) {
    base.name = fs::weakly_canonical(fs::absolute(folder));
    if (base.name == own && recipe->base_name())
      base = {recipe->base_name()->str(), fs::path(own).filename()};
    return folder;
  }
  base = adapters->base;
  if (fs::is_directory(base.name))
    return base.name;
  if (own.empty())
    fail("{} holds adapters for '{}', which is no folder here. Give that model "
         "as --model, or correct base_model_name_or_path in {}",
         folder.native(), base.name, kAdapterConfigFile);
  return own;
}

StoredWeights::Tensors
StoredWeights::readAdapters(const fs::path &baseFolder,
                            const schema::Recipe *recipe) {
  const schema::Adapters *own = recipe ? recipe->adapters() : nullptr;
  if (own)
    baseHash = hashBaseWeights(baseFolder);
  if (!adapters)
    return {};
  if (own && (own->rank() != adapters->rank ||
              std::abs(own->alpha() / adapters->alpha - 1) > 1e-9))
    fail("the adapters in {} need --lora-rank {} --lora-alpha {}, but the "
         "model has {} and {}",
         folder.native(), adapters->rank, adapters->alpha, own->rank(),
         own->alpha());
  SafetensorsFile file(folder / kAdaptersFile);
  if (auto hash = file.getMetadata().find(kBaseHashKey);
      hash != file.getMetadata().end() &&
      hash->second != (own ? baseHash : hashBaseWeights(baseFolder)))
    fail("the adapters in {} were trained on other weights than those in {}",
         folder.native(), baseFolder.native());
  Tensors tensors;
  for (const StoredTensor &tensor : file.getTensors())
    tensors.emplace(tensor.name.substr(tensor.name.starts_with(kAdapterPrefix)
                                           ? kAdapterPrefix.size()
                                           : 0),
                    tensor);
  return tensors;
}

void StoredWeights::claimAdapter(Tensors &tensors, const schema::State &state,
                                 Source &source) const {
  // Only under its own name: an adapter on a tied head leaves the embedding be.
  std::string_view module =
      abi::adapter::getModule(state.name()->string_view());
  auto down = tensors.find(std::string(module).append(abi::adapter::kDown));
  auto up = tensors.find(std::string(module).append(abi::adapter::kUp));
  std::span<const int64_t> shape = getShape(state);
  if (down == tensors.end() || up == tensors.end() || shape.size() != 2)
    return;
  int64_t rank = adapters->rank, in = shape[adapters->isInOut ? 0 : 1],
          out = shape[adapters->isInOut ? 1 : 0];
  if (down->second.shape != std::vector{rank, in} ||
      up->second.shape != std::vector{out, rank} ||
      !isFloatType(down->second.type) || !isFloatType(up->second.type))
    fail("{}: the adapter of '{}' must be floats of shapes [{}, {}] and [{}, "
         "{}]",
         (folder / kAdaptersFile).native(), module, rank, in, out, rank);
  source.adapter = {down->second, up->second};
  tensors.erase(down);
  tensors.erase(up);
}

StoredWeights::StoredWeights(const Program &program, const fs::path &folder,
                             const schema::Recipe *recipe,
                             std::string_view prefix)
    : folder(folder) {
  if (hasAdapters(folder))
    adapters = AdapterConfig::read(folder);
  fs::path baseFolder = findBase(recipe);
  Tensors whole;
  for (const fs::path &path : getWeightFiles(baseFolder))
    for (SafetensorsFile file(path);
         const StoredTensor &tensor : file.getTensors())
      whole.emplace(tensor.name, tensor);
  Tensors added = readAdapters(baseFolder, recipe);
  bool keepsAdapters = recipe && recipe->adapters();

  for (const schema::State *state :
       selectStates(program, {schema::Role::Parameter})) {
    std::string name = state->name()->str();
    std::optional<StoredTensor> tensor = claim(whole, *state);
    // Saving the adapters again would lose what they replace in a frozen
    // weight.
    if (!keepsAdapters || !state->frozen())
      if (std::optional<StoredTensor> trained = claim(added, *state)) {
        if (isTied(*state) && !(tensor && tensor->hasSameBytes(*trained)))
          fail("the adapters in {} untie '{}', by training it in full. Merge "
               "them with PEFT first",
               folder.native(), name);
        tensor = trained;
      }
    bool isReplaced = !name.starts_with(prefix) ||
                      (tensor && isOldHead(*tensor, *state, recipe));
    if (tensor && !isReplaced) {
      Source &source = sources.emplace(name, Source{*tensor}).first->second;
      if (adapters && !keepsAdapters)
        claimAdapter(added, *state, source);
      continue;
    }
    hasGaps = true;
    if (isReplaced)
      heads.push_back(name);
    else if (!keepsAdapters || !abi::adapter::isPart(name))
      missing.push_back(name);
  }
  if (!added.empty())
    fail("the model has no place for these tensors of the adapters in {}: {}",
         folder.native(), formatBriefly(listKeys(added)));
  unused = listKeys(whole);
}

void StoredWeights::stream(const schema::State &state,
                           const FloatConsumer &consume) const {
  const Source &source = sources.find(state.name()->string_view())->second;
  if (!source.adapter)
    return streamFloats(source.tensor, consume);
  AdapterProduct product(*adapters, readFloats(source.adapter->first),
                         readFloats(source.adapter->second));
  streamFloats(source.tensor, [&](int64_t first, std::span<float> piece) {
    product.addTo(first, piece);
    consume(first, piece);
  });
}

/// A weight that starts at random, and never learns, can only be a mistake.
static void checkFrozenIsZero(StateStore &store, const schema::State &state,
                              const fs::path &folder) {
  streamFloats(store, state, [&](int64_t, std::span<float> piece) {
    if (std::ranges::count(piece, 0) != std::ssize(piece))
      fail("'{}' is frozen, but {} has no values for it",
           state.name()->string_view(), folder.native());
  });
}

void StoredWeights::loadInto(StateStore &store,
                             const std::function<void()> &drawFresh) const {
  if (sources.empty() && !missing.empty())
    fail("{} has none of the model's weights. The model needs {}; the folder "
         "has {}",
         folder.native(), formatBriefly(missing),
         unused.empty() ? "no tensors" : formatBriefly(unused));
  if (hasGaps)
    drawFresh();
  for (const schema::State *state :
       selectStates(store.getProgram(), {schema::Role::Parameter})) {
    if (!has(*state)) {
      if (state->frozen())
        checkFrozenIsZero(store, *state, folder);
      continue;
    }
    const Source &source = sources.find(state->name()->string_view())->second;
    atPlace(source.tensor.file.getPath().native(), [&] {
      if (!source.adapter)
        return loadState(store, *state, source.tensor);
      checkLoadable(*state, source.tensor);
      stream(*state, [&](int64_t first, std::span<float> piece) {
        writeFloats(store, *state, first, piece);
      });
    });
  }

  note("Loaded {} from {}", formatCount(std::ssize(sources), "tensor"),
       folder.native());
  if (!missing.empty())
    note("  Missing, so starting fresh: {}", fmt::join(missing, ", "));
  if (!heads.empty())
    note("  Heads, so starting fresh: {}", fmt::join(heads, ", "));
  if (!unused.empty())
    note("  Unused: {}", formatBriefly(unused));
}

} // namespace cogway::runtime
