// From a model to the entry points that derive from it.

#include "lib/Transforms/FreshWeights.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_NUMBERSTREAMS
#define GEN_PASS_DEF_CREATEENTRIES
#include "Transforms/Passes.h.inc"

static void numberStreams(func::FuncOp function) {
  DenseSet<int64_t> taken;
  function.walk([&](RandomOp op) {
    if (IntegerAttr stream = op.getStreamAttr())
      taken.insert(stream.getInt());
  });
  int64_t next = 0;
  function.walk([&](RandomOp op) {
    if (op.getStreamAttr())
      return;
    while (!taken.insert(next).second)
      ++next;
    op.setStreamAttr(OpBuilder(op).getI64IntegerAttr(next));
  });
}

static LogicalResult createInit(ModuleOp module, func::FuncOp model) {
  Signature source(model);
  Signature init(module, abi::entry::kInit, model.getLoc());
  for (auto [index, port] : llvm::enumerate(source.getArguments(kParameter))) {
    if (!port.attributes.contains(kInit))
      return emitError(port.tensor.get().getLoc())
             << "parameter '" << port.name << "' needs " << kInit
             << ", such as {normal = 0.02} or {constant = 0.0}";
    addFreshWeight(init, port.name, port.tensor.getType(), port.attributes,
                   static_cast<int64_t>(index));
  }
  return success();
}

static Tensor logSoftmax(Tensor x) {
  x = x - rowMax(x).spread(x.getShape());
  return x - log(rowSum(exp(x))).spread(x.getShape());
}

/// Copies `model` for one of its outputs, if it has that one. The other scalars
/// come along with the loss, and in an evaluation so do the logits.
static bool createEntry(ModuleOp module, func::FuncOp model, StringRef name,
                        StringRef output) {
  if (!Signature(model).findResult(kOutput, output))
    return false;
  func::FuncOp entry = model.clone();
  entry.setName(name);
  module.push_back(entry);
  {
    Signature signature(entry);
    for (const Port &port : signature.takeResults(kOutput))
      if (port.name == output ||
          (output == abi::output::kLoss && port.tensor.getRank() == 0) ||
          (name == abi::entry::kEval && port.name == abi::output::kLogits))
        signature.addResult(kOutput, port.name,
                            port.name == abi::output::kNextLogits
                                ? logSoftmax(port.tensor)
                                : port.tensor);
  }
  if (name != abi::entry::kStep)
    entry.walk([](RandomOp op) { op.stopDropping(); });
  eraseDeadOps(entry.front());
  return true;
}

static LogicalResult createEntries(ModuleOp module, bool stepOnly) {
  func::FuncOp model = findFunction(module, kModel, "a model must define it");
  if (!model || (!stepOnly && failed(createInit(module, model))))
    return failure();
  if (!createEntry(module, model, abi::entry::kStep, abi::output::kLoss))
    return emitError(model.getLoc()) << "@model has no output named 'loss'";
  if (!stepOnly) {
    createEntry(module, model, abi::entry::kEval, abi::output::kLoss);
    createEntry(module, model, abi::entry::kPredict, abi::output::kLogits);
    createEntry(module, model, abi::entry::kDecode, abi::output::kNextLogits);
  }
  model.erase();
  return success();
}

namespace {
struct NumberStreamsPass : impl::NumberStreamsBase<NumberStreamsPass> {
  void runOnOperation() override { numberStreams(getOperation()); }
};

struct CreateEntriesPass : impl::CreateEntriesBase<CreateEntriesPass> {
  using Base::Base;
  void runOnOperation() override {
    if (failed(createEntries(getOperation(), stepOnly)))
      signalPassFailure();
  }
};
} // namespace

} // namespace cogway
