#include "lib/Transforms/Gradients.h"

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
    weights.push_back({gradient.name, parameter->second.tensor, gradient.tensor,
                       parameter->second.attributes});
  }
  return rewrite(signature, weights);
}

Tensor findInput(const Signature &signature, StringRef name) {
  for (const Port &port : signature.getArguments())
    if (port.role == kInput && port.name == name)
      return port.tensor;
  return {};
}

LogicalResult checkStage(const Signature &signature, Stage stage) {
  func::FuncOp function = signature.getFunction();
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
