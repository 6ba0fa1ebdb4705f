// What a model accepts as an example.

#ifndef COGWAY_RUNTIME_DATA_RULES_H
#define COGWAY_RUNTIME_DATA_RULES_H

#include "runtime/ABI/Indices.h"
#include "runtime/Data/Columns.h"
#include "runtime/Data/Example.h"
#include "runtime/Support/Files.h"

#include <cstdint>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cogway::runtime {

enum class Task : uint8_t {
  CausalLM,
  MaskedLM,
  BertPretrain,
  Classify,
  Regress,
  ClassifyTokens,
  Translate,
  Custom
};

/// Fails if the runtime has no task of that name.
Task parseTask(std::string_view name);

/// Whether the task scores chosen positions.
inline bool isMasked(Task task) {
  return task == Task::MaskedLM || task == Task::BertPretrain;
}
/// Whether the task scores each example as a whole.
inline bool labelsExamples(Task task) {
  return task == Task::BertPretrain || task == Task::Classify;
}

/// Whether the task's labels are classes, which may have names.
inline bool hasClasses(Task task) {
  return task == Task::Classify || task == Task::ClassifyTokens;
}

/// Whether the task has no loss but that of whole examples.
inline bool scoresOnlyExamples(Task task) {
  return task == Task::Classify || task == Task::Regress ||
         task == Task::Custom;
}

/// As in Program.fbs.
struct Field {
  bool isSequence() const { return !rows.empty(); }
  /// The numbers in one value, or in one item of a sequence.
  int64_t getWidth() const {
    return std::reduce(shape.begin(), shape.end(), int64_t{1},
                       std::multiplies());
  }

  std::string name;
  bool isFloat = false;
  std::vector<int64_t> shape;
  std::string rows, longest;
  int64_t limit = 0;
  abi::Ignored ignored = abi::Ignored::None;
  int32_t ignoredLabel = abi::kIgnoredLabel;
  int64_t countedFrom = -1;
  int32_t uncounted = 0;
};

/// As in Program.fbs.
struct SpecialTokens {
  int32_t decoderStart = -1;
  int32_t begin = -1;
  int32_t end = -1;
  int32_t pad = -1;
  int32_t forcedFirst = -1;
};

/// The positions from `begin` up to `end`.
struct Positions {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
};

/// What is left once the padding on either side is dropped.
Positions findRealTokens(std::span<const int64_t> mask, std::string_view name);

/// The checks fail with the cause, and leave naming the place to the caller.
/// `name` is that of a column, for the message.
struct DataRules {
  /// Most tokens in an example.
  int64_t maxLength;
  /// Token ids are below this, and their labels below `classCount`.
  int64_t vocabularySize;
  int64_t classCount;
  /// Whether ids come from a tokenizer, so that bytes would be wrong.
  bool hasTokenizer;

  Task task = Task::CausalLM;
  int64_t maxPredictions = 0;
  int64_t tokenTypeCount = 0;
  /// Their names, in a task that has classes.
  std::vector<std::string> classes{};
  /// Until they are, data may name classes that have no names.
  bool areClassesSettled = false;
  /// Parsed only if the data needs it, so any other kind is no obstacle.
  FileSet tokenizerFiles{};
  SpecialTokens special{};
  /// For `translate`: both are empty, or they name the two sides in the data.
  std::string sourceLanguage{};
  std::string targetLanguage{};
  ColumnNames columns{};
  /// For `predict`: labels are not read, and each row is one example. In
  /// `classify-tokens`, the tokens to predict have the label 0.
  bool ignoresLabels = false;
  /// For `custom`. A sequence has at most `maxLength` items.
  std::vector<Field> fields{};
  /// Most threads that parse and tokenize. 0 means every usable core.
  int threads = 0;

  /// The `real` part of a column, checked.
  std::vector<int32_t> takeIds(std::span<const int64_t> column,
                               Positions real) const;
  std::vector<int32_t> takeTypes(std::span<const int64_t> column,
                                 Positions real, std::string_view name) const;
  /// The labels of `translate`, checked and without the padding at their end.
  std::vector<int32_t> takeTarget(std::span<const int64_t> column) const;

  /// Accepts `kIgnoredLabel` too.
  int32_t checkTokenLabel(int64_t label, std::string_view name,
                          int64_t index) const;
  int32_t checkExampleLabel(int64_t label, std::string_view name) const;
  void checkPredictionCount(const Example &example) const;
};

/// Fails unless the column `name` is as long as the column `other`.
void checkSameLength(std::string_view name, size_t length,
                     std::string_view other, size_t otherLength);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_RULES_H
