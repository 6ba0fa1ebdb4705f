#include "lib/Transforms/FreshWeights.h"

#include <numbers>

using namespace mlir;
using namespace cogway::train;

namespace cogway {

/// For |x| < 1, with the coefficients of Giles, "Approximating the erfinv
/// function" (2010).
static Tensor inverseErf(Tensor x) {
  Tensor w = -log((1 - x) * (1 + x));
  Tensor centre =
      polynomial(w - 2.5, {2.81022636e-08, 3.43273939e-07, -3.5233877e-06,
                           -4.39150654e-06, 0.00021858087, -0.00125372503,
                           -0.00417768164, 0.246640727, 1.50140941});
  Tensor tail =
      polynomial(sqrt(w) - 3, {-0.000200214257, 0.000100950558, 0.00134934322,
                               -0.00367342844, 0.00573950773, -0.0076224613,
                               0.00943887047, 1.00167406, 2.83297682});
  return select(w < 5, centre, tail) * x;
}

static Tensor drawFresh(Tensor like, NamedAttribute init, Tensor seed,
                        int64_t stream, Tensor rows) {
  double scale = cast<FloatAttr>(init.getValue()).getValueAsDouble();
  if (init.getName() == "constant")
    return like.like(scale);
  // Strictly between -1 and 1.
  Tensor uniform = randomBits(seed, stream, like.getShape(), rows).f32() *
                   (0x1p-31 - 0x1p-55);
  if (init.getName() == "uniform")
    return uniform * scale;
  if (init.getName() == "truncated_normal")
    uniform = uniform * std::erf(std::numbers::sqrt2);
  return inverseErf(uniform) * (std::numbers::sqrt2 * scale);
}

void addFreshWeight(Signature &init, StringRef name, train::TensorType type,
                    DictionaryAttr attributes, int64_t stream) {
  Builder &b = init.getBuilder();
  Tensor seed = init.argument(kInput, abi::input::kSeed,
                              train::TensorType::get({}, b.getI32Type()));
  Tensor old = init.argument(kParameter, name, type, attributes.getValue());
  Tensor rows;
  if (auto block = BlockPlace::read(attributes.get(kBlock));
      block && block->of != name)
    rows = iota(b, type.getShape(), 0) * block->step + block->first;
  init.addResult(kUpdates, name,
                 drawFresh(old,
                           *attributes.getAs<DictionaryAttr>(kInit).begin(),
                           seed, stream, rows)
                     .cast(type.getElement()));
}

} // namespace cogway
