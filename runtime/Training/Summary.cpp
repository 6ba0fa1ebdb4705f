#include "runtime/Training/Summary.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Suggest.h"
#include "runtime/Support/Text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace cogway::runtime {

static constexpr int kOutOfRangeStatus = 2;

std::string Summary::getLine() const {
  JsonWriter object;
  object.addInteger(kTotalStepsKey, state.step)
      .addInteger("iters", state.step)
      .addInteger("skipped_steps", state.step - state.updates)
      .addInteger("tokens", state.tokens)
      .addNumber("train_loss", state.scores.loss);
  state.scores.addDetailsTo(object, task)
      .addNumber("exp_per_second", state.examplesPerSecond)
      .addNumber("compile_time", times.compile)
      .addNumber("startup_time", times.startup)
      .addNumber("time_to_first_step",
                 times.compile + times.startup + times.firstStep)
      .addNumber("wall_time", state.seconds);
  if (evaluation)
    evaluation->addTo(object).addString(kEvalHashKey, evalHash);
  if (best)
    object.addInteger("best_step", best->step)
        .addNumber("best_" + best->key, best->value);
  return object.getLine();
}

void checkExpectedKeys(const RunOptions &options, const Evaluation &evaluation,
                       const std::string &bestKey) {
  bool evaluates = !options.evalData.empty();
  Summary blank{.task = evaluation.task};
  if (evaluates)
    blank.evaluation = evaluation;
  if (!bestKey.empty())
    blank.best = BestFigure{bestKey};
  std::vector<std::string> keys = JsonObject::parse(blank.getLine()).getNames();
  std::erase(keys, Summary::kEvalHashKey);
  for (const Expectation &expected : options.expectations)
    if (std::ranges::count(keys, expected.key) == 0)
      fail("--expect: this run's summary will have no '{}'{}. Its figures are "
           "{}{}",
           expected.key,
           !evaluates && expected.key.starts_with("eval_")
               ? " without --eval-data"
               : "",
           fmt::join(keys, ", "), suggest(findClosest(expected.key, keys)));
}

int reportSummary(const std::string &line,
                  std::span<const Expectation> expectations) {
  printResult(line);
  int status = 0;
  for (const auto &[key, low, high] : expectations) {
    JsonObject figures = JsonObject::parse(line);
    double value =
        figures.isNumber(key) ? figures.getNumber(key) : std::nan("");
    bool passes = value >= low && value <= high;
    note("{}: {} is {}, and should be from {} to {}", passes ? "pass" : "fail",
         key, value, low, high);
    if (!passes)
      status = kOutOfRangeStatus;
  }
  return status;
}

void Throughput::addStep(int64_t stepExamples, double stepSeconds,
                         bool startsLoop) {
  if (startsLoop && examples > 0 && ++laterLoops == 1) {
    examples = 0;
    seconds = 0;
  }
  examples += stepExamples;
  seconds += stepSeconds;
}

} // namespace cogway::runtime
