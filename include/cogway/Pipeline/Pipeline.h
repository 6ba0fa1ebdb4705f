// The four phases of a compile. Each is also a pipeline in cogway-opt.

#ifndef COGWAY_PIPELINE_PIPELINE_H
#define COGWAY_PIPELINE_PIPELINE_H

#include "cogway/Target/Machine.h"
#include "cogway/Transforms/RecomputeReport.h"

#include "mlir/Pass/PassManager.h"

namespace cogway {

void registerDialects(mlir::DialectRegistry &registry);
/// Registers every pass and pipeline, for a command line to name.
void registerPasses();

/// `cogway-import`: leaves one self-contained `@model`, with numbered random
/// streams.
void buildImportPipeline(mlir::OpPassManager &pm);

/// What shapes the update. `docs/optimizers.md` describes each choice.
struct UpdateOptions {
  std::string optimizer = "adamw";
  /// `pytorch` or `tensorflow`.
  std::string adamForm = "pytorch";
  double adamEpsilon = 1e-8;
  bool nesterov = false, centered = false;
  /// Whether any optimizer leaves the rows of a table that were not read.
  bool isLazy = false;
  /// `decoupled`, `l1` or `l2`.
  std::string decay = "decoupled";
  /// The `kind` and `only` of `train-clip`.
  std::string clip = "global-norm";
  std::vector<std::string> clipped;
};

/// How ranks combine their gradients. `docs/distributed.md` describes each
/// choice.
struct ExchangeOptions {
  int64_t ranks = 1;
  /// `f32` or `bf16`.
  std::string transport = "f32";
  /// 0 leaves it to `train-bucket`.
  int64_t bucketBytes = 0;
  bool shardsOptimizer = false;
  /// Whether each rank clips its gradient before the sum.
  bool isPerReplica = false;

  struct Compression {
    /// The lowest of any step.
    double sparsity = 0.999;
    /// Smaller tensors are not compressed.
    int64_t fewestElements = 16384;
    bool startsDense = false;
  };
  std::optional<Compression> compression;
};

/// As for `train-split-servers`.
struct ServerOptions {
  int64_t trainers = 1, servers = 1;
  bool isAsynchronous = false, slices = true;
  int64_t minBlockSize = 8192;
  std::string placement = "round-robin";
};

struct StepOptions {
  /// Such as `T:2048`.
  std::vector<std::string> bounds;
  /// `f32`, `bf16`, or `fp16` with a loss scale.
  std::string precision = "f32";
  UpdateOptions update;
  /// Without it, the step has no collectives.
  std::optional<ExchangeOptions> exchange;
  /// With it, the update is in a nested module for each server.
  std::optional<ServerOptions> servers;
  /// The most micro-batches in one rank's batch.
  int64_t passes = 1;
  /// Whether a batch takes more than one micro-batch.
  bool accumulate = false;
  /// Whether each op is to run alone, with a probe on its result.
  bool isEager = false;
  /// Whether to run `train-merge-projections`.
  bool mergesProjections = false;
  /// Whether to leave out the entry points that do not train.
  bool stepOnly = false;
  /// The `rows` and `hypotheses` of `train-cache-attention`. 0 leaves it out.
  int64_t cacheTokens = 0, hypotheses = 0;
  /// The room for 16-bit copies of the weights beside that cache.
  int64_t cachedWeightBytes = 0;
};

/// `cogway-step`: from `@model` to the entry points, still as `train`
/// functions.
void buildStepPipeline(mlir::OpPassManager &pm, const StepOptions &options);

struct PlanOptions {
  /// The `policy` and `effort` of `train-recompute`.
  std::string recompute = "auto";
  int64_t effort = 0;
  /// If not null, it learns what that pass did.
  RecomputeReport *report = nullptr;
  /// Without outlining, the result shows its memory but cannot be compiled.
  bool outlines = true;
  /// As in `StepOptions`. Nothing is then chunked or rebuilt.
  bool isEager = false;
  /// The function that `report` is about, if several have a backward pass.
  llvm::StringRef reported = "";
};

/// `cogway-plan`: from any `train` functions with named ports and bounded sizes
/// to `exec` entry points, with memory planned and kernels outlined.
void buildPlanPipeline(mlir::OpPassManager &pm, const Machine &machine,
                       const PlanOptions &options = {});

/// `cogway-codegen`: from outlined kernels to the LLVM dialect.
void buildCodeGenPipeline(mlir::OpPassManager &pm, llvm::StringRef target);

} // namespace cogway

#endif // COGWAY_PIPELINE_PIPELINE_H
