// What the JSON files of all kinds of tokenizer have in common.

#ifndef COGWAY_RUNTIME_TOKENIZER_TOKENIZERJSON_H
#define COGWAY_RUNTIME_TOKENIZER_TOKENIZERJSON_H

#include "runtime/Support/Error.h"
#include "runtime/Support/Files.h"
#include "runtime/Support/Json.h"
#include "runtime/Tokenizer/Subwords.h"

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace cogway::runtime {

inline constexpr const char *kTokenizerFile = "tokenizer.json";
inline constexpr const char *kTokenizerConfigFile = "tokenizer_config.json";
inline constexpr const char *kSpecialTokensFile = "special_tokens_map.json";
inline constexpr const char *kAddedTokensFile = "added_tokens.json";
inline constexpr const char *kWordPieceFile = "vocab.txt";
inline constexpr const char *kIdsFile = "vocab.json";
inline constexpr const char *kTargetIdsFile = "target_vocab.json";
inline constexpr const char *kMergesFile = "merges.txt";
inline constexpr const char *kSourceModelFile = "source.spm";
inline constexpr const char *kTargetModelFile = "target.spm";
inline constexpr const char *kPieceModelFile = "spiece.model";
inline constexpr const char *kTokenizerModelFile = "tokenizer.model";

using TokenIds = std::unordered_map<std::string, int32_t>;

/// Passes the contents of a file to `read`, whose errors gain the file's name.
/// Fails if there is no such file.
template <typename Reader>
auto readFile(const FileSet &files, std::string_view name, const Reader &read) {
  auto file = files.find(name);
  if (file == files.end())
    fail("{} is missing", name);
  return atPlace(name, [&] { return read(file->second); });
}

/// An absent file is an empty object.
JsonObject parseOptionalFile(const FileSet &files, std::string_view name);

/// From an object that gives each token its id.
TokenIds readIds(const JsonObject &ids);
TokenIds readIdsFile(const FileSet &files, std::string_view name);

/// A special token is written as its text, or as an added token.
std::string readTokenName(const JsonObject &config, std::string_view key,
                          const std::string &fallback);

/// Those of `tokenizer.json`, or of `tokenizer_config.json`.
std::vector<AddedToken> readAddedTokens(const JsonObject &root);

/// A part of `tokenizer.json`. Fails, naming it, if it is of another type.
JsonObject getComponent(const JsonObject &root, std::string_view name,
                        std::string_view type);

/// What the files beside a vocabulary say about its added and special tokens.
class TokenRoles {
public:
  /// A role is a key such as "eos_token". The default is for when no file names
  /// its token.
  using Defaults =
      std::initializer_list<std::pair<std::string_view, std::string_view>>;

  /// `known` are the added tokens that the vocabulary's own file lists.
  TokenRoles(const FileSet &files, const TokenIds &ids,
             std::vector<AddedToken> known, Defaults defaults);

  const std::vector<AddedToken> &getAddedTokens() const { return added; }
  /// The id of the token in that role, if there is one.
  std::optional<int32_t> find(const std::string &role) const;
  /// The begin and end tokens, each if it is wanted or the config asks for it.
  Frame makeFrame(bool wantsBegin, bool wantsEnd) const;
  bool getFlag(std::string_view name, bool fallback) const;

private:
  JsonObject config;
  std::vector<AddedToken> added;
  TokenIds idOfRole;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_TOKENIZERJSON_H
