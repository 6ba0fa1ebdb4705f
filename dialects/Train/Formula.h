// Lets plain numbers stand in formulas over `Tensor` or `Lanes`.

#ifndef COGWAY_DIALECTS_TRAIN_FORMULA_H
#define COGWAY_DIALECTS_TRAIN_FORMULA_H

#include <concepts>

namespace mlir {
class ImplicitLocOpBuilder;
} // namespace mlir

namespace cogway {
/// Declared here, it hides `mlir::Builder` throughout the project.
using Builder = mlir::ImplicitLocOpBuilder;
} // namespace cogway

namespace cogway::train {

using cogway::Builder;

template <typename T>
concept Number = std::integral<T> || std::floating_point<T>;

/// A value whose `like(n)` is the number `n` in its own type.
template <typename T>
concept Operand = requires(const T &x) {
  { x.like(0) } -> std::same_as<T>;
};

#define COGWAY_WITH_NUMBERS(function)                                          \
  template <Operand T>                                                         \
  T function(T lhs, Number auto rhs) {                                         \
    return function(lhs, lhs.like(rhs));                                       \
  }                                                                            \
  template <Operand T>                                                         \
  T function(Number auto lhs, T rhs) {                                         \
    return function(rhs.like(lhs), rhs);                                       \
  }

COGWAY_WITH_NUMBERS(operator+)
COGWAY_WITH_NUMBERS(operator-)
COGWAY_WITH_NUMBERS(operator*)
COGWAY_WITH_NUMBERS(operator/)
COGWAY_WITH_NUMBERS(operator%)
COGWAY_WITH_NUMBERS(operator&)
COGWAY_WITH_NUMBERS(operator<<)
COGWAY_WITH_NUMBERS(operator>>)
COGWAY_WITH_NUMBERS(operator<)
COGWAY_WITH_NUMBERS(operator<=)
COGWAY_WITH_NUMBERS(operator>)
COGWAY_WITH_NUMBERS(operator>=)
COGWAY_WITH_NUMBERS(equal)
COGWAY_WITH_NUMBERS(unequal)
COGWAY_WITH_NUMBERS(max)
COGWAY_WITH_NUMBERS(min)
COGWAY_WITH_NUMBERS(hash)
#undef COGWAY_WITH_NUMBERS

template <Operand T>
T select(T condition, T lhs, Number auto rhs) {
  return select(condition, lhs, lhs.like(rhs));
}
template <Operand T>
T select(T condition, Number auto lhs, T rhs) {
  return select(condition, rhs.like(lhs), rhs);
}

template <Operand T>
T operator<(T lhs, T rhs) {
  return compare(lhs, "<", rhs);
}
template <Operand T>
T operator<=(T lhs, T rhs) {
  return compare(lhs, "<=", rhs);
}
template <Operand T>
T operator>(T lhs, T rhs) {
  return compare(lhs, ">", rhs);
}
template <Operand T>
T operator>=(T lhs, T rhs) {
  return compare(lhs, ">=", rhs);
}
template <Operand T>
T equal(T lhs, T rhs) {
  return compare(lhs, "==", rhs);
}
template <Operand T>
T unequal(T lhs, T rhs) {
  return compare(lhs, "!=", rhs);
}

} // namespace cogway::train

#endif // COGWAY_DIALECTS_TRAIN_FORMULA_H
