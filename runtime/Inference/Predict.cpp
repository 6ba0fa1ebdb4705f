#include "runtime/Inference/Predict.h"

#include "runtime/ABI/Names.h"
#include "runtime/Data/Loader.h"
#include "runtime/Support/Caller.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"
#include "runtime/Tokenizer/Unicode.h"

#include <cmath>
#include <cstdlib>
#include <numeric>
#include <sstream>

namespace cogway::runtime {
namespace {

namespace fs = std::filesystem;

/// The fewest examples between waits for the device, and between writes.
constexpr int64_t kExamplesAtOnce = 64;

std::vector<std::string> splitWords(const std::string &text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

/// `--text` goes through the reader of rows, so that it becomes the very tokens
/// that training would make of it.
Dataset readText(DataRules rules, const RunOptions &options,
                 std::span<const std::string> words) {
  JsonWriter row;
  for (const auto &[name, text] : {std::pair("--text", options.text),
                                   std::pair("--text-pair", options.textPair)})
    atPlace(name, [&] { checkUtf8(text.value_or("")); });
  if (rules.task == Task::ClassifyTokens)
    row.addStrings("tokens", words);
  else
    row.addString("text", options.text.value_or(""));
  if (options.textPair)
    row.addString("text_pair", *options.textPair);
  rules.columns = {};

  std::string folder = fs::temp_directory_path() / "cogway-XXXXXX";
  if (!mkdtemp(folder.data()))
    failWithErrno("create", folder);
  std::shared_ptr<void> remover(nullptr, [&](void *) {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  });
  std::string path = fs::path(folder) / "text.jsonl";
  writeFileAtomically(path, row.getLine());

  // The user has never heard of that file.
  silenceOutput();
  try {
    Dataset data({&path, 1}, rules);
    silenceOutput(false);
    Random unused(0, Random::Use::Evaluation);
    if (data.measure(0, unused).source == rules.maxLength)
      note("warning: --text fills the {} tokens of --max-length, and any more "
           "of it is left out",
           rules.maxLength);
    return data;
  } catch (const Error &error) {
    silenceOutput(false);
    std::string_view cause = error.what();
    if (cause.starts_with(path))
      cause.remove_prefix(cause.find(": ", path.size()) + 2);
    fail("--text: {}", cause);
  }
}

void checkHasLogits(const Model &model) {
  if (!model.hasLogits(abi::entry::kPredict))
    fail("this model cannot predict: it has no output named '{}'",
         abi::output::kLogits);
}

Dataset readInput(const Model &model, DataRules rules,
                  const RunOptions &options,
                  std::span<const std::string> words) {
  checkPredicts(rules.task, options);
  checkHasLogits(model);
  rules.ignoresLabels = true;
  return options.text ? readText(std::move(rules), options, words)
                      : Dataset(options.data, std::move(rules));
}

/// With the digits that an `f32` has.
double shorten(double value) {
  return std::strtod(fmt::format("{}", static_cast<float>(value)).c_str(),
                     nullptr);
}

std::vector<double> getProbabilities(std::span<const float> logits) {
  double top = std::ranges::max(logits);
  std::vector<double> shares;
  for (double logit : logits)
    shares.push_back(std::exp(logit - top));
  double sum = std::reduce(shares.begin(), shares.end());
  for (double &share : shares)
    share = shorten(share / sum);
  return shares;
}

void describeClass(const Logits &logits, int64_t row,
                   std::span<const std::string> classes, JsonWriter &line) {
  std::vector<double> shares = getProbabilities(logits.getRow(row));
  JsonWriter scores;
  for (size_t index = 0; index < classes.size(); ++index)
    scores.addNumber(classes[index], shares[index]);
  int32_t top = logits.findTop(row);
  line.addString("label", classes[top])
      .addNumber("score", shares[top])
      .addObject("scores", scores);
}

/// A word's tag is that of its first token, which is the one with a label.
void describeTags(const Logits &logits, const Batch &batch, int64_t example,
                  std::span<const std::string> classes, JsonWriter &line) {
  std::vector<std::string> tags;
  std::vector<double> scores;
  for (int64_t row = batch.starts[example]; row < batch.starts[example + 1];
       ++row) {
    if (batch.labels[row] == abi::kIgnoredLabel)
      continue;
    int32_t top = logits.findTop(row);
    tags.push_back(classes[top]);
    scores.push_back(getProbabilities(logits.getRow(row))[top]);
  }
  line.addStrings("tags", tags).addNumbers("scores", scores);
}

} // namespace

void checkPredicts(Task task) {
  if (task == Task::CausalLM || task == Task::Translate)
    fail("predict labels its input, but this model {}. Run `generate` instead, "
         "with --prompt TEXT, or --data FILE for a text on each line",
         task == Task::CausalLM ? "continues text" : "translates");
  if (isMasked(task))
    fail("predict needs a head that labels its input, but this is a masked "
         "language model. Fine-tune it with `train --task classify`, regress "
         "or classify-tokens, or score it with `eval`");
  if (task == Task::Custom)
    fail("a model that names its own fields has no predictions. Score it with "
         "`eval`");
}

void checkPredicts(Task task, const RunOptions &options) {
  checkPredicts(task);
  if (!options.text && options.data.empty())
    fail("there is nothing to predict for: give --text, or name a file with "
         "--data");
  if (options.textPair && task == Task::ClassifyTokens)
    fail("--text-pair is for classify and regress, but the task is "
         "classify-tokens");
}

Predictor::Predictor(Model &model, DataRules rules, const RunOptions &options)
    : model(model), words(splitWords(options.text.value_or(""))),
      data(readInput(model, std::move(rules), options, words)) {}

void printPredictions(Model &model, const DataRules &rules, const Batch &batch,
                      std::span<const std::string> words) {
  checkHasLogits(model);
  Logits logits;
  model.predict(batch, logits);
  if (!std::ranges::all_of(logits.values,
                           [](float logit) { return std::isfinite(logit); }))
    fail("the model's output is not finite. Its weights are damaged, or too "
         "large for --precision {}",
         model.getRecipe().precision()->string_view());
  std::string lines;
  for (int64_t example = 0; example < batch.getExamples(); ++example) {
    JsonWriter line;
    if (model.getTask() == Task::Regress) {
      line.addNumber("value", shorten(logits.getRow(example).front()));
    } else if (model.getTask() == Task::Classify) {
      describeClass(logits, example, rules.classes, line);
    } else {
      if (!words.empty())
        line.addStrings("words", words);
      describeTags(logits, batch, example, rules.classes, line);
    }
    lines += line.getLine();
  }
  printResult(lines);
}

void Predictor::run() {
  int64_t atOnce = std::max(kExamplesAtOnce, model.getRecipe().batch_size());
  Loader loader(data, Loader::forEvaluation(atOnce));
  Batch batch;
  for (int64_t step = 1; step <= loader.getSampler().countSteps(1); ++step) {
    batch.clear();
    loader.load(step, [&](const Example &example) { batch.append(example); });
    checkInterrupt();
    printPredictions(model, data.getRules(), batch, words);
  }
}

} // namespace cogway::runtime
