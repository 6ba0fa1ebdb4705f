// The `decoder` of `tokenizer.json`: what turns tokens back into text.

#ifndef COGWAY_RUNTIME_TOKENIZER_DECODER_H
#define COGWAY_RUNTIME_TOKENIZER_DECODER_H

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cogway::runtime {

class JsonObject;

class Decoder {
public:
  using Tokens = std::vector<std::string>;
  using Step = std::function<void(Tokens &)>;

  /// Joins the tokens as they are.
  Decoder() = default;
  /// Takes the whole file. `isByteLevel` is for one that names no decoder.
  Decoder(const JsonObject &root, bool isByteLevel);

  void add(Step step) { steps.push_back(std::move(step)); }

  /// Unlike `tokenizers`, it keeps the bytes of an incomplete character.
  std::string apply(Tokens tokens) const;

private:
  bool read(const std::string &type, const JsonObject &step);

  std::vector<Step> steps;
};

/// How a vocabulary with byte fallback spells a byte, such as "<0x0A>".
std::string spellFallback(uint8_t byte);
/// The byte that `token` spells so, if it does.
std::optional<uint8_t> parseFallback(std::string_view token);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_DECODER_H
