#include "runtime/Weights/Floats.h"

#include "runtime/Support/Error.h"
#include "runtime/Weights/States.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace cogway::runtime {

static float widenBf16(uint16_t bits) {
  return std::bit_cast<float>(uint32_t{bits} << 16);
}

static float widenF16(uint16_t bits) {
  uint32_t sign = (bits & 0x8000U) << 16;
  uint32_t magnitude = (bits & 0x7fffU) << 13;
  if ((bits & 0x7c00) == 0x7c00)
    return std::bit_cast<float>(sign | 0x7f800000 | magnitude);
  // Moves the exponent's bias from 15 to 127, and normalises a denormal.
  return std::bit_cast<float>(sign | magnitude) * 0x1p112F;
}

static uint16_t narrowBf16(float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

static uint16_t narrowF16(float value) {
  auto half = static_cast<_Float16>(value);
  if (std::isinf(static_cast<float>(half)) && std::isfinite(value))
    fail("a weight of {} is too large for fp16. Use --precision bf16", value);
  return std::bit_cast<uint16_t>(half);
}

bool isFloatType(std::string_view type) {
  return type == "F32" || type == "F16" || type == "BF16";
}

namespace {
/// Takes a tensor's bytes in order, in whole elements at any alignment.
class Widener {
public:
  Widener(std::string type, const FloatConsumer &consume)
      : type(std::move(type)), consume(consume) {}

  void operator()(std::string_view bytes) {
    size_t width = type == "F32" ? sizeof(float) : sizeof(uint16_t);
    while (!bytes.empty()) {
      piece.resize(std::min(kPieceBytes / sizeof(float), bytes.size() / width));
      if (type == "F32")
        std::memcpy(piece.data(), bytes.data(), piece.size() * width);
      else if (type == "F16")
        widen<widenF16>(bytes);
      else
        widen<widenBf16>(bytes);
      consume(first, piece);
      first += std::ssize(piece);
      bytes.remove_prefix(piece.size() * width);
    }
  }

private:
  template <float (*Convert)(uint16_t)>
  void widen(std::span<const char> stored) {
    const char *bytes = stored.data();
    for (float &value : piece) {
      uint16_t bits = 0;
      std::memcpy(&bits, bytes, sizeof bits);
      value = Convert(bits);
      bytes += sizeof bits;
    }
  }

  std::string type;
  const FloatConsumer &consume;
  std::vector<float> piece;
  int64_t first = 0;
};
} // namespace

void streamFloats(const StoredTensor &tensor, const FloatConsumer &consume) {
  tensor.stream(Widener(tensor.type, consume));
}

void streamFloats(StateStore &store, const schema::State &state,
                  const FloatConsumer &consume) {
  streamState(store, state, Widener(getTypeName(state.element()), consume));
}

void writeFloats(StateStore &store, const schema::State &state, int64_t first,
                 std::span<const float> values) {
  std::string_view name = state.name()->string_view();
  if (state.element() == schema::Element::F32)
    return store.writeState(name, std::as_bytes(values),
                            first * int64_t{sizeof(float)});
  std::vector<uint16_t> halves(values.size());
  if (state.element() == schema::Element::BF16)
    std::ranges::transform(values, halves.begin(), narrowBf16);
  else
    std::ranges::transform(values, halves.begin(), narrowF16);
  store.writeState(name, std::as_bytes(std::span(halves)),
                   first * int64_t{sizeof(uint16_t)});
}

} // namespace cogway::runtime
