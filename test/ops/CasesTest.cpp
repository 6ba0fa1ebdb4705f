// The tests that every case in the table goes through.

#include "dialects/Train/Ops.h"
#include "runtime/Support/Error.h"
#include "test/ops/Case.h"
#include "test/ops/Compiled.h"

#include "llvm/ADT/StringSet.h"

#include <gtest/gtest.h>

#include <numeric>

using namespace mlir;
using namespace cogway::train;

namespace cogway::test {
namespace {

constexpr std::array kTargets{
    "host",        "x86-64-v3",  "skylake-avx512@host", "znver4@host",
    "neoverse-n1", "cuda:sm_80", "cuda:sm_90"};

// Each is a share of the tensor's largest element. A bf16 has 8 bits, so one
// rounding that goes the other way may cost 2^-7.
constexpr double kF32Tolerance = 1e-5;
constexpr double kBF16Tolerance = 2e-2;
constexpr double kMixedAgainstF32Tolerance = 4e-2;
constexpr double kF64Tolerance = 1e-10;

bool usesHalves(const Variant &variant) {
  bool found = false;
  variant.getFunction().walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      found |= isHalf(typeOf(operand).getElement());
  });
  return found;
}

/// The largest finite element of a result, over all trials. A small trial may
/// have only elements that cancel to nothing, which say nothing of the scale.
double findScale(const Variant &variant, size_t result) {
  double scale = 0;
  for (const Arrays &results : variant.expected)
    for (double value : results[result].elements)
      if (std::isfinite(value))
        scale = std::max(scale, std::abs(value));
  return scale;
}

/// Integers, infinities and NaNs must match exactly.
void expectClose(const Case &subject, const Variant &variant,
                 ArrayRef<Arrays> actual, double tolerance) {
  bool isPerElement = subject.getSource()->hasAttr("case.per_element");
  func::FuncOp function = variant.getFunction();
  for (auto [result, type] : llvm::enumerate(function.getResultTypes())) {
    double share = getStorageType(type).isFloat() ? tolerance : 0;
    double scale = findScale(variant, result);
    for (auto [trial, got, wanted] :
         llvm::zip_equal(subject.getTrials(), actual, variant.expected)) {
      ASSERT_EQ(got[result].shape, wanted[result].shape);
      for (auto [place, x, y] :
           llvm::enumerate(got[result].elements, wanted[result].elements)) {
        double allowed = share * (isPerElement ? std::abs(y) : scale);
        if (x == y || (std::isnan(x) && std::isnan(y)) ||
            (std::isfinite(y) && std::abs(x - y) <= allowed))
          continue;
        ADD_FAILURE() << "@" << function.getName().str() << " at "
                      << trial.describe() << ": element " << place << " of "
                      << variant.getOutputName(result) << " is " << x
                      << ", not " << y << " within " << allowed;
        break;
      }
    }
  }
}

double getTolerance(const Case &subject, const Variant &variant) {
  auto own = subject.getSource()->getAttrOfType<FloatAttr>("case.tolerance");
  if (own && !variant.isMixed)
    return own.getValueAsDouble();
  return usesHalves(variant) ? kBF16Tolerance : kF32Tolerance;
}

/// A gradient's function gives the results too. Alone they fuse differently,
/// but in the same way for every target.
std::vector<const Variant *> chooseVariants(const Case &subject,
                                            StringRef target) {
  std::vector<const Variant *> variants;
  for (const Variant &variant : subject.getVariants())
    if (target == "host" || variant.hasGradients ||
        !subject.findVariant(/*hasGradients=*/true, variant.isMixed))
      variants.push_back(&variant);
  return variants;
}

/// For a machine with no MLIR. Either side may err, so tolerances are doubled.
void saveCases(const Target &target, const Target &reference,
               const std::string &folder, StringRef prefix) {
  for (auto &[name, source] : getCaseTable()) {
    if (!StringRef(name).starts_with(prefix))
      continue;
    Case subject(source);
    std::vector<Module> modules;
    std::vector<double> tolerances;
    for (const Variant *variant : chooseVariants(subject, "")) {
      modules.push_back(subject.restructure(*variant));
      tolerances.push_back(2 * getTolerance(subject, *variant));
    }
    std::string file = name;
    std::ranges::replace(file, '/', '.');
    target.save(llvm::map_to_vector(modules, getOnlyFunction), tolerances,
                subject.getTrials(), reference,
                fmt::format("{}/{}", folder, file));
  }
}

void testKernels(const Case &subject, const std::string &name) {
  Target target(name);
  if (std::string obstacle = target.findObstacle(); !obstacle.empty())
    GTEST_SKIP() << obstacle;

  std::vector<const Variant *> variants = chooseVariants(subject, name);
  auto modules = llvm::map_to_vector(variants, [&](const Variant *variant) {
    return subject.restructure(*variant);
  });
  auto results = target.run(llvm::map_to_vector(modules, getOnlyFunction),
                            subject.getTrials());
  for (auto [variant, actual] : llvm::zip_equal(variants, results))
    expectClose(subject, *variant, actual, getTolerance(subject, *variant));
}

/// Tells a fault in the passes from one in the code generator.
void testFusion(const Case &subject) {
  const Variant &variant = subject.getVariants().back();
  Module fused = subject.fuse(variant);
  std::vector<Arrays> actual;
  for (const Trial &trial : subject.getTrials())
    actual.push_back(interpret(fused, trial.inputs, trial.sizes));
  expectClose(subject, variant, actual,
              usesHalves(variant) ? kBF16Tolerance : kF64Tolerance);
}

