#include "runtime/Embedding/BatchReader.h"

#include "runtime/Data/Finishing.h"
#include "runtime/Support/Suggest.h"
#include "runtime/Support/Text.h"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace cogway::runtime {
namespace {

class HostRows final : public RowReader {
public:
  explicit HostRows(HostBatch &batch) : rows(batch.getRows()) {}

  bool read(Row &row) override {
    if (taken == std::ssize(rows))
      return false;
    row.object.emplace(rows[taken]);
    row.number = ++taken;
    return true;
  }

  std::string locate(int64_t number) const override {
    return fmt::format("row {} of the batch", number - 1);
  }

private:
  std::span<const std::shared_ptr<nlohmann::json>> rows;
  int64_t taken = 0;
};

/// A column that no task reads is passed over, as in a file. That must not
/// happen to one that transformers would act on.
void checkColumns(Names names) {
  auto has = [&](std::string_view name) {
    return std::ranges::count(names, name) > 0;
  };
  for (const char *name : {"position_ids", "inputs_embeds", "cu_seq_lens_q"})
    if (has(name))
      fail("the batch has \"{}\", which the model cannot take. Give each "
           "example "
           "a row of its own: padding costs nothing",
           name);
  std::vector<std::string> absent;
  for (const char *name : {"labels", "attention_mask", "token_type_ids"})
    if (!has(name))
      absent.emplace_back(name);
  if (has("label"))
    std::erase(absent, "labels");
  for (const std::string &name : names)
    if (std::string meant = findClosest(name, absent);
        has("input_ids") && !meant.empty())
      fail("the batch has \"{}\", which is not read{}", name, suggest(meant));
}

/// Takes the other forms of a label that transformers does.
void normalizeLabels(nlohmann::json &row, Task task) {
  auto unwrap = [&](const char *name) {
    if (auto list = row.find(name);
        list != row.end() && list->is_array() && list->size() == 1)
      *list = nlohmann::json(list->front());
  };
  unwrap("next_sentence_label");
  if (scoresOnlyExamples(task)) {
    unwrap("label");
    unwrap("labels");
  } else if (auto label = row.find("label");
             label != row.end() && label->is_array()) {
    row.emplace("labels", *label);
  }
}

} // namespace

BatchReader::BatchReader(DataRules given)
    : rules(std::move(given)), maker(rules) {
  // Starting threads would cost more than a batch does.
  rules.threads = 1;
}

void BatchReader::read(HostBatch given, uint64_t seed, int64_t step,
                       Batch &batch) const {
  if (given.getRows().empty())
    fail("the batch is empty");
  if (rules.task != Task::Custom) {
    checkColumns(given.getNames());
    for (const std::shared_ptr<nlohmann::json> &row : given.getRows())
      normalizeLabels(*row, rules.task);
  }

  HostRows reader(given);
  LabelCensus census(rules.task, rules.classes);
  std::vector<Example> examples;
  auto make = [&](Row &row) {
    if (isMasked(rules.task) && !row.hasTokens)
      fail("it has no \"input_ids\". A masked language model takes raw text "
           "only "
           "from files");
    maker.make(row);
  };
  forEachRow(reader, rules, make, [&](Row &row) {
    setLabels(row, reader, rules, census);
    std::ranges::move(row.examples, std::back_inserter(examples));
  });
  if (examples.empty())
    fail("the batch has no tokens");

  std::vector<int32_t> classOfLabel;
  if (hasClasses(rules.task) && readsLabels(rules))
    classOfLabel = census.findClasses(rules.classes, /*ofTraining=*/false);
  Random ofStep = Random(seed, Random::Use::Examples).split(step);
  for (Example &example : examples) {
    Random random = ofStep.split(batch.getExamples());
    finishExample(example, rules, maker.getTokenizer().get(), classOfLabel,
                  random);
    batch.append(example);
  }
  batch.drawRowKeys(seed, step);
}

void BatchReader::readToTrain(HostBatch given, const schema::Recipe &recipe,
                              uint64_t seed, int64_t step, Batch &batch) const {
  read(std::move(given), seed, step, batch);
  if (batch.getExamples() > recipe.batch_size())
    fail("the batch has {} examples, but the bound (--batch-size) is {}",
         batch.getExamples(), recipe.batch_size());
  if (int64_t tokens = std::max(batch.starts.back(), batch.targetStarts.back());
      recipe.batch_tokens() > 0 && tokens > recipe.batch_tokens())
    fail("the batch has {} tokens, but the bound (--batch-tokens) is {}",
         tokens, recipe.batch_tokens());
}

Feed BatchReader::feedEvaluation(BatchSource &source) const {
  return [this, &source](int64_t step, Batch &batch) {
    if (step == 1)
      source.rewind();
    std::optional<HostBatch> given = source.next();
    if (!given && step == 1)
      fail("there is no batch to evaluate. An iterator can be read only once");
    // The same draws as for a file.
    if (given)
      read(std::move(*given), 0, -step, batch);
    return given.has_value();
  };
}

} // namespace cogway::runtime
