#include "runtime/Model/DataSetup.h"

#include "runtime/ABI/Names.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"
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
  if (recipe.fields())
    for (const schema::Field *field : *recipe.fields())
      rules.fields.push_back({field->name()->str(),
                              field->element() == schema::Element::F32,
                              {field->shape()->begin(), field->shape()->end()},
                              flatbuffers::GetString(field->rows()),
                              flatbuffers::GetString(field->longest()),
                              field->limit(),
                              static_cast<abi::Ignored>(field->ignored())});
  for (const schema::File *file : *recipe.files())
    if (isTokenizerFile(file->name()->string_view(), rules.task))
      rules.tokenizerFiles[file->name()->str()] =
          asChars(asSpan(*file->contents()));
  return rules;
}

static void setLanguages(DataRules &rules, const RunOptions &options) {
  rules.sourceLanguage = options.sourceLanguage;
  rules.targetLanguage = options.targetLanguage;
  if (rules.sourceLanguage.empty() && rules.targetLanguage.empty())
    return;
  if (rules.task != Task::Translate)
    fail("--source-lang and --target-lang are for --task translate");
  if (rules.sourceLanguage.empty() || rules.targetLanguage.empty())
    fail("--source-lang and --target-lang go together: give both");
  if (toLower(rules.sourceLanguage) == toLower(rules.targetLanguage))
    fail("--source-lang and --target-lang are both '{}', so they cannot tell "
         "the two sides apart",
         rules.sourceLanguage);
}

DataRules describeData(const Program &program, const RunOptions &options,
                       const std::string &weightsFolder) {
  DataRules rules = describeData(program);
  setLanguages(rules, options);
  if (!options.tokenizer.empty()) {
    rules.tokenizerFiles = readTokenizerFiles(options.tokenizer, rules.task);
    if (!hasVocabulary(rules.tokenizerFiles))
      fail("--tokenizer: {} has no {}", options.tokenizer,
           usesWordPiece(rules.task)
               ? "tokenizer.json or vocab.txt"
               : "tokenizer.json, vocab.json, source.spm, spiece.model or "
                 "tokenizer.model");
  } else if (std::filesystem::is_directory(weightsFolder)) {
    FileSet found = readTokenizerFiles(weightsFolder, rules.task);
    // Two runs of one model may each have learnt a vocabulary.
    if (!usesWordPiece(rules.task) && hasVocabulary(found))
      rules.tokenizerFiles = std::move(found);
    else if (usesWordPiece(rules.task) && !hasVocabulary(rules.tokenizerFiles))
      rules.tokenizerFiles.merge(found);
  }
  rules.hasTokenizer |= hasVocabulary(rules.tokenizerFiles);
  return rules;
}

Dataset readTrainingData(const Program &program, const RunOptions &options) {
  // New ids would have nothing to do with the rows of a given embedding.
  bool isFresh = options.init.empty() && !program.getRecipe().weights_folder();
  return {options.data, describeData(program, options, options.init),
          isFresh ? MissingVocabulary::Learn : MissingVocabulary::Refuse};
}

Loader::Options getTrainingOrder(const Program &program,
                                 const RunOptions &options) {
  return {.sampling = {.batchSize = program.getRecipe().batch_size(),
                       .dropLast = options.dropLast,
                       .shuffleSeed = options.noShuffle
                                          ? std::nullopt
                                          : std::optional(options.seed),
                       .batchTokens = program.getRecipe().batch_tokens()},
          .shuffleBuffer = options.shuffleBuffer,
          .random = Random(options.seed, Random::Use::Examples)};
}

int64_t countSteps(const RunOptions &options, const Sampler &sampler) {
  if (options.steps)
    return *options.steps;
  if (!options.stepsPerEpoch)
    return sampler.countSteps(options.epochs);
  return std::llround(
      std::ceil(options.epochs * static_cast<double>(*options.stepsPerEpoch)));
}

} // namespace cogway::runtime
