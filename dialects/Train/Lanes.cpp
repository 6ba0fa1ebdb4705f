#include "dialects/Train/Lanes.h"

#include "dialects/Train/Random.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace cogway::train {

/// Builds `Op` on the operands, made equally wide, after any `leading`
/// arguments.
template <typename Op, size_t N, typename... Leading>
static Lanes apply(std::array<Lanes, N> operands, Leading... leading) {
  Builder &b = operands[0].getBuilder();
  const Lanes *vector =
      std::find_if(operands.data(), operands.data() + N,
                   [](const Lanes &lanes) { return lanes.isVector(); });
  if (vector != operands.data() + N)
    for (Lanes &operand : operands)
      operand = operand.splat(vector->getWidth());
  return std::apply(
      [&](auto... x) {
        return Lanes(b, b.createOrFold<Op>(leading..., x.get()...));
      },
      operands);
}

template <typename FloatOp, typename IntegerOp>
static Lanes arithmetic(Lanes lhs, Lanes rhs) {
  std::array operands{lhs, rhs};
  return lhs.isFloat() ? apply<FloatOp>(operands) : apply<IntegerOp>(operands);
}

Lanes Lanes::constant(Builder &builder, Type element, double number) {
  TypedAttr attribute;
  if (isa<FloatType>(element))
    attribute = builder.getFloatAttr(element, number);
  else
    attribute = builder.getIntegerAttr(
        element, APInt(64, static_cast<int64_t>(number))
                     .trunc(element.getIntOrFloatBitWidth()));
  return {builder, arith::ConstantOp::create(builder, attribute)};
}

Type Lanes::getElement() const { return getElementTypeOrSelf(value); }
bool Lanes::isFloat() const { return isa<FloatType>(getElement()); }
bool Lanes::isVector() const { return isa<VectorType>(value.getType()); }

int64_t Lanes::getWidth() const {
  return isVector() ? cast<VectorType>(value.getType()).getNumElements() : 1;
}

std::optional<int64_t> Lanes::getConstant() const {
  return isVector() ? std::nullopt : getConstantIntValue(value);
}

Type Lanes::withElement(Type element) const {
  return isVector() ? VectorType::get(getWidth(), element) : element;
}

Lanes Lanes::like(double number) const {
  return constant(*builder, getElement(), number);
}

Lanes Lanes::splat(int64_t width) const {
  if (isVector())
    return *this;
  return {*builder, builder->createOrFold<vector::BroadcastOp>(
                        VectorType::get(width, getElement()), value)};
}

Lanes Lanes::convert(Type element) const {
  Type from = getElement();
  Type to = withElement(element);
  std::array self{*this};
  if (from == element)
    return *this;
  bool widens = from.getIntOrFloatBitWidth() < element.getIntOrFloatBitWidth();
  if (isFloat() && isa<FloatType>(element))
    return widens ? apply<arith::ExtFOp>(self, to)
                  : apply<arith::TruncFOp>(self, to);
  if (isFloat())
    return apply<arith::FPToSIOp>(self, to);
  if (from.isInteger(1))
    return select(*this, constant(*builder, element, 1), 0);
  if (isa<FloatType>(element))
    return apply<arith::SIToFPOp>(self, to);
  if (widens)
    return apply<arith::ExtSIOp>(self, to);
  return apply<arith::TruncIOp>(self, to);
}

Lanes Lanes::bitcast(Type element) const {
  return apply<arith::BitcastOp>(std::array{*this}, withElement(element));
}

