#include "runtime/Tokenizer/TokenRoles.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace cogway::runtime {

SharedVocabulary readIds(const JsonObject &ids) {
  auto vocabulary = std::make_shared<Vocabulary>();
  ids.forEachInteger(std::bind_front(&Vocabulary::add, vocabulary));
  return vocabulary;
}

SharedVocabulary readIdsFile(const FileSet &files, std::string_view name) {
  return readFile(files, name, [](std::string_view text) {
    return readIds(JsonObject::parse(text));
  });
}

static AddedToken readAddedToken(const JsonObject &token, int64_t id) {
  bool isSpecial = token.getBool("special", false);
  return {.text = token.getString("content"),
          .id = checkId(id),
          .isNormalized = token.getBool("normalized", !isSpecial),
          .isSpecial = isSpecial,
          .stripsLeft = token.getBool("lstrip", false),
          .stripsRight = token.getBool("rstrip", false),
          .isWholeWord = token.getBool("single_word", false)};
}

std::vector<AddedToken> readAddedTokens(const JsonObject &root) {
  std::vector<AddedToken> added;
  for (const JsonObject &token : root.getObjects("added_tokens"))
    added.push_back(readAddedToken(token, token.getInteger("id")));
  if (root.has("added_tokens_decoder")) {
    JsonObject tokens = root.getObject("added_tokens_decoder");
    for (const std::string &name : tokens.getNames()) {
      int64_t id = -1;
      std::from_chars(name.data(), name.data() + name.size(), id);
      added.push_back(readAddedToken(tokens.getObject(name), id));
    }
  }
  return added;
}

static JsonObject parseOptionalFile(const FileSet &files,
                                    std::string_view name) {
  return files.contains(name) ? readFile(files, name, JsonObject::parse)
                              : JsonObject::parse("{}");
}

TokenizerConfig::TokenizerConfig(const FileSet &files)
    : files(files), config(parseOptionalFile(files, kTokenizerConfigFile)) {}

std::optional<bool> TokenizerConfig::getFlag(std::string_view name) const {
  if (!config.has(name))
    return std::nullopt;
  return atPlace(kTokenizerConfigFile,
                 [&] { return config.getBool(name, false); });
}

std::string TokenizerConfig::getClass() const {
  constexpr std::string_view kSuffix = "Fast";
  if (!config.isString("tokenizer_class"))
    return "";
  std::string name = config.getString("tokenizer_class");
  if (name.ends_with(kSuffix))
    name.resize(name.size() - kSuffix.size());
  return name;
}

/// A special token is written as its text, or as an added token.
static void readNames(const JsonObject &file, RoleNames &names) {
  for (auto [key, name] :
       {std::pair{"bos_token", &names.bos}, std::pair{"eos_token", &names.eos},
        std::pair{"unk_token", &names.unk}, std::pair{"pad_token", &names.pad},
        std::pair{"cls_token", &names.cls}, std::pair{"sep_token", &names.sep},
        std::pair{"mask_token", &names.mask}})
    if (file.has(key))
      *name = file.isString(key) ? file.getString(key)
                                 : file.getObject(key).getString("content");
}

RoleNames TokenizerConfig::getNames(RoleNames defaults) const {
  JsonObject map = parseOptionalFile(files, kSpecialTokensFile);
  atPlace(kSpecialTokensFile, [&] { readNames(map, defaults); });
  atPlace(kTokenizerConfigFile, [&] { readNames(config, defaults); });
  return defaults;
}

void TokenizerConfig::addTokens(TokenizerSpec &spec,
                                const Vocabulary &vocabulary,
                                const RoleNames &names) const {
  std::vector<AddedToken> &added = spec.addedTokens;
  Vocabulary indices;
  for (int64_t index = 0; index < std::ssize(added); ++index)
    indices.add(added[index].text, index);
  // Returns the token with that text, which is `token` only if it is new.
  auto add = [&](const AddedToken &token) -> AddedToken & {
    if (int32_t index = indices.find(token.text); index != kNoId)
      return added[index];
    indices.add(token.text, std::ssize(added));
    return added.emplace_back(token);
  };

  for (const AddedToken &token :
       atPlace(kTokenizerConfigFile, [&] { return readAddedTokens(config); }))
    add(token);
  JsonObject ids = parseOptionalFile(files, kAddedTokensFile);
  atPlace(kAddedTokensFile, [&] {
    ids.forEachInteger([&](std::string_view text, int64_t id) {
      add({.text = std::string(text), .id = checkId(id), .isNormalized = true});
    });
  });

  auto makeSpecial = [&](const std::string &text) -> std::optional<int32_t> {
    int32_t id = vocabulary.find(text);
    if (text.empty() || (id == kNoId && indices.find(text) == kNoId))
      return std::nullopt;
    AddedToken &token = add({.text = text, .id = id});
    token.isSpecial = true;
    return token.id;
  };
  std::optional<int32_t> cls = makeSpecial(names.cls);
  std::optional<int32_t> sep = makeSpecial(names.sep);
  std::optional<int32_t> bos = makeSpecial(names.bos);
  std::optional<int32_t> eos = makeSpecial(names.eos);
  spec.roles = {.mask = makeSpecial(names.mask),
                .unknown = makeSpecial(names.unk),
                .begin = bos ? bos : cls,
                .end = eos ? eos : sep,
                .pad = makeSpecial(names.pad)};
}

void TokenizerConfig::setTemplates(TokenizerSpec &spec, bool wantsBegin,
                                   bool wantsEnd) const {
  Template &single = spec.single;
  Template &pair = spec.pair;
  if (spec.roles.begin && (wantsBegin || getFlag("add_bos_token") == true))
    single.before = pair.before = {{*spec.roles.begin}};
  if (spec.roles.end && (wantsEnd || getFlag("add_eos_token") == true))
    single.after = pair.after = pair.between = {{*spec.roles.end}};
  pair.between.insert(pair.between.end(), pair.before.begin(),
                      pair.before.end());
  pair.secondType = 0;
}

RoleNames getBertNames() {
  return {.unk = "[UNK]",
          .pad = "[PAD]",
          .cls = "[CLS]",
          .sep = "[SEP]",
          .mask = "[MASK]"};
}

RoleNames getRobertaNames() {
  return {.bos = "<s>",
          .eos = "</s>",
          .unk = "<unk>",
          .pad = "<pad>",
          .mask = "<mask>"};
}

RoleNames getGpt2Names() {
  return {.bos = "<|endoftext|>", .eos = "<|endoftext|>"};
}

} // namespace cogway::runtime
