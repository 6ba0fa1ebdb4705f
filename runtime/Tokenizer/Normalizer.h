// The `normalizer` of `tokenizer.json`: what changes a text before it is split.

#ifndef COGWAY_RUNTIME_TOKENIZER_NORMALIZER_H
#define COGWAY_RUNTIME_TOKENIZER_NORMALIZER_H

#include "runtime/Tokenizer/Segment.h"

#include <functional>
#include <string>
#include <vector>

namespace cogway::runtime {

class JsonObject;

class Normalizer {
public:
  /// Appends what a segment becomes.
  using Step = std::function<void(Segment, std::string &)>;

  /// Changes nothing.
  Normalizer() = default;
  /// Takes the whole file. With `keepsOnlyRules`, skips all but `Precompiled`.
  explicit Normalizer(const JsonObject &root, bool keepsOnlyRules = false);

  /// The result may point into `storage`.
  Segment apply(Segment segment, std::string &storage) const;

private:
  bool read(const std::string &type, const JsonObject &step);
  void readBert(const JsonObject &step);

  std::vector<Step> steps;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_NORMALIZER_H
