// The smallest model that uses the ports of the BERT tasks, and data for it.
// Each loss term is a squared error, trained by SGD.

#ifndef COGWAY_TEST_RUNTIME_ENCODER_H
#define COGWAY_TEST_RUNTIME_ENCODER_H

#include "runtime/Data/Rules.h"
#include "test/runtime/ProgramBuilder.h"

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace cogway::runtime {

struct Encoder {
  /// Ids 0 to 4 are special, 5 is "." and then come the letters "a" to "z".
  static constexpr int32_t kVocabulary = 32;
  static constexpr int32_t kStart = 2;
  static constexpr int32_t kSeparator = 3;
  static constexpr int32_t kMask = 4;
  static std::string getVocabulary();

  std::string task = "bert-pretrain";
  int64_t microBatchSize = 4;
  /// The bound of P. An example has at most 3 predictions, and 24 tokens.
  int64_t predictions = 12;

  Program build() const;
  /// With the tokenizer of `getVocabulary`.
  DataRules getRules() const;
};

/// The features of a TFRecord, padded to 6 tokens and 3 predictions.
struct PaddedExample {
  /// The example of that number, which its second and third ids spell.
  explicit PaddedExample(int64_t number);

  std::string getRecord(bool isPacked = true) const;
  /// The same example in JSON Lines, if its weights are 0 or 1.
  std::string getLine() const;

  std::map<std::string, std::vector<int64_t>> integers;
  std::vector<float> weights;
};

} // namespace cogway::runtime

#endif // COGWAY_TEST_RUNTIME_ENCODER_H
