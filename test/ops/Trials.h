// The sizes and random inputs that a case is run with.

#ifndef COGWAY_TEST_OPS_TRIALS_H
#define COGWAY_TEST_OPS_TRIALS_H

#include "test/ops/Support.h"

#include <random>

namespace cogway::test {

struct Trial {
  Sizes sizes;
  /// The case's arguments, and then a weight for each of its float results.
  Arrays inputs;

  /// Such as "B = 1, S = 7".
  std::string describe() const;
};

/// The same on every run. Each size is 1 in one trial and its bound in another,
/// unless the case's `lengths` say otherwise.
std::vector<Trial> makeTrials(mlir::func::FuncOp function);

/// Uniform from `low` to `high`, with the same values in any standard library.
double draw(std::mt19937 &random, double low, double high);

} // namespace cogway::test

#endif // COGWAY_TEST_OPS_TRIALS_H
