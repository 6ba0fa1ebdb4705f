#include "runtime/Training/Schedule.h"

#include "runtime/Support/Error.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace cogway::runtime {

/// The default of transformers, which suits fine-tuning.
static constexpr double kFineTuningRate = 5e-5;
/// The default of PyTorch's AdamW, which suits a small model from scratch.
static constexpr double kFreshRate = 1e-3;
static constexpr double kAdapterRate = 2e-4;
static constexpr int64_t kMindSporeWarmup = 8000, kMindSporeDecayStart = 16000;

static double getRatio(int64_t part, int64_t whole) {
  return static_cast<double>(part) /
         static_cast<double>(std::max<int64_t>(whole, 1));
}

/// This schedule counts steps from 1, so its first rate is not 0.
static double getMindSporeRate(const LearningRate &rate, int64_t step) {
  int64_t warmup = rate.warmupSteps;
  if (step <= warmup)
    return rate.getHighest() * getRatio(step, warmup);
  int64_t age = std::max(warmup, step - rate.decayStart + warmup);
  return std::max(rate.end,
                  rate.getHighest() * std::sqrt(getRatio(warmup, age)));
}

double LearningRate::at(int64_t position) const {
  bool isWarm = position >= warmupSteps;
  double warmth = isWarm ? 1 : getRatio(position, warmupSteps);
  int64_t warmSteps = totalSteps - warmupSteps;
  switch (shape) {
  case Schedule::Constant:
    break;
  case Schedule::Linear:
    if (isWarm)
      return base * getRatio(totalSteps - position, warmSteps);
    break;
  case Schedule::Cosine:
    if (isWarm)
      return base * 0.5 *
             (1 + std::cos(std::numbers::pi *
                           getRatio(position - warmupSteps, warmSteps)));
    break;
  case Schedule::ModelGarden:
    // This decay counts from step 0, so the rate drops when the warm-up ends.
    if (isWarm)
      return end + (base - end) * getRatio(totalSteps - position, totalSteps);
    break;
  case Schedule::MindSpore:
    return getMindSporeRate(*this, position + 1);
  case Schedule::Exponential: {
    int64_t done = position - (staircase ? position % decaySteps : 0);
    return base * warmth * std::pow(decayRate, getRatio(done, decaySteps));
  }
  case Schedule::Piecewise:
    return warmth * values[std::ranges::upper_bound(boundaries, position) -
                           boundaries.begin()];
  }
  return base * warmth;
}

double LearningRate::getHighest() const {
  if (shape != Schedule::MindSpore)
    return base;
  return base / std::sqrt(static_cast<double>(hiddenSize) *
                          static_cast<double>(warmupSteps));
}

bool LearningRate::dependsOnLength() const {
  return shape == Schedule::Linear || shape == Schedule::Cosine ||
         shape == Schedule::ModelGarden;
}

Settings LearningRate::describe() const {
  using fmt::to_string;
  Settings settings{{"--schedule", std::string(getName(shape))},
                    {"--warmup-steps", to_string(warmupSteps)}};
  if (shape == Schedule::Piecewise)
    settings.insert({{"--lr-boundaries", to_string(fmt::join(boundaries, ","))},
                     {"--lr-values", to_string(fmt::join(values, ","))}});
  else
    settings["--lr"] = to_string(base);
  if (shape == Schedule::ModelGarden)
    settings["--end-lr"] = to_string(end);
  if (shape == Schedule::MindSpore)
    settings.insert({{"--decay-start", to_string(decayStart)},
                     {"--min-lr", to_string(end)}});
  if (shape == Schedule::Exponential)
    settings.insert({{"--decay-steps", to_string(decaySteps)},
                     {"--decay-rate", to_string(decayRate)},
                     {"--staircase", to_string(staircase)}});
  return settings;
}

static void checkOptionsApply(const RunOptions &options) {
  auto check = [&](const char *option, bool isGiven, Schedule owner,
                   bool isRequired = false) {
    options.fromRecipe.refuse(
        option, isGiven && options.schedule != owner,
        fmt::format("needs --schedule {}", getName(owner)));
    if (isRequired && !isGiven && options.schedule == owner)
      fail("--schedule {} needs {}", getName(owner), option);
  };
  using enum Schedule;
  check("--end-lr", options.endLearningRate != 0, ModelGarden);
  check("--decay-start", options.decayStart.has_value(), MindSpore);
  check("--min-lr", options.minLearningRate.has_value(), MindSpore);
  check("--decay-steps", options.decaySteps.has_value(), Exponential, true);
  check("--decay-rate", options.decayRate.has_value(), Exponential, true);
  check("--staircase", options.staircase, Exponential);
  check("--lr-boundaries", !options.rateBoundaries.empty(), Piecewise, true);
  check("--lr-values", !options.rateValues.empty(), Piecewise, true);
}

static void planMindSpore(LearningRate &rate, const schema::Recipe &recipe,
                          const RunOptions &options) {
  rate.base = options.learningRate.value_or(1);
  rate.warmupSteps = options.warmupSteps.value_or(kMindSporeWarmup);
  rate.decayStart = std::max(options.decayStart.value_or(kMindSporeDecayStart),
                             rate.warmupSteps);
  rate.end = options.minLearningRate.value_or(0);
  rate.hiddenSize = recipe.hidden_size();
  if (rate.warmupSteps < 1)
    fail("--schedule mindspore needs --warmup-steps of at least 1");
  if (rate.hiddenSize < 1)
    fail("--schedule mindspore follows from the width of the embedding, but "
         "the model has none");
}

static void planPiecewise(LearningRate &rate, const RunOptions &options) {
  rate.boundaries = options.rateBoundaries;
  rate.values = options.rateValues;
  rate.base = rate.values.front();
  options.fromRecipe.refuse("--lr", options.learningRate.has_value(),
                            "is not for --schedule piecewise, which takes its "
                            "rates from --lr-values");
  if (rate.values.size() != rate.boundaries.size() + 1)
    fail("--lr-values must have one more item than --lr-boundaries, but they "
         "have {} and {}",
         rate.values.size(), rate.boundaries.size());
  if (std::ranges::adjacent_find(rate.boundaries, std::greater_equal()) !=
      rate.boundaries.end())
    fail("--lr-boundaries must ascend");
}

LearningRate planLearningRate(const schema::Recipe &recipe,
                              const RunOptions &options, bool areWeightsFresh,
                              int64_t totalSteps) {
  checkOptionsApply(options);
  LearningRate rate{.base = options.learningRate.value_or(
                        areWeightsFresh     ? kFreshRate
                        : recipe.adapters() ? kAdapterRate
                                            : kFineTuningRate),
                    .shape = options.schedule,
                    .warmupSteps = options.warmupSteps.value_or(0),
                    .totalSteps = totalSteps,
                    .end = options.endLearningRate,
                    .decaySteps = options.decaySteps.value_or(1),
                    .decayRate = options.decayRate.value_or(1),
                    .staircase = options.staircase};
  if (rate.shape == Schedule::MindSpore)
    planMindSpore(rate, recipe, options);
  if (rate.shape == Schedule::Piecewise)
    planPiecewise(rate, options);
  return rate;
}

} // namespace cogway::runtime
