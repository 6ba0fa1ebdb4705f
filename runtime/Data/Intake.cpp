#include "runtime/Data/Intake.h"

#include "runtime/Data/Cells.h"
#include "runtime/Data/Finishing.h"
#include "runtime/Data/Workers.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"
#include "runtime/Support/TextReader.h"

#include <algorithm>

namespace cogway::runtime {
namespace {

/// What has become of one file's rows.
class Tally {
public:
  explicit Tally(const DataRules &rules) : rules(rules) {}

  void add(const Row &row) {
    bool isSkipped = row.examples.empty();
    if (row.hasTokens) {
      withoutTokens += isSkipped ? 1 : 0;
      return;
    }
    Counts &counts = row.isPrompt ? prompts : texts;
    ++counts.all;
    if (row.isTooLong)
      ++(isSkipped ? counts.longAndSkipped : counts.tooLong);
    else if (isSkipped || (scoresOnlyExamples(rules.task) && isBlank(row.text)))
      ++counts.blank;
  }

  void report(std::string_view name) const {
    if (withoutTokens > 0)
      note("{}: left out {} with no tokens", name,
           formatCount(withoutTokens, "line"));
    if (prompts.all > 0)
      note("{}: read {}, skipped {} with no completion and {} whose prompt "
           "alone fills --max-length, and truncated {} to {} tokens",
           name, formatCount(prompts.all, "prompt"), prompts.blank,
           prompts.longAndSkipped, prompts.tooLong, rules.maxLength);
    if (texts.all > 0)
      note("{}: read {}", name, describeTexts());
    if (texts.tooLong > 0 && rules.ignoresLabels &&
        rules.task == Task::ClassifyTokens)
      note("warning: {}: the words past --max-length get no tag", name);
  }

private:
  struct Counts {
    int64_t all = 0, blank = 0, tooLong = 0, longAndSkipped = 0;
  };

  std::string describeTexts() const {
    std::string rows = formatCount(texts.all, "row");
    if (isMasked(rules.task))
      return rows;
    if (rules.task == Task::CausalLM)
      return fmt::format("{}, skipped {} with no text, and cut {} into windows "
                         "of {} tokens",
                         rows, texts.blank, texts.tooLong, rules.maxLength);
    if (rules.task == Task::Translate)
      rows = fmt::format("{}, skipped {} with a blank side",
                         formatCount(texts.all, "pair"), texts.blank);
    else if (texts.blank > 0 && rules.task == Task::ClassifyTokens)
      rows += fmt::format(", skipped {} with no words", texts.blank);
    else if (texts.blank > 0)
      rows += fmt::format(", {} of them with no text", texts.blank);
    return fmt::format("{}, and truncated {} to {} tokens", rows, texts.tooLong,
                       rules.maxLength);
  }

