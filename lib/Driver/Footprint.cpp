// These are allowances, since a plan generates no code and reads no data. The
// runtime checks the real figures against the budget before the first step.

#include "lib/Driver/Footprint.h"

#include "dialects/Train/Ops.h"
#include "lib/Driver/Folder.h"
#include "runtime/ABI/Names.h"
#include "runtime/CPU/Host.h"
#include "runtime/Memory/Allowances.h"

using namespace mlir;
using cogway::runtime::kKiB;
using cogway::runtime::kMiB;

namespace cogway::driver {

/// A training binary may move to a machine with more cores than this one.
static constexpr int64_t kFewestWorkers = 8;

/// An op's commands in every entry point, and its share of the states' names
/// and of a checkpoint's header.
static constexpr int64_t kBytesPerOp = 3 * kKiB;

/// The tables of the training data's tokenizer and the held-out data's, and the
/// copies of their files.
static constexpr int64_t kBytesPerWord = 256;
/// The program, the two data sets and the output folder each hold the files.
static constexpr int64_t kCopiesOfFiles = 4;

/// The dimensions' values, and the driver's rounding of four allocations up to
/// its pages of 2 MiB.
static constexpr int64_t kDeviceSlackBytes = 8 * kMiB;

static int64_t measureTokenizer(const Source &source) {
  bool readsBytes = source.limits.task == abi::task::kCausalLM &&
                    (source.folder.empty() || !hasTokenizer(source.folder));
  int64_t bytes = readsBytes ? 0 : kBytesPerWord * source.limits.vocabularySize;
  if (source.folder.empty())
    return bytes;
  for (const std::filesystem::path &path : findCompanionFiles(source.folder)) {
    // Making the recipe reports a file that cannot be read.
    std::error_code unreadable;
    auto size = static_cast<int64_t>(file_size(path, unreadable));
    bytes += unreadable ? 0 : kCopiesOfFiles * size;
  }
  return bytes;
}

FootprintModel::FootprintModel(const Settings &settings, const Source &source)
    : gpu(settings.machine.gpu), hasServers(settings.servers), source(source),
      cacheBytes(settings.machine.cacheBytes),
      workers(std::max<int64_t>(kFewestWorkers, runtime::getUsableCores())),
      tokenizerBytes(measureTokenizer(source)) {
  ModuleOp(*source.module).walk([&](Operation *op) {
    programBytes += kBytesPerOp;
    if (auto attention = dyn_cast<train::AttentionOp>(op)) {
      train::AttentionSpec spec = attention.getSpec();
      heads = std::max(heads, spec.heads);
      headSize = std::max(headSize, spec.headSize);
      biasWidth = std::max(biasWidth, spec.biasWidth);
    }
    for (Type type : op->getResultTypes())
      if (auto tensor = dyn_cast<train::TensorType>(type);
          tensor && tensor.getRank() > 0)
        rowLength = std::max(rowLength,
                             tensor.getShape().back().getStatic().value_or(0));
  });
}

/// The most that any of the skeletons asks for.
int64_t FootprintModel::getWorkerBytes(const Bounds &bounds) const {
  // A packed block of one operand, and the unfinished sums that it adds to.
  int64_t contraction = 3 * cacheBytes;
  // An example's keys, values and their gradients, and a few panels. Rows are
  // padded to a tile and a cache line.
  int64_t attention =
      heads == 0 ? 0 : (4 * bounds.length + 512) * (headSize + 80) * 4;
  // The values that one pass along a row leaves for the next.
  int64_t rows = 2 * std::max(rowLength, bounds.length) * 4;
  return std::max({contraction, attention, rows}) + runtime::kWorkerStackBytes;
}

int64_t FootprintModel::getSparseBytes(const Bounds &bounds) const {
  std::vector<train::Symbol> symbols = bounds.getSymbols();
  train::Dim ids = source.lookups.substitute([&](const train::Symbol &symbol) {
    return *std::ranges::find(symbols, symbol.name, &train::Symbol::name);
  });
  train::Dim bytes = ids * bounds.countPasses() *
                     (hasServers ? 1 : bounds.ranks) * runtime::kBytesPerLookup;
  for (const runtime::Field &field : source.limits.fields)
    bytes = bytes + train::Dim(field.getWidth()) * bounds.batchSize *
                        (field.isSequence() ? bounds.length : 1) *
                        runtime::kBytesPerFieldValue;
  return std::min(bytes.getBound(), INT64_MAX / 4);
}

Footprint FootprintModel::estimate(const Bounds &bounds) const {
  bool hasCollectives = bounds.ranks > 1 && !hasServers;
  // Attention's gradient keeps a record of 16 bytes for each head of each
  // token, and the token's share of the bias's gradient.
  if (gpu)
    return {.runtimeBytes = runtime::kMostStagingBytes + kDeviceSlackBytes +
                            (hasCollectives ? runtime::kNcclBytes : 0),
            .scratchBytes =
                std::max(gpu->workspaceBytes,
                         (16 + 4 * biasWidth) * heads * bounds.tokens)};
  return {.runtimeBytes =
              runtime::kRuntimeBytes + runtime::kStreamingBytes + programBytes +
              (hasCollectives ? runtime::kMpiBytes + programBytes : 0) +
              (hasServers ? runtime::kGrpcBytes + programBytes : 0),
          .dataBytes = tokenizerBytes + getSparseBytes(bounds) +
                       runtime::getBatchBytes(
                           bounds.batchSize, bounds.mostTokens,
                           bounds.translates ? 2 : 1, bounds.predictions),
          .scratchBytes = workers * getWorkerBytes(bounds),
          .workers = workers};
}

int64_t getDefaultBudget(const Machine &machine, int64_t ranks) {
  return machine.gpu ? machine.gpu->memoryBytes
                     : runtime::getUsableMemory() / ranks;
}

} // namespace cogway::driver
