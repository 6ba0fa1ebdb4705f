#include "runtime/Training/Plan.h"

#include "runtime/Model/DataSetup.h"
#include "runtime/Support/Error.h"
#include "runtime/Training/Settings.h"
#include "runtime/Training/Summary.h"

namespace cogway::runtime {

/// A shell puts the matches of `train.*` in the order of the alphabet.
static void checkSameDirection(const RunOptions &options) {
  if (!options.sourceLanguage.empty() || options.data.size() != 2 ||
      options.evalData.size() != 2)
    return;
  auto suffix = [](const std::string &path) {
    return std::filesystem::path(path).extension();
  };
  if (suffix(options.data[0]) != suffix(options.data[1]) &&
      suffix(options.data[0]) == suffix(options.evalData[1]) &&
      suffix(options.data[1]) == suffix(options.evalData[0]))
    fail("--data translates {} to {}, but --eval-data {} to {}. Name the "
         "source first in both",
         options.data[0], options.data[1], options.evalData[0],
         options.evalData[1]);
}

/// Each asynchronous trainer's step is an update of its own.
static int64_t countUpdates(const schema::Recipe &recipe, int64_t steps) {
  return recipe.is_asynchronous() ? multiplySizes(steps, recipe.ranks())
                                  : steps;
}

static std::optional<Dataset> readFiles(const Program &program,
                                        const RunOptions &options,
                                        const Embedder *embedder) {
  if (!embedder)
    return readTrainingData(program, options);
  if (embedder->batches)
    return std::nullopt;
  return readTrainingData(program, options, embedder->rules);
}

TrainingPlan::TrainingPlan(const Program &program, const RunOptions &options,
                           std::string bestKey, const Embedder *embedder)
    : embedder(embedder), numbers(program.getRecipe(), options),
      data(readFiles(program, options, embedder)),
      loader(data ? std::make_optional<Loader>(
                        *data, getTrainingOrder(program, options))
                  : std::nullopt),
      initialWeights(embedder && embedder->weights
                         ? *embedder->weights
                         : InitialWeights(program.getRecipe(), options.init,
                                          options.initEncoderOnly)),
      stepsPerEpoch(data ? options.stepsPerEpoch : embedder->stepsPerEpoch),
      stepsPerLoop(options.stepsPerLoop),
      totalSteps(data ? countSteps(options, loader->getSampler())
                      : embedder->totalSteps),
      learningRate(planLearningRate(
          program.getRecipe(), options,
          initialWeights.areFresh() && !(embedder && embedder->arePretrained),
          countUpdates(program.getRecipe(), totalSteps))),
      bestKey(std::move(bestKey)) {
  // These rules have the class names or the vocabulary that the training data
  // gave.
  if (!options.evalData.empty() && !evaluates()) {
    if (getRules().task == Task::Translate)
      checkSameDirection(options);
    evalData.emplace(options.evalData, getRules());
    Loader::checkBudget(*evalData, program.getRecipe().batch_tokens());
  }
  settings = describeRun(program, options, *this);
}

int64_t TrainingPlan::getPlaceInEpoch(int64_t step) const {
  if (stepsPerEpoch)
    return (step - 1) % *stepsPerEpoch;
  return step - (loader ? loader->getSampler().findEpoch(step).firstStep : 1);
}

bool TrainingPlan::isFulfilledBy(const std::string &summary) const {
  try {
    JsonObject figures = JsonObject::parse(summary);
    return figures.getInteger(Summary::kTotalStepsKey) == totalSteps &&
           (!evaluates() ||
            (evalData &&
             figures.getString(Summary::kEvalHashKey) == getEvalHash()));
  } catch (const Error &) {
    // It lacks the evaluation, or has been edited. Either way, make it anew.
    return false;
  }
}

} // namespace cogway::runtime