Lanes operator-(Lanes x) { return apply<arith::NegFOp>(std::array{x}); }
Lanes operator+(Lanes lhs, Lanes rhs) {
  return arithmetic<arith::AddFOp, arith::AddIOp>(lhs, rhs);
}
Lanes operator-(Lanes lhs, Lanes rhs) {
  return arithmetic<arith::SubFOp, arith::SubIOp>(lhs, rhs);
}
Lanes operator*(Lanes lhs, Lanes rhs) {
  return arithmetic<arith::MulFOp, arith::MulIOp>(lhs, rhs);
}
Lanes operator/(Lanes lhs, Lanes rhs) {
  return arithmetic<arith::DivFOp, arith::DivSIOp>(lhs, rhs);
}
Lanes operator%(Lanes lhs, Lanes rhs) {
  return apply<arith::RemSIOp>(std::array{lhs, rhs});
}
Lanes operator&(Lanes lhs, Lanes rhs) {
  return apply<arith::AndIOp>(std::array{lhs, rhs});
}
Lanes operator|(Lanes lhs, Lanes rhs) {
  return apply<arith::OrIOp>(std::array{lhs, rhs});
}
Lanes operator^(Lanes lhs, Lanes rhs) {
  return apply<arith::XOrIOp>(std::array{lhs, rhs});
}
Lanes operator<<(Lanes lhs, Lanes rhs) {
  return apply<arith::ShLIOp>(std::array{lhs, rhs});
}
Lanes operator>>(Lanes lhs, Lanes rhs) {
  return apply<arith::ShRUIOp>(std::array{lhs, rhs});
}

Lanes compare(Lanes lhs, StringRef relation, Lanes rhs) {
  using F = arith::CmpFPredicate;
  using I = arith::CmpIPredicate;
  std::pair<F, I> predicates = llvm::StringSwitch<std::pair<F, I>>(relation)
                                   .Case("==", {F::OEQ, I::eq})
                                   .Case("!=", {F::UNE, I::ne})
                                   .Case("<", {F::OLT, I::slt})
                                   .Case("<=", {F::OLE, I::sle})
                                   .Case(">", {F::OGT, I::sgt})
                                   .Case(">=", {F::OGE, I::sge});
  std::array operands{lhs, rhs};
  return lhs.isFloat() ? apply<arith::CmpFOp>(operands, predicates.first)
                       : apply<arith::CmpIOp>(operands, predicates.second);
}

Lanes select(Lanes condition, Lanes lhs, Lanes rhs) {
  return apply<arith::SelectOp>(std::array{condition, lhs, rhs});
}

// These are x86's one-instruction forms, and keep a NaN in `lhs`.
Lanes max(Lanes lhs, Lanes rhs) { return select(lhs < rhs, rhs, lhs); }
Lanes min(Lanes lhs, Lanes rhs) { return select(rhs < lhs, rhs, lhs); }

Lanes hash(Lanes key, Lanes counter) { return mixBits(key, counter); }

Lanes fma(Lanes lhs, Lanes rhs, Lanes addend) {
  return apply<math::FmaOp>(std::array{lhs, rhs, addend});
}

Lanes evaluate(Lanes x, ArrayRef<double> coefficients) {
  Lanes sum = x.like(coefficients.front());
  for (double coefficient : coefficients.drop_front())
    sum = fma(sum, x, x.like(coefficient));
  return sum;
}

Lanes exp(Lanes x) { return apply<math::ExpOp>(std::array{x}); }
Lanes exp2(Lanes x) { return apply<math::Exp2Op>(std::array{x}); }
Lanes log(Lanes x) { return apply<math::LogOp>(std::array{x}); }
Lanes sqrt(Lanes x) { return apply<math::SqrtOp>(std::array{x}); }
Lanes tanh(Lanes x) { return apply<math::TanhOp>(std::array{x}); }

/// Minimax fits of erf(x) / x below 1, and of log2(1 - erf(x)) from there to 4,
/// each within 4e-8. They need no division, unlike upstream's expansion.
Lanes erf(Lanes x) {
  Lanes size = min(apply<math::AbsFOp>(std::array{x}), 4);
  Lanes near =
      x * evaluate(x * x, {-0.00056313734, 0.00491754037, -0.0267113026,
                           0.112801798, -0.376123262, 1.12837912});
  Lanes far =
      1 - exp2(evaluate(size, {-0.00165972764, 0.0213204809, -0.127872603,
                               -0.944227139, -1.61212359, -0.00385426118}));
  return select(size < 1, near, apply<math::CopySignOp>(std::array{far, x}));
}

} // namespace cogway::train
