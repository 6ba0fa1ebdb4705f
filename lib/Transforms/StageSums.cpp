// Cuts a server's update where it needs sums from the other servers.

#include "lib/Transforms/Support.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_STAGESUMS
#include "Transforms/Passes.h.inc"

static bool isPart(const Port &result) {
  return result.role == kOutput && result.name.starts_with(abi::prefix::kPart);
}

/// For each part, how many rounds of sums must come before it. A total with no
/// part here is of the first round, as only the gradient's norm can be.
static llvm::StringMap<int64_t> findStages(func::FuncOp update) {
  Signature signature(update);
  DenseMap<Value, Value> partOf;
  DenseMap<Value, int64_t> stages;
  for (const Port &input : signature.getArguments(kInput)) {
    StringRef name = input.name;
    if (!name.consume_front(abi::prefix::kTotal))
      continue;
    stages[input.tensor.get()] = 1;
    partOf[input.tensor.get()] =
        signature.findResult(kOutput, (abi::prefix::kPart + name).str()).get();
  }
  // A part may grow after its total's first use, so go on until all is settled.
  for (bool hasChanged = true; std::exchange(hasChanged, false);) {
    for (Operation &op : update.front())
      for (Value operand : op.getOperands())
        for (Value result : op.getResults())
          stages[result] =
              std::max(stages.lookup(result), stages.lookup(operand));
    for (auto [total, part] : partOf) {
      int64_t stage = stages.lookup(part) + 1;
      hasChanged |= std::exchange(stages[total], stage) != stage &&
                    stage <= std::ssize(partOf);
    }
  }

  llvm::StringMap<int64_t> found;
  for (const Port &result : signature.getResults())
    if (isPart(result))
      found[result.name] = stages.lookup(result.tensor.get());
  return found;
}

static void keepResults(func::FuncOp function,
                        function_ref<bool(const Port &)> isKept) {
  {
    Signature signature(function);
    for (StringRef role : {kOutput, kUpdates})
      for (const Port &result : signature.takeResults(role))
        if (isKept(result))
          signature.addResult(role, result.name, result.tensor);
  }
  eraseDeadOps(function.front());
}

static void stageSums(ModuleOp module) {
  auto update = module.lookupSymbol<func::FuncOp>(abi::entry::kUpdate);
  if (!update || update.isExternal())
    return;
  llvm::StringMap<int64_t> stages = findStages(update);
  int64_t count = 0;
  for (const auto &entry : stages)
    count = std::max(count, entry.second + 1);
  for (int64_t stage : llvm::seq(count)) {
    auto measure = cast<func::FuncOp>(OpBuilder(update).clone(*update));
    measure.setName(abi::entry::kMeasure + std::to_string(stage));
    keepResults(measure, [&](const Port &result) {
      return isPart(result) && stages.at(result.name) == stage;
    });
  }
  keepResults(update, std::not_fn(isPart));
}

namespace {
struct StageSumsPass : impl::StageSumsBase<StageSumsPass> {
  void runOnOperation() override { stageSums(getOperation()); }
};
} // namespace

} // namespace cogway
