#include "runtime/Command/UpdateOptions.h"

#include "runtime/Command/Groups.h"
#include "runtime/Command/Numbers.h"
#include "runtime/Support/Suggest.h"

#include <algorithm>

namespace cogway::runtime {
namespace {

/// The largest share of a moving average that `f32` can tell from all of it.
constexpr double kLargestShare = 0.9999999;

void addSchedule(CLI::App &command, Schedule &schedule) {
  std::vector<std::string> names(kScheduleNames.begin(), kScheduleNames.end());
  command
      .add_option_function<std::string>(
          "--schedule",
          [&schedule, names](const std::string &name) {
            auto found = std::ranges::find(names, name);
            if (found == names.end())
              throw CLI::ValidationError(
                  describeBadChoice("--schedule", name, names));
            schedule = static_cast<Schedule>(found - names.begin());
          },
          fmt::format("How the learning rate falls after the warm-up: {}",
                      fmt::join(names, ", ")))
      ->type_name("NAME")
      ->default_str(std::string(getName(schedule)));
}

void addRateOptions(CLI::App &command, RunOptions &options) {
  startGroup(command, group::kEveryday);
  addFactor(
      command, "--lr", options.learningRate,
      "Peak learning rate: by default 5e-5, or 2e-4 with LoRA, or 1e-3 for "
      "fresh weights. For the mindspore schedule, a factor, by default 1");
  startGroup(command, group::kSchedule);
  addCount(command, "--warmup-steps", options.warmupSteps, 0,
           "Steps over which the learning rate rises from 0: by default none, "
           "or 8000 for the mindspore schedule");
  addSchedule(command, options.schedule);
  addFactor(command, "--end-lr", options.endLearningRate,
            "Where the model-garden schedule ends");
  addCount(command, "--decay-start", options.decayStart, 0,
           "The step at which the mindspore schedule starts to fall: by "
           "default 16000");
  addFactor(command, "--min-lr", options.minLearningRate,
            "The mindspore schedule's floor after the warm-up: by default 0");
  addCount(command, "--decay-steps", options.decaySteps, 1,
           "Steps in which the exponential schedule falls by --decay-rate");
  addNumber(command, "--decay-rate", options.decayRate, 0.0, 1.0,
            "The exponential schedule's factor");
  command.add_flag("--staircase", options.staircase,
                   "The exponential schedule falls in whole steps of that");
  addNumbers<int64_t>(command, "--lr-boundaries", options.rateBoundaries, 1,
                      kMostSteps,
                      "The steps after which the piecewise schedule changes");
  addNumbers(command, "--lr-values", options.rateValues, 0.0, kLargestFactor,
             "The piecewise schedule's rates: one more than boundaries");
}

void addOptimizerOptions(CLI::App &command, RunOptions &options) {
  auto addShare = [&](const char *name, std::optional<double> &field,
                      const char *help) {
    addNumber(command, name, field, 0.0, kLargestShare, help);
  };
  addFactor(command, "--weight-decay", options.weightDecay,
            "Weight decay; it skips biases and norm weights");
  addShare("--momentum", options.momentum,
           "For momentum, by default 0.9, and for rmsprop, by default 0");
  addShare("--adam-beta1", options.adamBeta1,
           "For adamw, adam and lamb: by default 0.9");
  addShare("--adam-beta2", options.adamBeta2, "The same: by default 0.999");
  addShare("--rho", options.rho,
           "The share of the mean square that rmsprop and decayed-adagrad "
           "keep: by default 0.95");
  addNumber(command, "--epsilon", options.epsilon, 1e-30, 1.0,
            "For rmsprop and decayed-adagrad: by default 1e-6");
  addFactor(command, "--ftrl-l1", options.ftrlL1,
            "The L1 strength of ftrl: by default 0");
  addFactor(command, "--ftrl-l2", options.ftrlL2,
            "The L2 strength of ftrl: by default 0");
  addNumber(command, "--ftrl-power", options.ftrlPower, -1.0, 0.0,
            "The power of ftrl's sum of squares: by default -0.5");
}

void addGradientOptions(CLI::App &command, RunOptions &options) {
  addFactor(command, "--clip-norm", options.clipNorm,
            "Limit on the gradient's norm: by default 1; 0 for none");
  addNumber(command, "--clip-value", options.clipHigh, -kLargestFactor,
            kLargestFactor, "For --clip value, the highest element");
  addNumber(command, "--clip-value-min", options.clipLow, -kLargestFactor,
            kLargestFactor, "And the lowest: by default, minus the highest");
  addNumber(command, "--initial-loss-scale", options.initialLossScale, 1.0,
            kLargestFactor, "For fp16: by default 32768");
  addCount(command, "--loss-scale-window", options.lossScaleWindow, 1,
           "Clean steps in a row that double the loss scale: by default 2000");
}

} // namespace

void addUpdateOptions(CLI::App &command, RunOptions &options) {
  addRateOptions(command, options);
  startGroup(command, group::kOptimizer);
  addOptimizerOptions(command, options);
  addGradientOptions(command, options);
}

} // namespace cogway::runtime
