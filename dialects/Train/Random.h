// The counter-based generator behind dropout and fresh weights.

#ifndef COGWAY_DIALECTS_TRAIN_RANDOM_H
#define COGWAY_DIALECTS_TRAIN_RANDOM_H

#include "dialects/Train/Formula.h"

#include <cmath>
#include <cstdint>

namespace cogway::train {

/// The formula of `train.hash`, over any unsigned 32-bit arithmetic: a Weyl
/// step, then two rounds of xor-shift and multiply with the constants of
/// MurmurHash3's finaliser.
template <typename Bits>
Bits mixBits(Bits key, Bits counter) {
  Bits x = key + counter * 0x9e3779b9U;
  x = (x ^ (x >> 16U)) * 0x85ebca6bU;
  x = (x ^ (x >> 13U)) * 0xc2b2ae35U;
  return x ^ (x >> 16U);
}

/// Whether dropout keeps an element that drew `bits`.
template <Operand T>
T isKept(T bits, double rate) {
  return bits >= std::floor(std::ldexp(rate - 0.5, 32));
}

/// Dropout of `x`, or of its gradient.
template <Operand T>
T drop(T x, T kept, double rate) {
  return select(kept, x * (1 / (1 - rate)), 0);
}

} // namespace cogway::train

#endif // COGWAY_DIALECTS_TRAIN_RANDOM_H
