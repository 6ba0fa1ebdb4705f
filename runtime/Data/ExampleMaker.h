// The one place where a row, whatever its format, becomes examples.

#ifndef COGWAY_RUNTIME_DATA_EXAMPLEMAKER_H
#define COGWAY_RUNTIME_DATA_EXAMPLEMAKER_H

#include "runtime/Data/Rows.h"
#include "runtime/Tokenizer/TextCodec.h"
#include "runtime/Tokenizer/Tokenizer.h"

#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

namespace cogway::runtime {

/// Any number of threads may use one at the same time. It parses the tokenizer
/// only when the data needs it.
class ExampleMaker {
public:
  /// `rules` must outlive this.
  explicit ExampleMaker(const DataRules &rules) : rules(rules) {}

  /// Fills in what a completed row has become. With no examples, and no
  /// document, the row is skipped.
  void make(Row &row) const;

  /// Moves whole windows of `causal-lm` out of `ids`, and the rest too if
  /// `isComplete`.
  std::vector<Example> takeWindows(std::vector<int32_t> &ids,
                                   bool isComplete) const;

  /// Fails, saying that `purpose` needs one, if there is no tokenizer. A
  /// language model then reads bytes.
  const Tokenizer &requireTokenizer(std::string_view purpose) const;
  /// The same, having checked that the model has room for text of that form.
  const Tokenizer &prepareForText(bool isPair) const;
  /// Null unless something has required it. No other thread may be at work.
  std::shared_ptr<const Tokenizer> getTokenizer() const { return tokenizer; }
  bool hasUsedTokenizer() const {
    return (tokenizer || codec) && !readsBytes();
  }

private:
  bool readsBytes() const {
    return rules.task == Task::CausalLM && !rules.hasTokenizer;
  }
  void readTokenRow(Row &row) const;
  void continueText(Row &row) const;
  void completePrompt(Row &row) const;
  void translate(Row &row) const;
  void classify(Row &row) const;
  void tag(Row &row) const;
  const TextCodec &requireCodec() const;

  const DataRules &rules;
  mutable std::mutex mutex;
  mutable std::shared_ptr<const Tokenizer> tokenizer;
  /// For `translate`.
  mutable std::unique_ptr<const TextCodec> codec;
};

/// Whether a translation or a completion lacks a side, and is skipped.
bool hasBlankSide(const Row &row);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_EXAMPLEMAKER_H
