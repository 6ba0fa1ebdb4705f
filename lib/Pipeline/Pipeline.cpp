#include "cogway/Pipeline/Pipeline.h"

#include "cogway/CodeGen/Passes.h"
#include "cogway/Transforms/Passes.h"
#include "dialects/Exec/Ops.h"
#include "runtime/ABI/Names.h"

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

static DistributeOptions getDistributeOptions(const ExchangeOptions &exchange) {
  // A smaller tensor's state is not worth two collectives of its own.
  constexpr int64_t kFewestSharded = 4096;
  const auto &compression = exchange.compression;
  return {exchange.ranks, exchange.transport,
          exchange.shardsOptimizer ? kFewestSharded : 0,
          compression ? compression->fewestElements : 0,
          compression && compression->startsDense};
}

/// From this rank's gradients of a whole batch to the new weights.
static void buildUpdatePipeline(OpPassManager &pm, const StepOptions &options) {
  const UpdateOptions &update = options.update;
  const std::optional<ExchangeOptions> &exchange = options.exchange;
  OpPassManager *updater = &pm;
  auto add = [&](std::unique_ptr<Pass> pass) {
    updater->addNestedPass<func::FuncOp>(std::move(pass));
  };
  auto separate = [&](SeparateResultsOptions stage) {
    if (options.isEager && updater == &pm)
      add(createSeparateResults(std::move(stage)));
  };
  // Gradients travel scaled, so that unscaling stays part of the clipping.
  if (exchange && !exchange->isPerReplica)
    pm.addPass(createDistribute(getDistributeOptions(*exchange)));
  // After accumulation, so that a step unscales once.
  if (options.precision == "fp16")
    pm.addPass(createLossScale());
  separate({"gradient", "the gradient"});
  if (const std::optional<ServerOptions> &servers = options.servers) {
    pm.addPass(createSplitServers({servers->trainers, servers->servers,
                                   servers->isAsynchronous, servers->slices,
                                   servers->minBlockSize, servers->placement}));
    updater = &pm.nest<ModuleOp>();
  }
  add(createClip({update.clip, llvm::to_vector(update.clipped)}));
  separate({"clipped", "the clipping"});
  if (exchange && exchange->isPerReplica)
    pm.addPass(createDistribute(getDistributeOptions(*exchange)));
  // Late, so that the norm and the exchange take only the rows that were read.
  if (!update.isLazy && update.optimizer != "sgd" && update.optimizer != "ftrl")
    add(createDensifyRows());
  // After clipping, so that the decay is neither clipped nor part of the norm.
  if (update.decay != abi::decay::kDecoupled) {
    add(createRegularize({update.decay}));
    separate({"regularized", "the regularisation"});
  }
  if (exchange && exchange->compression)
    add(createDgc({update.optimizer, update.adamForm, update.adamEpsilon,
                   update.nesterov, exchange->compression->sparsity}));
  else
    add(createOptimize({update.optimizer, update.adamForm, update.adamEpsilon,
                        update.nesterov, update.centered}));
  separate({"updated", "the update", /*updates=*/true});
  // Last, since clipping and the optimizer add collectives too.
  if (exchange)
    add(createBucket({exchange->bucketBytes}));
  if (options.servers)
    updater->addPass(createStageSums());
}

/// How many ranks' examples one process looks up at once. An asynchronous chief
/// evaluates whole batches alone.
static int64_t countPooledShares(const StepOptions &options) {
  if (options.servers && options.servers->isAsynchronous)
    return options.servers->trainers;
  return options.exchange ? options.exchange->ranks : 1;
}

