// Tensors of any float type, read and written as f32 a piece at a time.

#ifndef COGWAY_RUNTIME_WEIGHTS_FLOATS_H
#define COGWAY_RUNTIME_WEIGHTS_FLOATS_H

#include "runtime/Executor/StateStore.h"
#include "runtime/Weights/Safetensors.h"

#include <functional>
#include <span>
#include <vector>

namespace cogway::runtime {

/// Takes the elements from `first` on, and may change them.
using FloatConsumer = std::function<void(int64_t first, std::span<float>)>;

/// Whether a safetensors type is F32, F16 or BF16, as these functions need.
bool isFloatType(std::string_view type);

void streamFloats(const StoredTensor &tensor, const FloatConsumer &consume);
void streamFloats(StateStore &store, const schema::State &state,
                  const FloatConsumer &consume);

/// A whole small tensor, from the arguments of either of those.
template <typename... Place>
std::vector<float> readFloats(Place &...place) {
  std::vector<float> values;
  streamFloats(place..., [&](int64_t, std::span<float> piece) {
    values.insert(values.end(), piece.begin(), piece.end());
  });
  return values;
}

/// Rounds to the state's type. Fails if a value is too large for that.
void writeFloats(StateStore &store, const schema::State &state, int64_t first,
                 std::span<const float> values);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_WEIGHTS_FLOATS_H
