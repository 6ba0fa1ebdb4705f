// What the files beside a vocabulary say about its added and special tokens.

#ifndef COGWAY_RUNTIME_TOKENIZER_TOKENROLES_H
#define COGWAY_RUNTIME_TOKENIZER_TOKENROLES_H

#include "runtime/Support/Error.h"
#include "runtime/Support/Json.h"
#include "runtime/Tokenizer/Spec.h"
#include "runtime/Tokenizer/TokenizerFiles.h"

namespace cogway::runtime {

/// Passes the contents of a file to `read`, whose errors gain the file's name.
/// Fails if there is no such file.
template <typename Reader>
auto readFile(const FileSet &files, std::string_view name, const Reader &read) {
  auto file = files.find(name);
  if (file == files.end())
    fail("{} is missing", name);
  return atPlace(name, [&] { return read(file->second); });
}

/// From an object that gives each token its id.
SharedVocabulary readIds(const JsonObject &ids);
SharedVocabulary readIdsFile(const FileSet &files, std::string_view name);

/// Those of `tokenizer.json`, or of `tokenizer_config.json`.
std::vector<AddedToken> readAddedTokens(const JsonObject &root);

/// The texts of the tokens that have a role. An empty one is none.
struct RoleNames {
  std::string bos{}, eos{}, unk{}, pad{}, cls{}, sep{}, mask{};
};

/// `tokenizer_config.json`, `special_tokens_map.json` and `added_tokens.json`,
/// any of which may be absent. It points into `files`.
class TokenizerConfig {
public:
  explicit TokenizerConfig(const FileSet &files);

  std::optional<bool> getFlag(std::string_view name) const;
  /// Such as "T5Tokenizer", with no "Fast". Empty if there is none.
  std::string getClass() const;
  /// `defaults` are for the roles that no file names.
  RoleNames getNames(RoleNames defaults) const;

  /// Adds to the added tokens of `spec`, and sets its roles. Of `names`, those
  /// that it or `vocabulary` has become special tokens.
  void addTokens(TokenizerSpec &spec, const Vocabulary &vocabulary,
                 const RoleNames &names) const;
  /// Puts the begin and end tokens around each text, each if it is wanted or
  /// the config asks for it.
  void setTemplates(TokenizerSpec &spec, bool wantsBegin, bool wantsEnd) const;

private:
  const FileSet &files;
  JsonObject config;
};

RoleNames getBertNames();
/// BART's too.
RoleNames getRobertaNames();
RoleNames getGpt2Names();

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_TOKENROLES_H
