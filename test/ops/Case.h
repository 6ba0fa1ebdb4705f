// One row of the table in cases/, and the functions that derive from it.

#ifndef COGWAY_TEST_OPS_CASE_H
#define COGWAY_TEST_OPS_CASE_H

#include "test/ops/Trials.h"

namespace cogway::test {

/// Each function in cases/, in a module of its own, by "file/function".
const std::map<std::string, Module> &getCaseTable();

/// A function that takes a trial's inputs. It gives the case's results, and
/// then perhaps the gradient of their weighted sum for each float argument.
struct Variant {
  Module module;
  bool hasGradients, isMixed;
  /// The interpreter's results in each trial.
  std::vector<Arrays> expected;

  mlir::func::FuncOp getFunction() const { return getOnlyFunction(module); }
  std::string getOutputName(size_t index) const;
};

class Case {
public:
  explicit Case(const Module &source);

  /// As it is written, with its `case.` attributes.
  mlir::func::FuncOp getSource() const { return source; }
  llvm::ArrayRef<Trial> getTrials() const { return trials; }
  llvm::ArrayRef<Variant> getVariants() const { return variants; }
  /// Null if there is no gradient to take, or mixed precision changes nothing.
  const Variant *findVariant(bool hasGradients, bool isMixed) const;

  /// Interprets each variant, unless that has been done.
  void computeExpected();

  /// A copy of the variant with rows pruned, and in a loop over chunks if the
  /// case asks for one.
  Module restructure(const Variant &variant) const;
  /// The same, as fused primitives.
  Module fuse(const Variant &variant) const;

private:
  void addVariants(const Module &forward, bool isMixed);

  mlir::func::FuncOp source;
  std::vector<Trial> trials;
  std::vector<Variant> variants;
};

} // namespace cogway::test

#endif // COGWAY_TEST_OPS_CASE_H
