// Low-rank adapters, and weights that are not trained.

#include "lib/Transforms/Support.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringSet.h"

#include <cmath>

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_ADDADAPTERS
#define GEN_PASS_DEF_NARROWFROZEN
#include "Transforms/Passes.h.inc"

/// The linear layers before the last layer boundary, and those after it. With
/// no boundary, all come before.
static std::array<SmallVector<LinearOp>, 2> splitLinears(func::FuncOp model) {
  Operation *last = model.front().getTerminator();
  for (auto boundary : model.getOps<LayerBoundaryOp>())
    last = boundary;
  std::array<SmallVector<LinearOp>, 2> sides;
  for (auto linear : model.getOps<LinearOp>())
    sides[linear->isBeforeInBlock(last) ? 0 : 1].push_back(linear);
  return sides;
}

/// Whether `value` is a parameter that is nothing but linear layers' weight.
static bool isAdaptable(Value value) {
  return isa<BlockArgument>(value) &&
         llvm::all_of(value.getUses(), [](OpOperand &use) {
           auto linear = dyn_cast<LinearOp>(use.getOwner());
           return linear && &use == &linear.getWeightMutable();
         });
}

std::vector<AdaptableLayer> listAdaptableLayers(func::FuncOp model) {
  Signature signature(model);
  llvm::MapVector<Value, AdaptableLayer> layers;
  for (auto sides = splitLinears(model); LinearOp linear : sides.front()) {
    Value weight = linear.getWeight();
    if (!isAdaptable(weight))
      continue;
    const Port &port =
        signature.getArguments()[cast<BlockArgument>(weight).getArgNumber()];
    if (port.role == kParameter)
      layers.insert({weight, {port.name.str(), !linear.getTransposed()}});
  }
  auto found = llvm::make_second_range(layers);
  return {found.begin(), found.end()};
}

/// The input of random keys that covers the leading dimensions of `x`, or null.
static Tensor findKeys(const Signature &model, Tensor x) {
  for (const Port &input : model.getArguments(kInput))
    if ((input.name == abi::input::kRowKeys ||
         input.name == abi::input::kTargetRowKeys) &&
        input.tensor.getShape() ==
            x.getShape().take_front(input.tensor.getRank()))
      return input.tensor;
  return {};
}

static LogicalResult adapt(Signature &model, const Port &weight,
                           LinearOp linear, const AddAdaptersOptions &options) {
  Builder &b = model.getBuilder();
  b.setInsertionPointAfter(linear);
  b.setLoc(linear.getLoc());
  auto project = [&](Tensor x, std::string_view part, const Dim &width,
                     StringRef distribution, double spread) {
    Shape shape(x.getShape());
    Tensor matrix = model.argument(
        kParameter,
        std::string(abi::adapter::getModule(weight.name)).append(part),
        train::TensorType::get({width, shape.back()}, b.getF32Type()),
        b.getNamedAttr(kInit, b.getDictionaryAttr(b.getNamedAttr(
                                  distribution, b.getF64FloatAttr(spread)))));
    shape.back() = width;
    return build<LinearOp>(b, x.getType().with(shape), x, matrix, Tensor(),
                           /*transposed=*/true);
  };

  Tensor x(b, linear.getInput()), y(b, linear.getResult());
  if (options.dropout > 0) {
    Tensor keys = findKeys(model, x);
    if (!keys)
      return linear.emitOpError("has no row_keys for its adapter's dropout");
    x = build<DropoutOp>(b, x.getType(), x, keys,
                         b.getF64FloatAttr(options.dropout), IntegerAttr());
  }
  Tensor narrow = project(x, abi::adapter::kDown, options.rank, "uniform",
                          1 / std::sqrt(x.getShape().back().getBound())) *
                  (options.alpha / static_cast<double>(options.rank));
  Value sum = (y + project(narrow, abi::adapter::kUp, y.getShape().back(),
                           "constant", 0))
                  .get();
  y.get().replaceAllUsesExcept(sum, sum.getDefiningOp());
  return success();
}

static LogicalResult addAdapters(func::FuncOp function,
                                 const AddAdaptersOptions &options) {
  bool isValid =
      options.rank > 0 && options.dropout >= 0 && options.dropout < 1;
  if (!isValid)
    return emitError(function.getLoc(),
                     "adapters need a rank above 0, and a dropout below 1");
  llvm::StringSet<> targets;
  for (const AdaptableLayer &layer : listAdaptableLayers(function))
    if (options.only.empty() || llvm::is_contained(options.only, layer.weight))
      targets.insert(layer.weight);
  if (targets.empty())
    return emitError(function.getLoc(), "no train.linear can take an adapter");

  Signature model(function);
  DenseSet<Value> heads;
  if (auto sides = splitLinears(function);
      model.findResult(kOutput, abi::output::kLogits))
    for (LinearOp linear : sides.back())
      heads.insert_range(linear->getOperands());
  for (const Port &port : model.getArguments(kParameter)) {
    if (abi::adapter::isPart(port.name))
      return emitError(port.tensor.get().getLoc())
             << "the model already has an adapter, '" << port.name << "'";
    if (!heads.contains(port.tensor.get()))
      model.annotate(port.tensor, kFrozen, model.getBuilder().getUnitAttr());
    if (targets.contains(port.name))
      for (Operation *user : llvm::to_vector(port.tensor.get().getUsers()))
        if (failed(adapt(model, port, cast<LinearOp>(user), options)))
          return failure();
  }
  return success();
}

static void narrowFrozen(func::FuncOp function, Type low) {
  Builder b = Builder::atBlockBegin(function.getLoc(), &function.front());
  Signature model(function);
  for (const Port &port : model.getArguments(kParameter)) {
    // A table's rows are looked up as they are.
    if (!port.attributes.contains(kFrozen) || port.tensor.getRank() < 2 ||
        port.attributes.contains(kTable) || port.tensor.getElement() == low)
      continue;
    Value weight = port.tensor.get();
    weight.setType(port.tensor.getType().with(low));
    b.setLoc(weight.getLoc());
    Value wide = Tensor(b, weight).f32().get();
    weight.replaceAllUsesExcept(wide, wide.getDefiningOp());
  }
  function.setFunctionType(b.getFunctionType(
      function.front().getArgumentTypes(), function.getResultTypes()));
}

namespace {
struct AddAdaptersPass : impl::AddAdaptersBase<AddAdaptersPass> {
  using Base::Base;
  void runOnOperation() override {
    if (!getOperation().isExternal() &&
        failed(addAdapters(getOperation(),
                           {rank, alpha, dropout, llvm::to_vector(only)})))
      signalPassFailure();
  }
};

struct NarrowFrozenPass : impl::NarrowFrozenBase<NarrowFrozenPass> {
  using Base::Base;
  void runOnOperation() override {
    OpBuilder b(getOperation());
    if (Type low = getMatrixElement(b, precision);
        isHalf(low) && !getOperation().isExternal())
      narrowFrozen(getOperation(), low);
  }
};
} // namespace

} // namespace cogway
