// Turns raw text into examples of the tasks that generate.

#ifndef COGWAY_RUNTIME_DATA_SUBWORDINTAKE_H
#define COGWAY_RUNTIME_DATA_SUBWORDINTAKE_H

#include "runtime/Data/ExampleList.h"
#include "runtime/Support/Hash.h"
#include "runtime/Tokenizer/TextCodec.h"
#include "runtime/Tokenizer/VocabularyLearner.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cogway::runtime {

/// What the two sides of a translation may be called in a row, in lower case.
struct SideNames {
  std::string source;
  std::string target;
};
/// The first that a row has wins.
std::vector<SideNames> listSideNames(const DataRules &rules);
/// The same, for a message.
std::string describeSideNames(const DataRules &rules);

class SubwordIntake {
public:
  /// `rules` must outlive this.
  SubwordIntake(const DataRules &rules, MissingVocabulary ifMissing)
      : rules(rules), ifMissing(ifMissing) {}

  const TextCodec &getCodec();

  /// Adds a translation, truncated to fit, unless a side is blank. While a
  /// vocabulary is being learnt, it only goes towards that.
  void addPair(std::string_view source, std::string_view target,
               ExampleList &examples);
  /// Adds a text for `causal-lm`, in as many windows as it needs.
  void addRow(std::string_view text, ExampleList &examples);
  /// Moves whole windows out of `ids`, and the rest too if `isComplete`.
  void addWindows(std::vector<int32_t> &ids, bool isComplete,
                  ExampleList &examples) const;
  /// Prints what has become of the pairs and rows since the last call.
  void report(std::string_view place);

  /// If so, the data has to be read again with the vocabulary.
  bool isLearning() const { return learner.has_value(); }
  FileSet learnVocabulary() { return learner->learn(); }

  bool hasUsedTokenizer() const { return codec && rules.hasTokenizer; }
  /// Of the pairs' texts, which a file's hash cannot tell from their reverse.
  std::string getPairHash() const { return pairHasher.getHex(); }

private:
  /// Returns whether it was truncated.
  bool encodeSide(std::string_view text, Side side, std::vector<int32_t> &ids);

  const DataRules &rules;
  MissingVocabulary ifMissing;
  std::unique_ptr<TextCodec> codec;
  std::optional<VocabularyLearner> learner;
  Hasher pairHasher;

  int64_t rows = 0;
  int64_t blankRows = 0;
  int64_t longRows = 0;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_SUBWORDINTAKE_H
