// From a model to the entry points that derive from it.

#include "lib/Transforms/Support.h"

#include <numbers>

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

/// For |x| < 1, with the coefficients of Giles, "Approximating the erfinv
/// function" (2010).
static Tensor inverseErf(Tensor x) {
  Tensor w = -log((1 - x) * (1 + x));
  Tensor centre =
      polynomial(w - 2.5, {2.81022636e-08, 3.43273939e-07, -3.5233877e-06,
                           -4.39150654e-06, 0.00021858087, -0.00125372503,
                           -0.00417768164, 0.246640727, 1.50140941});
  Tensor tail =
      polynomial(sqrt(w) - 3, {-0.000200214257, 0.000100950558, 0.00134934322,
                               -0.00367342844, 0.00573950773, -0.0076224613,
                               0.00943887047, 1.00167406, 2.83297682});
  return select(w < 5, centre, tail) * x;
}

static Tensor drawFresh(Tensor like, NamedAttribute init, Tensor seed,
                        int64_t stream) {
  double scale = cast<FloatAttr>(init.getValue()).getValueAsDouble();
  if (init.getName() == "constant")
    return like.like(scale);
  // Strictly between -1 and 1.
  Tensor uniform =
      randomBits(seed, stream, like.getShape()).f32() * (0x1p-31 - 0x1p-55);
  if (init.getName() == "uniform")
    return uniform * scale;
  if (init.getName() == "truncated_normal")
    uniform = uniform * std::erf(std::numbers::sqrt2);
  return inverseErf(uniform) * (std::numbers::sqrt2 * scale);
}

static LogicalResult createInit(ModuleOp module, func::FuncOp model) {
  Signature source(model);
  Signature init(module, abi::entry::kInit, model.getLoc());
  Builder &b = init.getBuilder();
  Tensor seed = init.argument(kInput, abi::input::kSeed,
                              train::TensorType::get({}, b.getI32Type()));
  for (auto [index, port] : llvm::enumerate(source.getArguments(kParameter))) {
    auto choice = port.attributes.getAs<DictionaryAttr>(kInit);
    if (!choice)
      return emitError(port.tensor.get().getLoc())
             << "parameter '" << port.name << "' needs " << kInit
             << ", such as {normal = 0.02} or {constant = 0.0}";
    Tensor old = init.argument(kParameter, port.name, port.tensor.getType(),
                               port.attributes.getValue());
    init.addResult(
        kUpdates, port.name,
        drawFresh(old, *choice.begin(), seed, static_cast<int64_t>(index)));
  }
  return success();
}

static Tensor logSoftmax(Tensor x) {
  x = x - rowMax(x).spread(x.getShape());
  return x - log(rowSum(exp(x))).spread(x.getShape());
}

/// Copies `model` for one of its outputs, if it has that one. The other scalars
/// come along with the loss.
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
          (output == abi::output::kLoss && port.tensor.getRank() == 0))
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
