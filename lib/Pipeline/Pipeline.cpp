#include "cogway/Pipeline/Pipeline.h"

#include "cogway/CodeGen/Passes.h"
#include "cogway/Transforms/Passes.h"
#include "dialects/Exec/Ops.h"

#include "mlir/Dialect/Func/Extensions/InlinerExtension.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace cogway {

void registerDialects(DialectRegistry &registry) {
  registry.insert<train::TrainDialect, exec::ExecDialect, func::FuncDialect>();
  func::registerInlinerExtension(registry);
  registerCodeGenDialects(registry);
}

void buildImportPipeline(OpPassManager &pm) {
  pm.addPass(createInlinerPass());
  pm.addPass(createSymbolDCEPass());
  // After inlining, so that each call has its own masks, and before CSE, which
  // would merge two dropouts of one value.
  OpPassManager &functions = pm.nest<func::FuncOp>();
  functions.addPass(createNumberStreams());
  functions.addPass(createCanonicalizerPass());
  functions.addPass(createCSEPass());
}

void buildStepPipeline(OpPassManager &pm, const StepOptions &options) {
  pm.addPass(createBindDimensions({llvm::to_vector(options.bounds)}));
  pm.addPass(createCreateEntries({options.stepOnly}));
  // While `train.last_rows` still shows where a model turns to its last token.
  if (options.cacheTokens > 0)
    pm.addPass(createCacheAttention(
        {options.cacheTokens, options.hypotheses, options.precision}));
  pm.addNestedPass<func::FuncOp>(createPruneRows());
  // Before autodiff, so that the backward pass follows from the same casts.
  if (options.precision != "f32")
    pm.addNestedPass<func::FuncOp>(createMixedPrecision({options.precision}));

  pm.addPass(createAutodiff());
  if (options.accumulate)
    pm.addPass(createAccumulate());
  OpPassManager &functions = pm.nest<func::FuncOp>();
  functions.addPass(createClip());
  functions.addPass(createOptimize(
      {options.optimizer, options.adamForm, options.adamEpsilon}));
}

/// An H100 does 300 flops of `bf16` matrix work while it moves a byte, and 30
/// for a pointwise op. Two Zen 5 cores do 8 to 16, and about 4.
static RecomputeOptions getRecomputeOptions(const Machine &machine,
                                            const PlanOptions &options) {
  if (machine.gpu)
    return {options.recompute, options.effort, 300, 30};
  return {options.recompute, options.effort, 12, 4};
}

void buildPlanPipeline(OpPassManager &pm, const Machine &machine,
                       const PlanOptions &options) {
  // No CSE here: it would store what the backward pass means to rebuild.
  OpPassManager &functions = pm.nest<func::FuncOp>();
  functions.addPass(createMarkActivations());
  functions.addPass(createDecompose());
  functions.addPass(createCanonicalizerPass());
  // Before chunking, so that what a loop sums up is padded too.
  if (machine.gpu)
    functions.addPass(createPadProducts());
  // Before reductions are split, while a sum over rows is still one op.
  functions.addPass(
      createChunkRows({machine.chunkBytes, machine.chunkMultiple}));
  functions.addPass(
      createSplitReductions({machine.mostParts, machine.rowsPerPart}));
  if (machine.gpu)
    functions.addPass(createIsolateProducts());
  // After every pass whose choices change a bit of the result.
  functions.addPass(
      createRecompute(getRecomputeOptions(machine, options), options.report));
  functions.addPass(createFuse());
  functions.addPass(createSchedule());
  pm.addPass(createBufferize());
  pm.addPass(createPlanMemory());
  if (options.outlines)
    pm.addPass(createOutline());
}

void buildCodeGenPipeline(OpPassManager &pm, StringRef target) {
  pm.addPass(createEmitKernels({target.str()}));
  pm.addPass(createLowerToLLVM());
}

namespace {
struct StepFlags : PassPipelineOptions<StepFlags> {
  ListOption<std::string> bounds{*this, "bounds",
                                 llvm::cl::desc("Such as B:16,S:128,T:2048")};
  Option<bool> bf16{*this, "bf16", llvm::cl::desc("Use mixed precision")};
  Option<std::string> optimizer{*this, "optimizer",
                                llvm::cl::desc("As for train-optimize"),
                                llvm::cl::init("adamw")};
  Option<bool> accumulate{*this, "accumulate",
                          llvm::cl::desc("Allow several micro-batches")};
};

struct TargetFlags : PassPipelineOptions<TargetFlags> {
  Option<std::string> target{*this, "target",
                             llvm::cl::desc("As for cogway --target"),
                             llvm::cl::init("host")};
};

struct PlanFlags : TargetFlags {
  Option<std::string> recompute{*this, "recompute",
                                llvm::cl::desc("As for cogway --recompute"),
                                llvm::cl::init("auto")};
  Option<int64_t> effort{*this, "effort",
                         llvm::cl::desc("As for train-recompute")};
};
} // namespace

void registerPasses() {
  registerTransformPasses();
  registerCodeGenPasses();
  registerCanonicalizer();
  registerCSE();
  registerInliner();
  registerSymbolDCE();
  PassPipelineRegistration<>("cogway-import", "Make @model self-contained",
                             buildImportPipeline);
  PassPipelineRegistration<StepFlags>(
      "cogway-step", "From @model to the entry points",
      [](OpPassManager &pm, const StepFlags &flags) {
        buildStepPipeline(pm, {{flags.bounds.begin(), flags.bounds.end()},
                               flags.bf16 ? "bf16" : "f32",
                               flags.optimizer,
                               flags.accumulate});
      });
  registerPassPipeline(
      "cogway-plan", "From train functions to planned exec entry points",
      [](OpPassManager &pm, StringRef options,
         function_ref<LogicalResult(const Twine &)> fail) {
        PlanFlags flags;
        if (failed(flags.parseFromString(options)))
          return failure();
        llvm::Expected<Machine> machine = Machine::lookUp(flags.target);
        if (!machine)
          return fail(llvm::toString(machine.takeError()));
        buildPlanPipeline(pm, *machine, {flags.recompute, flags.effort});
        return success();
      },
      [](function_ref<void(const detail::PassOptions &)> show) {
        show(PlanFlags());
      });
  PassPipelineRegistration<TargetFlags>(
      "cogway-codegen", "From outlined kernels to the LLVM dialect",
      [](OpPassManager &pm, const TargetFlags &flags) {
        buildCodeGenPipeline(pm, flags.target);
      });
}

} // namespace cogway