void testMixedPrecision(const Case &subject) {
  for (const Variant &mixed : subject.getVariants())
    if (mixed.isMixed)
      expectClose(subject, *subject.findVariant(mixed.hasGradients, false),
                  mixed.expected, kMixedAgainstF32Tolerance);
}

double dot(const Array &lhs, const Array &rhs) {
  return std::inner_product(lhs.elements.begin(), lhs.elements.end(),
                            rhs.elements.begin(), 0.0);
}

/// The weighted sum of the results that autodiff should see through, with one
/// argument moved by `step` times `direction`.
double computeLoss(const Case &subject, Trial trial, size_t argument,
                   const Array &direction, double step) {
  for (auto [value, change] :
       llvm::zip_equal(trial.inputs[argument].elements, direction.elements))
    value += step * change;
  Arrays results = interpret(subject.findVariant(false, false)->module,
                             trial.inputs, trial.sizes, Rounding::None);
  func::FuncOp source = subject.getSource();
  auto weight = trial.inputs.begin() + source.getNumArguments();
  double loss = 0;
  for (auto [index, type] : llvm::enumerate(source.getResultTypes())) {
    if (!getStorageType(type).isFloat())
      continue;
    if (!source.getResultAttr(index, "case.constant"))
      loss += dot(results[index], *weight);
    ++weight;
  }
  return loss;
}

/// Along a random direction, an error in any element of a gradient shows.
void testFiniteDifferences(const Case &subject) {
  constexpr double kStep = 1e-6, kTolerance = 1e-5, kNoise = 1e-6;
  func::FuncOp source = subject.getSource();
  const Variant &variant = *subject.findVariant(true, false);
  std::mt19937 random(1);
  for (const Trial &trial : subject.getTrials()) {
    Arrays results =
        interpret(variant.module, trial.inputs, trial.sizes, Rounding::None);
    size_t result = source.getNumResults();
    for (auto [argument, type] : llvm::enumerate(source.getArgumentTypes())) {
      if (!getStorageType(type).isFloat())
        continue;
      const Array &gradient = results.at(result++);
      Array direction = trial.inputs[argument];
      for (double &value : direction.elements)
        value = draw(random, -1, 1);
      double rise = computeLoss(subject, trial, argument, direction, kStep) -
                    computeLoss(subject, trial, argument, direction, -kStep);
      EXPECT_NEAR(dot(gradient, direction), rise / (2 * kStep),
                  kTolerance * std::sqrt(dot(gradient, gradient)) + kNoise)
          << "argument " << argument << " at " << trial.describe();
    }
  }
}

/// The tests of one case run together, and share the interpreter's results.
class CaseTest : public testing::Test {
public:
  using Body = std::function<void(const Case &)>;

  CaseTest(const Module &source, Body body)
      : source(source), body(std::move(body)) {}

  static void TearDownTestSuite() { subject.reset(); }

  void TestBody() override {
    if (!subject)
      subject.emplace(source);
    subject->computeExpected();
    body(*subject);
  }

private:
  static inline std::optional<Case> subject;
  const Module &source;
  Body body;
};

void registerTests(const std::string &name, const Module &source) {
  auto add = [&](std::string test, const CaseTest::Body &body) {
    // GoogleTest's filters give these a meaning of their own.
    std::ranges::replace_if(
        test, [](char c) { return c == '-' || c == ':'; }, '_');
    testing::RegisterTest(
        name.c_str(), test.c_str(), nullptr, nullptr, __FILE__, __LINE__,
        [&source, body] { return new CaseTest(source, body); });
  };
  Case subject(source);
  if (subject.findVariant(/*hasGradients=*/true, /*isMixed=*/false) &&
      !subject.getSource()->hasAttr("case.not_smooth"))
    add("FiniteDifferences", testFiniteDifferences);
  if (subject.findVariant(/*hasGradients=*/false, /*isMixed=*/true))
    add("MixedPrecision", testMixedPrecision);
  add("Fusion", testFusion);
  for (const char *target : kTargets)
    add(target, [=](const Case &subject) { testKernels(subject, target); });
}

/// An op that only passes make may come from them. Any other must be written
/// out, and not merely be part of a decomposition.
TEST(Cases, CoverEveryOp) {
  llvm::StringSet<> covered;
  auto cover = [&](Operation *op) {
    covered.insert(op->getName().getStringRef());
  };
  auto coverDerived = [&](Operation *op) {
    if (isa<AttentionGradOp, ChunkedOp, CountAtLeastOp, FusionOp, TakeAtLeastOp,
            YieldOp>(op))
      cover(op);
  };
  for (const auto &[name, source] : getCaseTable()) {
    source.get().walk(cover);
    Case subject(source);
    const Variant &variant = subject.getVariants().back();
    variant.module.get().walk(coverDerived);
    subject.fuse(variant)->walk(coverDerived);
  }
  auto ops = getContext().getRegisteredOperationsByDialect("train");
  ASSERT_FALSE(ops.empty());
  for (RegisteredOperationName op : ops)
    EXPECT_TRUE(covered.contains(op.getStringRef()))
        << op.getStringRef().str() << " is in no case";
}

} // namespace
} // namespace cogway::test

/// With `save TARGET REFERENCE FOLDER PREFIX`, it saves cases and runs none.
int main(int argc, char **argv) {
  using namespace cogway::test;
  testing::InitGoogleTest(&argc, argv);
  return cogway::runtime::reportErrors([&] {
    if (argc == 6 && StringRef(argv[1]) == "save") {
      saveCases(Target(argv[2]), Target(argv[3]), argv[4], argv[5]);
      return static_cast<int>(testing::UnitTest::GetInstance()->Failed());
    }
    for (const auto &[name, source] : getCaseTable())
      registerTests(name, source);
    return RUN_ALL_TESTS();
  });
}
