#include "runtime/Tokenizer/Decoder.h"

#include "runtime/Tokenizer/ByteLevel.h"
#include "runtime/Tokenizer/Components.h"
#include "runtime/Tokenizer/Pattern.h"
#include "runtime/Tokenizer/Unicode.h"

#include <array>
#include <charconv>

namespace cogway::runtime {
namespace {

using Tokens = Decoder::Tokens;

/// `spell` takes a token and whether it is the first, and appends its new text.
template <typename Spell>
Decoder::Step mapTokens(Spell spell) {
  return [spell = std::move(spell)](Tokens &tokens) {
    for (size_t index = 0; index < tokens.size(); ++index) {
      std::string text;
      spell(tokens[index], index == 0, text);
      tokens[index] = std::move(text);
    }
  };
}

void fuse(Tokens &tokens) {
  std::string text;
  for (const std::string &token : tokens)
    text += token;
  tokens = {text};
}

Decoder::Step restoreBytes() {
  return mapTokens([](std::string_view token, bool, std::string &text) {
    appendBytes(text, token);
  });
}

Decoder::Step spellFallbacks() {
  return mapTokens([](std::string_view token, bool, std::string &text) {
    if (std::optional<uint8_t> byte = parseFallback(token))
      text += static_cast<char>(*byte);
    else
      text += token;
  });
}

/// Takes out the space before punctuation and English contractions.
void cleanUp(std::string &text) {
  constexpr std::array<std::pair<const char *, const char *>, 11> kChanges{
      {{" .", "."},
       {" ?", "?"},
       {" !", "!"},
       {" ,", ","},
       {" ' ", "'"},
       {" n't", "n't"},
       {" 'm", "'m"},
       {" do not", " don't"},
       {" 's", "'s"},
       {" 've", "'ve"},
       {" 're", "'re"}}};
  for (auto [from, to] : kChanges)
    appendReplacing(text, std::exchange(text, {}), from, to);
}

Decoder::Step readWordPieceDecoder(const JsonObject &step) {
  return mapTokens(
      [prefix = step.getString("prefix"),
       cleans = step.getBool("cleanup", true)](
          std::string_view token, bool isFirst, std::string &text) {
        if (!isFirst && token.starts_with(prefix))
          token.remove_prefix(prefix.size());
        else if (!isFirst)
          text = " ";
        text += token;
        if (cleans)
          cleanUp(text);
      });
}

Decoder::Step readMetaspace(const JsonObject &step) {
  return mapTokens([settings = Metaspace(step)](std::string_view token,
                                                bool isFirst,
                                                std::string &text) {
    bool drops = isFirst && settings.prepends != Metaspace::Prepends::Never;
    appendReplacing(text, token, settings.mark, drops ? "" : " ");
  });
}

Decoder::Step readReplaceDecoder(const JsonObject &step) {
  return mapTokens([pattern = Pattern::read(step.getObject("pattern")),
                    content = step.getString("content")](
                       std::string_view token, bool, std::string &text) {
    // An earlier step may have left a part of a character.
    if (isUtf8(token))
      pattern.replace(token, content, text);
    else
      text = token;
  });
}

Decoder::Step readStripDecoder(const JsonObject &step) {
  if (step.getString("content").empty())
    refuseValue(step, "content");
  return mapTokens([content = step.getString("content"),
                    start = step.getInteger("start"),
                    stop = step.getInteger("stop")](std::string_view token,
                                                    bool, std::string &text) {
    for (int64_t left = start; left > 0 && token.starts_with(content); --left)
      token.remove_prefix(content.size());
    for (int64_t left = stop; left > 0 && token.ends_with(content); --left)
      token.remove_suffix(content.size());
    text = token;
  });
}

Decoder::Step separateBySpaces() {
  return mapTokens([](std::string_view token, bool isFirst, std::string &text) {
    text.append(isFirst ? "" : " ").append(token);
  });
}

} // namespace

Decoder::Decoder(const JsonObject &root, bool isByteLevel) {
  forEachStep(root, "decoder", "decoders",
              std::bind_front(&Decoder::read, this));
  if (!root.has("decoder"))
    add(isByteLevel ? restoreBytes() : separateBySpaces());
}

bool Decoder::read(const std::string &type, const JsonObject &step) {
  if (type == "ByteLevel") {
    add(restoreBytes());
    add(fuse);
  } else if (type == "WordPiece") {
    add(readWordPieceDecoder(step));
  } else if (type == "Metaspace") {
    add(readMetaspace(step));
  } else if (type == "Replace") {
    add(readReplaceDecoder(step));
  } else if (type == "ByteFallback") {
    add(spellFallbacks());
  } else if (type == "Fuse") {
    add(fuse);
  } else if (type == "Strip") {
    add(readStripDecoder(step));
  } else {
    return false;
  }
  return true;
}

std::string Decoder::apply(Tokens tokens) const {
  for (const Step &step : steps)
    step(tokens);
  fuse(tokens);
  return tokens.front();
}

std::string spellFallback(uint8_t byte) {
  return fmt::format("<0x{:02X}>", byte);
}

std::optional<uint8_t> parseFallback(std::string_view token) {
  uint8_t byte = 0;
  if (!token.starts_with("<0x"))
    return std::nullopt;
  std::from_chars(token.begin() + 3, token.end(), byte, 16);
  return token == spellFallback(byte) ? std::optional(byte) : std::nullopt;
}

} // namespace cogway::runtime
