#include "runtime/Model/DataSetup.h"

#include "runtime/ABI/Names.h"
#include "runtime/Data/Labels.h"
#include "runtime/Model/ClassNames.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"
#include "runtime/Tokenizer/TokenizerFiles.h"

#include <algorithm>
#include <cmath>

namespace cogway::runtime {

/// A model that has none, as DistilBERT, puts no limit on them.
static int64_t countTokenTypes(const Program &program) {
  int64_t count = program.getRecipe().token_type_count();
  bool isRead =
      std::any_of(program->entries()->begin(), program->entries()->end(),
                  [](const schema::Entry *entry) {
                    return findByName(entry->inputs(),
                                      abi::input::kTokenTypeIds) != nullptr;
                  });
  return isRead || count < INT32_MAX ? count : 0;
}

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
                  .tokenTypeCount = countTokenTypes(program)};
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
                              static_cast<abi::Ignored>(field->ignored()),
                              field->ignored_label(),
                              field->counted_from(),
                              field->uncounted()});
  for (const schema::File *file : *recipe.files())
    if (isTokenizerFile(file->name()->string_view()))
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

static void setColumns(DataRules &rules, const ColumnNames &columns) {
  Task task = rules.task;
  auto check = [](const std::string &value, std::string_view option,
                  bool applies, std::string_view tasks) {
    if (!value.empty() && !applies)
      fail("{} is for {}", option, tasks);
  };
  check(columns.text, "--text-column", task != Task::Custom,
        "tasks that read text, but the model names its own fields");
  check(columns.textPair, "--text-pair-column (--target-column)",
        task != Task::Custom && task != Task::CausalLM &&
            task != Task::ClassifyTokens,
        "tasks that read pairs of texts. For causal-lm, use --prompt-column "
        "and --completion-column");
  check(columns.label, "--label-column",
        hasClasses(task) || task == Task::Regress,
        "--task classify, regress and classify-tokens");
  check(columns.prompt, "--prompt-column", task == Task::CausalLM,
        "--task causal-lm");
  check(columns.completion, "--completion-column", task == Task::CausalLM,
        "--task causal-lm");
  check(columns.sourcePrefix, "--source-prefix", task == Task::Translate,
        "--task translate");
  check(columns.text, "--text-column",
        columns.prompt.empty() && columns.completion.empty(),
        "whole texts, so it cannot go with --prompt-column or "
        "--completion-column");
  for (const std::string *other : {&columns.textPair, &columns.label})
    if (!other->empty() && *other == columns.text)
      fail("two options name the column '{}'", *other);
  rules.columns = columns;
}

DataRules describeData(const Program &program, const RunOptions &options,
                       const std::string &weightsFolder) {
  DataRules rules = describeData(program);
  setLanguages(rules, options);
  setColumns(rules, options.columns);
  rules.threads = options.threads;
  // A head's classes are those that it was trained on.
  if (hasClasses(rules.task) && !options.initEncoderOnly)
    if (std::vector<std::string> names = readClassNames(weightsFolder);
        names.size() == rules.classes.size() && !areUnnamed(names))
      rules.classes = std::move(names);
  if (!options.tokenizer.empty()) {
    rules.tokenizerFiles = readTokenizerFiles(options.tokenizer);
    if (!hasVocabulary(rules.tokenizerFiles))
      fail("--tokenizer: {} has no tokenizer.json, vocab.txt, vocab.json, "
           "source.spm, spiece.model or tokenizer.model",
           options.tokenizer);
  } else if (std::filesystem::is_directory(weightsFolder)) {
    FileSet found = readTokenizerFiles(weightsFolder);
    // Two runs of a model that generates may each have learnt a vocabulary.
    bool generates =
        rules.task == Task::CausalLM || rules.task == Task::Translate;
    if (generates && hasVocabulary(found))
      rules.tokenizerFiles = std::move(found);
    else if (!generates && !hasVocabulary(rules.tokenizerFiles))
      rules.tokenizerFiles.merge(found);
  }
  rules.hasTokenizer |= hasVocabulary(rules.tokenizerFiles);
  return rules;
}

Dataset readTrainingData(const Program &program, const RunOptions &options) {
  return readTrainingData(program, options,
                          describeData(program, options, options.init));
}

Dataset readTrainingData(const Program &program, const RunOptions &options,
                         DataRules rules) {
  // New ids would have nothing to do with the rows of a given embedding.
  bool isFresh = options.init.empty() && !program.getRecipe().weights_folder();
  return {options.data, std::move(rules),
          isFresh ? MissingVocabulary::Learn : MissingVocabulary::Refuse,
          /*isForTraining=*/true};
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
