#include "runtime/Model/DataSetup.h"

#include "runtime/ABI/Names.h"
#include "runtime/Support/Error.h"
#include "runtime/Tokenizer/TokenizerFiles.h"

#include <algorithm>
#include <cmath>

namespace cogway::runtime {

DataRules describeData(const Program &program) {
  const schema::Recipe &recipe = program.getRecipe();
  // An example cannot be divided, so it has to fit in a micro-batch.
  DataRules rules{.maxLength =
                      std::min({recipe.max_length(),
                                program.getBound(abi::dimension::kLongest),
                                program.getBound(abi::dimension::kTokens)}),
                  .vocabularySize = recipe.vocabulary_size(),
                  .classCount = recipe.class_count(),
                  .hasTokenizer = recipe.has_tokenizer(),
                  .task = parseTask(recipe.task()->string_view()),
                  .maxPredictions =
                      std::min(recipe.max_predictions(),
                               program.getBound(abi::dimension::kPredictions)),
                  .tokenTypeCount = recipe.token_type_count()};
  if (const schema::SpecialTokens *special = recipe.special_tokens())
    rules.special = {special->decoder_start(), special->begin(), special->end(),
                     special->pad(), special->forced_first()};
  if (recipe.example_classes())
    for (const flatbuffers::String *name : *recipe.example_classes())
      rules.classes.push_back(name->str());
  for (const schema::File *file : *recipe.files())
    if (isTokenizerFile(file->name()->string_view()))
      rules.tokenizerFiles[file->name()->str()] =
          asChars(asSpan(*file->contents()));
  return rules;
}

DataRules describeData(const Program &program, const RunOptions &options,
                       const std::string &weightsFolder) {
  DataRules rules = describeData(program);
  if (rules.task == Task::CausalLM) {
    if (!options.tokenizer.empty())
      fail("--tokenizer is not supported yet for causal-lm");
  } else if (!options.tokenizer.empty()) {
    rules.tokenizerFiles = readTokenizerFiles(options.tokenizer);
    if (!hasVocabulary(rules.tokenizerFiles))
      fail("--tokenizer: {} has no tokenizer.json or vocab.txt",
           options.tokenizer);
  } else if (!hasVocabulary(rules.tokenizerFiles) &&
             std::filesystem::is_directory(weightsFolder)) {
    rules.tokenizerFiles.merge(readTokenizerFiles(weightsFolder));
  }
  return rules;
}

Loader::Options getTrainingOrder(const Program &program,
                                 const RunOptions &options) {
  return {.sampling = {.batchSize = program.getRecipe().batch_size(),
                       .dropLast = options.dropLast,
                       .shuffleSeed = options.noShuffle
                                          ? std::nullopt
                                          : std::optional(options.seed)},
          .shuffleBuffer = options.shuffleBuffer,
          .random = Random(options.seed, Random::Use::Examples)};
}

int64_t countSteps(const RunOptions &options, int64_t stepsPerPass) {
  auto stepsPerEpoch =
      static_cast<double>(options.stepsPerEpoch.value_or(stepsPerPass));
  return options.steps.value_or(
      std::llround(std::ceil(options.epochs * stepsPerEpoch)));
}

} // namespace cogway::runtime
