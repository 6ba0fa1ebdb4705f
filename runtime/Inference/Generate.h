// The `generate` command: from prompts to printed continuations or
// translations.

#ifndef COGWAY_RUNTIME_INFERENCE_GENERATE_H
#define COGWAY_RUNTIME_INFERENCE_GENERATE_H

#include "runtime/Command/Options.h"
#include "runtime/Inference/Search.h"
#include "runtime/Tokenizer/TextCodec.h"

namespace cogway::runtime {

class Generator {
public:
  /// Reads and checks the prompts, which needs no weights.
  Generator(Model &model, DataRules rules, const RunOptions &options);

  /// Prints text, or after `--prompt-ids` a JSON list. A file's prompts get a
  /// line each.
  void run();

private:
  Tokens encode(std::string_view text) const;
  Tokens check(Tokens prompt) const;
  void readFile(const std::string &path);
  /// For the prompts from `first` on that fit together. `emit` gets each
  /// token, with the index of its prompt among those.
  size_t generateSome(size_t first,
                      const std::function<void(size_t, int32_t)> &emit);
  void stream();
  void printLines();

  Decoder decoder;
  DataRules rules;
  const RunOptions &options;
  bool translates;
  /// Null after `--prompt-ids`.
  std::unique_ptr<TextCodec> codec;
  Constraints constraints;
  std::vector<Tokens> prompts;
  /// For each of a file's prompts, and then for the end, the blank lines
  /// before.
  std::vector<size_t> blanks{0};
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_INFERENCE_GENERATE_H
