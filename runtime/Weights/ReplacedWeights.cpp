#include "runtime/Weights/ReplacedWeights.h"

#include "runtime/Weights/States.h"

namespace cogway::runtime {

void ReplacedWeights::set(const schema::State &state,
                          std::span<const float> values) {
  auto [entry, isNew] =
      starts.try_emplace(state.name()->str(), unrounded.size());
  if (state.element() == schema::Element::F32)
    return;
  if (isNew)
    unrounded.append(std::as_bytes(values));
  else
    unrounded.overwrite(entry->second, std::as_bytes(values));
}

void ReplacedWeights::stream(StateStore &store, const schema::State &state,
                             const FloatConsumer &consume) const {
  if (state.element() == schema::Element::F32)
    return streamFloats(store, state, consume);
  constexpr int64_t kWidth = sizeof(float);
  int64_t start = starts.find(state.name()->string_view())->second;
  int64_t count = getTensorBytes(getShape(state), 1);
  std::vector<float> piece;
  for (int64_t first = 0; first < count; first += std::ssize(piece)) {
    piece.resize(std::min(kPieceBytes / kWidth, count - first));
    unrounded.read(start + first * kWidth,
                   std::as_writable_bytes(std::span(piece)));
    consume(first, piece);
  }
}

} // namespace cogway::runtime