  const DataRules &rules;
  Counts texts, prompts;
  int64_t withoutTokens = 0;
};

/// The next part of a text, up to a place where cutting changes no id. It is
/// empty only at the end.
std::string takePart(TextReader &text, const Tokenizer &tokenizer) {
  // An added token that starts before the cut has to be seen whole.
  constexpr size_t kMargin = 1 << 10;
  for (size_t least = 2 * kJobBytes;; least *= 2) {
    std::string_view shown = text.peek(least);
    size_t cut = tokenizer.findCut(shown, kJobBytes);
    if (cut + kMargin <= shown.size() || text.showsEnd()) {
      text.skip(cut);
      return std::string(shown.substr(0, cut));
    }
  }
}

/// The ids of a part of a text, given the byte before it if there is one.
using Encode =
    std::function<std::vector<int32_t>(std::string_view, std::optional<char>)>;

/// Calls `encode` on the parts of a file, on several threads, and `consume` on
/// their ids in order.
void tokenizeInParts(
    const MappedFile &file, const Tokenizer &tokenizer, int threads,
    const Encode &encode,
    const std::function<void(std::span<const int32_t>)> &consume) {
  const std::string &path = file.getPath().native();
  TextReader text(file);
  std::optional<char> last;
  runInOrder(threads, [&]() -> std::optional<Job> {
    std::string part = takePart(text, tokenizer);
    if (part.empty())
      return std::nullopt;
    std::optional<char> before = std::exchange(last, part.back());
    auto ids = std::make_shared<std::vector<int32_t>>();
    return Job{[&, ids, before, part = std::move(part)] {
                 *ids = atPlace(path, [&] { return encode(part, before); });
               },
               [&, ids] { atPlace(path, [&] { consume(*ids); }); }};
  });
}

} // namespace

Intake::Intake(const DataRules &rules, MissingVocabulary ifMissing)
    : rules(rules),
      lacksVocabulary(rules.task == Task::Translate && !rules.hasTokenizer &&
                      ifMissing == MissingVocabulary::Learn),
      maker(rules), census(rules.task, rules.classes) {}

std::unique_ptr<Source> Intake::readRows(RowReader &reader,
                                         std::string_view name) {
  auto examples = std::make_unique<ExampleList>(store);
  Tally tally(rules);
  auto make = [&](Row &row) {
    if (row.hasTokens || !lacksVocabulary)
      maker.make(row);
  };
  forEachRow(reader, rules, make, [&](Row &row) {
    tally.add(row);
    setLabels(row, reader, rules, census);
    for (const Example &example : row.examples)
      examples->add(example);
    if (!row.hasTokens && rules.task == Task::Translate)
      takeTranslation(row);
    if (!row.hasTokens && isMasked(rules.task)) {
      getCorpus().add(row.document);
      corpus->endDocument();
    }
  });
  if (!isLearning()) {
    for (const std::string &remark : reader.getRemarks())
      note("{}", remark);
    tally.report(name);
  }
  return examples;
}

void Intake::takeTranslation(const Row &row) {
  if (hasBlankSide(row))
    return;
  pairHasher.addField(row.text);
  pairHasher.addField(row.pair);
  if (!lacksVocabulary)
    return;
  if (!learner)
    learner.emplace(std::min(rules.vocabularySize, rules.classCount),
                    rules.special);
  learner->add(rules.columns.sourcePrefix + row.text);
  learner->add(row.pair);
}

std::unique_ptr<Source> Intake::readWindows(const MappedFile &file) {
  const std::string &path = file.getPath().native();
  const Tokenizer &tokenizer =
      *atPlace(path, [&] { return &maker.requireTokenizer("raw text"); });
  auto examples = std::make_unique<ExampleList>(store);
  std::vector<int32_t> pending;
  auto flush = [&](bool isComplete) {
    for (const Example &example : maker.takeWindows(pending, isComplete))
      examples->add(example);
  };
  tokenizeInParts(
      file, tokenizer, rules.threads,
      [&](std::string_view part, std::optional<char> before) {
        std::vector<int32_t> ids;
        tokenizer.append(part, ids, Side::Source, before.has_value());
        return ids;
      },
      [&](std::span<const int32_t> ids) {
        pending.insert(pending.end(), ids.begin(), ids.end());
        flush(/*isComplete=*/false);
      });
  flush(/*isComplete=*/true);
  return examples;
}

Corpus &Intake::getCorpus() {
  if (!corpus)
    corpus = std::make_unique<Corpus>(
        maker.prepareForText(rules.task == Task::BertPretrain), rules);
  return *corpus;
}

void Intake::readDocuments(const MappedFile &file) {
  atPlace(file.getPath().native(), [&] { getCorpus(); });
  const Tokenizer &tokenizer = *maker.getTokenizer();
  tokenizeInParts(
      file, tokenizer, rules.threads,
      [&](std::string_view part, std::optional<char> before) {
        return encodeDocument(tokenizer, part, before.value_or('\n') != '\n');
      },
      [&](std::span<const int32_t> ids) { corpus->add(ids); });
  corpus->endDocument();
}

} // namespace cogway::runtime
