#include "lib/Transforms/Gradients.h"

#include <limits>

using namespace mlir;
using namespace cogway::train;

namespace cogway {

bool Weight::decays() const {
  if (std::optional<double> own = getOwnDecay())
    return *own != 0;
  auto choice = attributes.getAs<BoolAttr>(kDecay);
  return choice ? choice.getValue() : w.getRank() > 1;
}

std::optional<double> Weight::getOwnDecay() const {
  auto own = attributes.getAs<FloatAttr>(kDecay);
  return own ? std::optional(own.getValueAsDouble()) : std::nullopt;
}

double Weight::getRateMultiplier() const {
  auto factor = attributes.getAs<FloatAttr>(kRateMultiplier);
  return factor ? factor.getValueAsDouble() : 1;
}

bool Weight::isDistributedTable() const {
  auto kind = attributes.getAs<StringAttr>(kTable);
  return kind && kind == kDistributedTable;
}

std::optional<BlockPlace> Weight::getBlock() const {
  return BlockPlace::read(attributes.get(kBlock));
}

std::string Weight::getWholeName() const {
  std::optional<BlockPlace> block = getBlock();
  return block ? block->of : name.str();
}

Tensor Weight::sumParts(StringRef what, Tensor own) const {
  if (std::string whole = getWholeName(); whole != name)
    return sumOverServers(*signature, what + "/" + whole, own);
  return placement == Placement::Sharded ? allReduce(own) : own;
}

Tensor sumOverServers(Signature &signature, const Twine &name, Tensor own) {
  std::string part = (abi::prefix::kPart + name).str();
  if (own) {
    Tensor earlier = signature.findResult(kOutput, part);
    signature.setResult(kOutput, part, earlier ? earlier + own : own);
  }
  return signature.scalarInput((abi::prefix::kTotal + name).str());
}

Tensor addIndices(Signature &signature, const Twine &name, const Dim &count) {
  return signature.argument(
      kInput, name.str(),
      train::TensorType::get(count, signature.getBuilder().getI32Type()));
}

static constexpr StringLiteral kPlacement = "cogway.placement";
static constexpr std::array<StringRef, 3> kPlacements{"summed", "sharded",
                                                      "local"};

void place(Signature &signature, const Weight &x, Placement placement) {
  signature.annotate(x.parameter, kPlacement,
                     signature.getBuilder().getStringAttr(
                         kPlacements[static_cast<size_t>(placement)]));
}

static Placement readPlacement(const Port &parameter) {
  if (parameter.attributes.contains(kBlock))
    return Placement::Block;
  auto name = parameter.attributes.getAs<StringAttr>(kPlacement);
  const auto *found = llvm::find(kPlacements, name ? name.getValue() : "");
  return found == kPlacements.end()
             ? Placement::Summed
             : static_cast<Placement>(found - kPlacements.begin());
}

int64_t getRanks(const Signature &signature) {
  auto ranks = signature.getFunction()->getAttrOfType<IntegerAttr>(kRanks);
  return ranks ? ranks.getInt() : 1;
}

Shard::Shard(Signature &signature, Tensor parameter, Tensor own)
    : parameter(parameter) {
  Builder &b = signature.getBuilder();
  const Dim &count = own.getShape().front();
  Tensor rank = signature.argument(kInput, abi::input::kRank,
                                   train::TensorType::get({}, b.getI32Type()));
  rows = iota(b, count, 0);
  rows = rows + rank.spread(count) * count.getBound();
  isPadded = count * getRanks(signature) != parameter.getShape().front();
}

Tensor Shard::clearPadding(Tensor x) const {
  int64_t all = parameter.getShape().front().getBound();
  return isPadded ? select(rows.spread(x.getShape()) < all, x, 0) : x;
}

LogicalResult rewriteGradients(
    func::FuncOp function,
    function_ref<LogicalResult(Signature &, ArrayRef<Weight>)> rewrite) {
  if (function.isExternal())
    return success();
  Signature signature(function);
  FailureOr<std::vector<Port>> gradients = takeGradients(signature);
  if (failed(gradients) || gradients->empty())
    return gradients;

  llvm::StringMap<Port> parameters;
  for (const Port &parameter : signature.getArguments(kParameter))
    parameters.try_emplace(parameter.name, parameter);
  std::vector<Weight> weights;
  for (const Port &gradient : *gradients) {
    auto parameter = parameters.find(gradient.name);
    if (parameter == parameters.end())
      return emitError(function.getLoc())
             << "gradient '" << gradient.name << "' names no parameter";
    const Port &port = parameter->second;
    Weight &x = weights.emplace_back(
        Weight{&signature, gradient.name, port.tensor, port.tensor,
               gradient.tensor, port.attributes, readPlacement(port)});
    if (x.placement == Placement::Sharded)
      x.w = Shard(signature, x.parameter, x.g).read();
    if (port.attributes.contains(kByRows)) {
      x.ids = addIndices(signature, abi::prefix::kRowIds + x.name,
                         x.g.getShape().front());
      x.w = gather(x.parameter, x.ids);
    }
  }
  return rewrite(signature, weights);
}

Tensor findInput(const Signature &signature, StringRef name) {
  for (const Port &port : signature.getArguments())
    if (port.role == kInput && port.name == name)
      return port.tensor;
  return {};
}

Tensor findIsFinite(const Signature &signature) {
  Tensor norm = signature.findResult(kOutput, abi::output::kGradNorm);
  return norm ? norm <= std::numeric_limits<float>::max() : Tensor();
}

LogicalResult checkStage(const Signature &signature, Stage stage) {
  func::FuncOp function = signature.getFunction();
  if (stage == Stage::Accumulate && function->hasAttr(kRanks))
    return emitError(function.getLoc(),
                     "train-accumulate must run before train-distribute");
  // Each pass is known by a port that it adds.
  std::array<std::pair<StringRef, bool>, 4> passes{
      {{"train-accumulate", !signature.getArguments(kAccumulator).empty()},
       {"train-loss-scale",
        static_cast<bool>(findInput(signature, abi::input::kLossScale))},
       {"train-clip", static_cast<bool>(signature.findResult(
                          kOutput, abi::output::kGradNorm))},
       {"train-regularize",
        static_cast<bool>(findInput(signature, abi::input::kWeightDecay))}}};
  auto rest = ArrayRef(passes).drop_front(static_cast<size_t>(stage));
  StringRef pass = rest.front().first;
  for (auto [other, hasRun] : rest) {
    if (hasRun && other == pass)
      return emitError(function.getLoc()) << pass << " has already run";
    if (hasRun)
      return emitError(function.getLoc())
             << pass << " must run before " << other;
  }
  return success();
}

Tensor sign(Tensor x) { return (x > 0).f32() - (x < 0).f32(); }

} // namespace cogway
