#include "runtime/Training/Hyperparameters.h"

#include "runtime/ABI/Names.h"
#include "runtime/Support/Error.h"

#include <fmt/format.h>

namespace cogway::runtime {
namespace {

constexpr double kInitialLossScale = 32768;
constexpr int64_t kLossScaleWindow = 2000;

/// A number that only some optimizers have.
struct Coefficient {
  const char *option;
  std::optional<double> given;
  const char *input;
  /// By optimizer.
  std::map<std::string_view, double> defaults;
  /// Whether the input is 1 less the option.
  bool isComplement = false;
};

std::vector<Coefficient> listCoefficients(const RunOptions &options) {
  using namespace abi::input;
  using Defaults = std::map<std::string_view, double>;
  auto ofAdam = [](double value) {
    return Defaults{{"adam", value}, {"adamw", value}, {"lamb", value}};
  };
  auto ofMeanSquare = [](double value) {
    return Defaults{{"decayed-adagrad", value}, {"rmsprop", value}};
  };
  auto ofFtrl = [](double value) { return Defaults{{"ftrl", value}}; };
  Defaults ofMomentum{{"momentum", 0.9}, {"rmsprop", 0}};
  return {
      {"--momentum", options.momentum, kMomentum, ofMomentum},
      {"--adam-beta1", options.adamBeta1, kOneMinusBeta1, ofAdam(0.9), true},
      {"--adam-beta2", options.adamBeta2, kOneMinusBeta2, ofAdam(0.999), true},
      {"--rho", options.rho, kOneMinusRho, ofMeanSquare(0.95), true},
      {"--epsilon", options.epsilon, kEpsilon, ofMeanSquare(1e-6)},
      {"--ftrl-l1", options.ftrlL1, kFtrlL1, ofFtrl(0)},
      {"--ftrl-l2", options.ftrlL2, kFtrlL2, ofFtrl(0)},
      {"--ftrl-power", options.ftrlPower, kFtrlPower, ofFtrl(-0.5)},
  };
}

} // namespace

Hyperparameters::Hyperparameters(const schema::Recipe &recipe,
                                 const RunOptions &options) {
  if (recipe.update_choices())
    for (const schema::Choice *choice : *recipe.update_choices())
      settings["--" + choice->name()->str()] = choice->value()->str();
  set("--weight-decay", abi::input::kWeightDecay, options.weightDecay);
  setOptimizer(recipe.optimizer()->string_view(), options);
  setClipping(options);
  setLossScale(recipe.precision()->string_view(), options);
}

void Hyperparameters::set(const char *option, const char *input, double value) {
  settings[option] = fmt::to_string(value);
  inputs[input] = static_cast<float>(value);
}

void Hyperparameters::setOptimizer(std::string_view optimizer,
                                   const RunOptions &options) {
  for (const Coefficient &number : listCoefficients(options)) {
    if (number.defaults.contains(optimizer)) {
      double value = number.given.value_or(number.defaults.at(optimizer));
      set(number.option, number.input, value);
      if (number.isComplement)
        inputs[number.input] = static_cast<float>(1 - value);
    } else {
      std::vector<std::string_view> names;
      names.reserve(number.defaults.size());
      for (const auto &[name, value] : number.defaults)
        names.push_back(name);
      options.fromRecipe.refuse(
          number.option, number.given.has_value(),
          fmt::format("is for --optimizer {}, but the optimizer is {}",
                      fmt::join(names, " or "), optimizer));
    }
  }
}

void Hyperparameters::setClipping(const RunOptions &options) {
  std::string kind =
      settings.try_emplace("--clip", abi::clip::kGlobalNorm).first->second;
  if (kind != abi::clip::kValue) {
    for (auto [option, given] :
         {std::pair("--clip-value", options.clipHigh),
          std::pair("--clip-value-min", options.clipLow)})
      options.fromRecipe.refuse(option, given.has_value(),
                                "is for --clip value, but the clipping is " +
                                    kind);
    set("--clip-norm", abi::input::kClipNorm, options.clipNorm.value_or(1));
    return;
  }
  options.fromRecipe.refuse("--clip-norm", options.clipNorm.has_value(),
                            "is for --clip global-norm or tensor-norm. With "
                            "--clip value, give --clip-value");
  if (!options.clipHigh)
    fail("--clip value needs --clip-value");
  double high = *options.clipHigh, low = options.clipLow.value_or(-high);
  if (low >= high)
    fail("--clip-value is {}, but must be above --clip-value-min, which is {}",
         high, low);
  set("--clip-value", abi::input::kClipHigh, high);
  set("--clip-value-min", abi::input::kClipLow, low);
}

void Hyperparameters::setLossScale(std::string_view precision,
                                   const RunOptions &options) {
  if (precision == "fp16") {
    initialLossScale = {options.initialLossScale.value_or(kInitialLossScale)};
    lossScaleWindow = options.lossScaleWindow.value_or(kLossScaleWindow);
    settings["--initial-loss-scale"] = fmt::to_string(initialLossScale->value);
    settings["--loss-scale-window"] = fmt::to_string(lossScaleWindow);
    return;
  }
  for (auto [option, isGiven] :
       {std::pair("--initial-loss-scale", options.initialLossScale.has_value()),
        std::pair("--loss-scale-window", options.lossScaleWindow.has_value())})
    options.fromRecipe.refuse(
        option, isGiven,
        fmt::format("is for --precision fp16, but the precision is {}",
                    precision));
}

} // namespace cogway::runtime