void buildStepPipeline(OpPassManager &pm, const StepOptions &options) {
  // Before there are several entry points, which must agree on a state's type.
  if (options.precision != "f32")
    pm.addNestedPass<func::FuncOp>(createNarrowFrozen({options.precision}));
  pm.addPass(createBindDimensions({llvm::to_vector(options.bounds)}));
  pm.addPass(createCreateEntries({options.stepOnly}));
  // While `train.last_rows` still shows where a model turns to its last token.
  if (options.cacheTokens > 0)
    pm.addPass(createCacheAttention(
        {options.cacheTokens, options.hypotheses, options.precision}));
  // Someone who is debugging expects each op to have the shape that they wrote.
  if (!options.isEager)
    pm.addNestedPass<func::FuncOp>(createPruneRows());
  // After pruning, which may leave fewer ids to look up.
  pm.addPass(createLookUpRows({options.passes * countPooledShares(options)}));
  // Before autodiff, so that the backward pass follows from the same casts.
  if (options.precision != "f32")
    pm.addNestedPass<func::FuncOp>(createMixedPrecision({options.precision}));
  if (options.cachedWeightBytes > 0)
    pm.addPass(createCacheCasts({options.cachedWeightBytes}));
  // After the casts, so that the 16-bit copies are what is joined.
  if (options.mergesProjections)
    pm.addNestedPass<func::FuncOp>(createMergeProjections());
  // After the casts are in, since an overflow starts at one.
  if (options.isEager)
    pm.addNestedPass<func::FuncOp>(createSeparateOps());

  pm.addPass(createAutodiff());
  if (options.accumulate)
    pm.addPass(createAccumulate({options.exchange || options.servers}));
  buildUpdatePipeline(pm, options);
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
  if (!options.isEager)
    functions.addPass(createMarkActivations());
  functions.addPass(createDecompose());
  functions.addPass(createHoistLiterals());
  functions.addPass(createCanonicalizerPass());
  // Before chunking, so that what a loop sums up is padded too.
  if (machine.gpu)
    functions.addPass(createPadProducts());
  // Before reductions are split, while a sum over rows is still one op.
  if (!options.isEager)
    functions.addPass(
        createChunkRows({machine.chunkBytes, machine.chunkMultiple}));
  functions.addPass(
      createSplitReductions({machine.mostParts, machine.rowsPerPart}));
  if (machine.gpu)
    functions.addPass(createIsolateProducts());
  // After every pass whose choices change a bit of the result.
  if (!options.isEager)
    functions.addPass(createRecompute(getRecomputeOptions(machine, options),
                                      options.report, options.reported));
  // Past this, a GPU's block could not keep a row's column sums in registers.
  constexpr int64_t kLongestInRegisters = 8192;
  functions.addPass(
      createFuse({machine.gpu ? kLongestInRegisters : INT64_MAX}));
  // While the barriers that carry the probes are still there.
  if (options.isEager)
    functions.addPass(createAttachProbes());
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
  Option<bool> fp16{*this, "fp16",
                    llvm::cl::desc("The same in f16, with a loss scale")};
  Option<bool> eager{*this, "eager", llvm::cl::desc("Run each op alone")};
  Option<std::string> optimizer{*this, "optimizer",
                                llvm::cl::desc("As for train-optimize"),
                                llvm::cl::init("adamw")};
  Option<bool> accumulate{*this, "accumulate",
                          llvm::cl::desc("Allow several micro-batches")};
  Option<int64_t> ranks{*this, "ranks",
                        llvm::cl::desc("If above 0, sum over this many")};
  Option<bool> shard{*this, "shard", llvm::cl::desc("Shard the optimizer")};
  Option<bool> dgc{*this, "dgc", llvm::cl::desc("Compress the gradients")};
  Option<int64_t> servers{*this, "servers",
                          llvm::cl::desc("If above 0, update on this many")};
  Option<bool> asynchronous{*this, "asynchronous",
                            llvm::cl::desc("As for train-split-servers")};
  Option<bool> lazy{*this, "lazy", llvm::cl::desc("As for cogway --lazy")};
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
  Option<bool> eager{*this, "eager", llvm::cl::desc("As for cogway-step")};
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
        StepOptions options;
        options.bounds.assign(flags.bounds.begin(), flags.bounds.end());
        options.precision = flags.fp16 ? "fp16" : flags.bf16 ? "bf16" : "f32";
        options.update.optimizer = flags.optimizer;
        options.accumulate = flags.accumulate;
        options.isEager = flags.eager;
        options.update.isLazy = flags.lazy;
        if (flags.servers > 0) {
          options.servers = {.trainers = std::max<int64_t>(flags.ranks, 1),
                             .servers = flags.servers,
                             .isAsynchronous = flags.asynchronous};
        } else if (flags.ranks > 0) {
          options.exchange = {.ranks = flags.ranks,
                              .shardsOptimizer = flags.shard,
                              .compression = {}};
          if (flags.dgc) {
            options.exchange->compression.emplace(
                ExchangeOptions::Compression{});
            options.update.clip = abi::clip::kTensorNorm;
          }
        }
        buildStepPipeline(pm, options);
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
        buildPlanPipeline(pm, *machine,
                          {.recompute = flags.recompute,
                           .effort = flags.effort,
                           .isEager = flags.eager});
        buildPlanPipeline(pm.nest<ModuleOp>(), *machine);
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
