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

TrainingPlan::TrainingPlan(const Program &program, const RunOptions &options,
                           std::string bestKey)
    : numbers(program.getRecipe(), options),
      data(readTrainingData(program, options)),
      loader(data, getTrainingOrder(program, options)),
      initialWeights(program.getRecipe(), options.init,
                     options.initEncoderOnly),
      stepsPerEpoch(options.stepsPerEpoch), stepsPerLoop(options.stepsPerLoop),
      totalSteps(countSteps(options, loader.getSampler())),
      learningRate(planLearningRate(
          program.getRecipe(), options, initialWeights.areFresh(),
          countUpdates(program.getRecipe(), totalSteps))),
      bestKey(std::move(bestKey)) {
  // These rules have the class names or the vocabulary that the training data
  // gave.
  if (!options.evalData.empty()) {
    if (data.getRules().task == Task::Translate)
      checkSameDirection(options);
    evalData.emplace(options.evalData, data.getRules());
    Loader::checkBudget(*evalData, program.getRecipe().batch_tokens());
  }
  settings = describeRun(program, options, *this);
}

int64_t TrainingPlan::getPlaceInEpoch(int64_t step) const {
  return stepsPerEpoch ? (step - 1) % *stepsPerEpoch
                       : step - loader.getSampler().findEpoch(step).firstStep;
}

bool TrainingPlan::isFulfilledBy(const std::string &summary) const {
  try {
    JsonObject figures = JsonObject::parse(summary);
    return figures.getInteger(Summary::kTotalStepsKey) == totalSteps &&
           (!evalData ||
            figures.getString(Summary::kEvalHashKey) == evalData->getHash());
  } catch (const Error &) {
    // It lacks the evaluation, or has been edited. Either way, make it anew.
    return false;
  }
}

} // namespace cogway::runtime
