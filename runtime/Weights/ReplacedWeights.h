// Frozen weights that a program has set from memory, so that no file has them.

#ifndef COGWAY_RUNTIME_WEIGHTS_REPLACEDWEIGHTS_H
#define COGWAY_RUNTIME_WEIGHTS_REPLACEDWEIGHTS_H

#include "runtime/Memory/Spool.h"
#include "runtime/Weights/Floats.h"

namespace cogway::runtime {

/// It keeps the values that a 16-bit state rounds, so that they can be saved as
/// they were given.
class ReplacedWeights {
public:
  /// `values` are all of the state's.
  void set(const schema::State &state, std::span<const float> values);

  bool has(const schema::State &state) const {
    return starts.contains(state.name()->string_view());
  }
  /// One that it has, which `store` holds too.
  void stream(StateStore &store, const schema::State &state,
              const FloatConsumer &consume) const;

private:
  std::map<std::string, int64_t, std::less<>> starts;
  Spool unrounded;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_WEIGHTS_REPLACEDWEIGHTS_H
