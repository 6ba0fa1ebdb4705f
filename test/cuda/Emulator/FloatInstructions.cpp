// Floating-point arithmetic, exact and approximate.

#include "Floats.h"
#include "Lanewise.h"

namespace cogway::emulator {

namespace {

/// A number in [-1, 1] that depends only on `value`.
double getNoise(float value) {
  uint32_t hash = std::bit_cast<uint32_t>(value) * 0x9e3779b1;
  return static_cast<int32_t>((hash ^ hash >> 15) * 0x85ebca6b) * 0x1p-31;
}

/// Adds an error of at most `bound`, and rounds. Zeros, infinities and powers
/// of two stay: code relies on the hardware's ex2(0), rcp(1) and tanh(20).
float perturb(double exact, double bound) {
  auto rounded = static_cast<float>(exact);
  bool stays = !(std::bit_cast<uint32_t>(rounded) & 0x7fffff);
  return canonicalize(
      stays ? rounded : static_cast<float>(exact + bound * getNoise(rounded)));
}

/// The most that rounding to f32 changes a number, relative to it. It is
/// between half a unit in the last place and a whole one.
constexpr double kRoundoff = 0x1p-24;

/// Errs by at most `units` in the last place, rounding included.
float perturbByUnits(double exact, double units) {
  return perturb(exact, exact * (units - 0.5) * kRoundoff);
}

float perturbRelatively(double exact, double bound) {
  return perturb(exact, exact * (bound - kRoundoff));
}

/// The bounds are those of the PTX ISA.
Handler getApproximation(std::string_view opcode) {
  if (opcode == "rcp")
    return lanewise([](float a) { return perturbByUnits(1.0 / a, 1); });
  if (opcode == "sqrt")
    return lanewise([](float a) {
      return perturbRelatively(std::sqrt(double{a}), 0x1p-23);
    });
  if (opcode == "rsqrt")
    return lanewise([](float a) {
      return perturbRelatively(1 / std::sqrt(double{a}), 0x1.1p-23);
    });
  if (opcode == "ex2")
    return lanewise(
        [](float a) { return perturbByUnits(std::exp2(double{a}), 2); });
  if (opcode == "lg2")
    return lanewise([](float a) {
      double exact = std::log2(double{a});
      if (exact == std::trunc(exact))
        return static_cast<float>(exact);
      return perturb(exact,
                     std::max(std::abs(exact), 1.0) * (0x1p-22 - kRoundoff));
    });
  if (opcode == "tanh")
    return lanewise([](float a) {
      return std::clamp(perturbRelatively(std::tanh(double{a}), 0x1p-11), -1.0F,
                        1.0F);
    });
  if (opcode == "sin")
    return lanewise(
        [](float a) { return perturb(std::sin(double{a}), 0x1p-21); });
  if (opcode == "cos")
    return lanewise(
        [](float a) { return perturb(std::cos(double{a}), 0x1p-21); });
  // It multiplies by a reciprocal, which is flushed if it is denormal.
  if (opcode == "div")
    return lanewise([](float a, float b) {
      return std::abs(b) > 0x1p126F ? canonicalize(a * std::copysign(0.0F, b))
                                    : perturbByUnits(double{a} / b, 2);
    });
  return nullptr;
}

/// -0 is less than +0, and a NaN loses unless `propagatesNaN`.
template <typename T>
T getExtreme(T a, T b, bool wantsLarger, bool propagatesNaN) {
  bool isLess = a < b || (a == b && std::signbit(a));
  T number = std::isnan(a) ? b : std::isnan(b) || isLess != wantsLarger ? a : b;
  return canonicalize(propagatesNaN && std::isunordered(a, b) ? a + b : number);
}

template <bool Flushes, typename T>
T flushIf(T value) {
  if constexpr (Flushes)
    return std::bit_cast<float>(
        flushBits(std::bit_cast<uint32_t>(value), getExponentMask(kF32)));
  return value;
}

/// Nearly all f32 arithmetic has .ftz, so it pays to flush in the same step.
template <typename T, bool Flushes = false>
Handler getRounded(std::string_view opcode) {
  static constexpr auto kIn = flushIf<Flushes, T>;
  static constexpr auto kOut = [](T a) {
    return canonicalize(flushIf<Flushes>(a));
  };
  if (opcode == "add")
    return lanewise([](T a, T b) { return kOut(kIn(a) + kIn(b)); });
  if (opcode == "sub")
    return lanewise([](T a, T b) { return kOut(kIn(a) - kIn(b)); });
  if (opcode == "mul")
    return lanewise([](T a, T b) { return kOut(kIn(a) * kIn(b)); });
  if (opcode == "div")
    return lanewise([](T a, T b) { return kOut(kIn(a) / kIn(b)); });
  if (opcode == "fma" || opcode == "mad")
    return lanewise(
        [](T a, T b, T c) { return kOut(std::fma(kIn(a), kIn(b), kIn(c))); });
  if (opcode == "rcp")
    return lanewise([](T a) { return kOut(1 / kIn(a)); });
  if (opcode == "sqrt")
    return lanewise([](T a) { return kOut(std::sqrt(kIn(a))); });
  return nullptr;
}

template <typename T>
Handler getExact(std::string_view opcode) {
  if (opcode == "abs")
    return lanewise([](T a) { return std::abs(a); });
  if (opcode == "neg")
    return lanewise([](T a) { return -a; });
  // The sign comes first, unlike in C.
  if (opcode == "copysign")
    return lanewise([](T a, T b) { return std::copysign(b, a); });
  if (opcode == "min" || opcode == "max")
    return lanewise([](T a, T b, bool wantsLarger, bool propagatesNaN) {
      return getExtreme(a, b, wantsLarger, propagatesNaN);
    });
  return nullptr;
}

/// Sums and products of halves lose nothing by being rounded to f32 on the way,
/// but this would.
Handler getHalfFma() {
  return lanewise([](float a, float b, float c) {
    double product = double{a} * b, sum = product + c;
    double part = sum - product, lost = (product - (sum - part)) + (c - part);
    if (std::isfinite(sum) && lost != 0 && !(std::bit_cast<uint64_t>(sum) & 1))
      sum = std::nextafter(sum, lost * INFINITY);
    return roundToOdd(sum);
  });
}

struct FloatOperation {
  Handler handler = nullptr;
  Rounding rounding = Rounding::Nearest;
};

FloatOperation chooseOperation(Decoder &decoder, Type type) {
  std::string_view opcode = decoder.getOpcode();
  if (Handler exact =
          visitFloat(type, [&]<typename T>(T) { return getExact<T>(opcode); }))
    return {exact};
  if (decoder.take("approx")) {
    decoder.requireType(!type.isWide());
    return {getApproximation(opcode)};
  }
  if (opcode == "div" && type == kF32 && decoder.take("full"))
    return {lanewise(
        [](float a, float b) { return perturbByUnits(double{a} / b, 2); })};

  Handler handler = type == kF32 && decoder.take("ftz")
                        ? getRounded<float, true>(opcode)
                        : visitFloat(type, [&]<typename T>(T) {
                            return getRounded<T>(opcode);
                          });
  std::optional<Rounding> rounding = takeRounding(decoder);
  if (handler && !rounding && opcode != "add" && opcode != "sub" &&
      opcode != "mul")
    decoder.fail("expected a rounding modifier");
  if (type.bits == 16) {
    decoder.requireType(rounding.value_or(Rounding::Nearest) ==
                        Rounding::Nearest);
    if (opcode == "fma")
      handler = getHalfFma();
  }
  return {handler, rounding.value_or(Rounding::Nearest)};
}

unsigned countSources(std::string_view opcode) {
  if (opcode == "fma" || opcode == "mad")
    return 3;
  for (std::string_view binary :
       {"add", "sub", "mul", "div", "min", "max", "copysign"})
    if (opcode == binary)
      return 2;
  return 1;
}

} // namespace

bool decodeFloat(Decoder &decoder) {
  if (!decoder.peekType().value_or(kB32).isFloat())
    return false;
  Type type = decoder.takeType();
  decoder.requireType(type.kind != Type::Kind::TFloat);
  Type element = type.getElement();
  FloatOperation operation = chooseOperation(decoder, element);
  if (!operation.handler)
    decoder.fail("unknown instruction");

  std::string_view opcode = decoder.getOpcode();
  bool flushes = decoder.take("ftz");
  bool saturates = decoder.take("sat");
  bool rectifies = opcode == "fma" && decoder.take("relu");
  std::array<Slot, 4> sources{};
  if (opcode == "min" || opcode == "max") {
    sources[2] = decoder.getConstant(opcode == "max");
    sources[3] = decoder.getConstant(decoder.take("NaN"));
  }

  auto computeElement = [&](bool isHigh) {
    for (unsigned i = 0; i < countSources(opcode); ++i) {
      Slot source = decoder.getSource(i + 1, type);
      if (isHigh)
        source = getHighHalf(decoder, source);
      if (flushes)
        source = flushDenormal(decoder, source, element);
      sources[i] = widenFloat(decoder, source, element);
    }
    Slot value =
        computeRounded(decoder, operation.rounding, operation.handler,
                       {sources[0], sources[1], sources[2], sources[3]});
    if (saturates)
      value = saturate(decoder, value, element);
    if (rectifies)
      value = rectify(decoder, value);
    value = narrowFloat(decoder, value, element);
    return flushes ? flushDenormal(decoder, value, element) : value;
  };
  Slot value = computeElement(false);
  if (type.isPair)
    value = packHalves(decoder, value, computeElement(true));
  decoder.assign(type, value);
  return true;
}

} // namespace cogway::emulator
