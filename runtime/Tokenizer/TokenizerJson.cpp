#include "runtime/Tokenizer/TokenizerJson.h"

#include <algorithm>
#include <charconv>

namespace cogway::runtime {

/// Tables are indexed by id, so this bounds their size.
static constexpr int64_t kMostIds = 1 << 24;

static int32_t checkId(int64_t id) {
  if (id < 0 || id >= kMostIds)
    fail("the token id {} is out of range", id);
  return static_cast<int32_t>(id);
}

JsonObject parseOptionalFile(const FileSet &files, std::string_view name) {
  return files.contains(name) ? readFile(files, name, JsonObject::parse)
                              : JsonObject::parse("{}");
}

TokenIds readIds(const JsonObject &ids) {
  TokenIds table;
  for (const std::string &token : ids.getNames())
    table[token] = checkId(ids.getInteger(token));
  return table;
}

TokenIds readIdsFile(const FileSet &files, std::string_view name) {
  return readFile(files, name, [](std::string_view text) {
    return readIds(JsonObject::parse(text));
  });
}

std::string readTokenName(const JsonObject &config, std::string_view key,
                          const std::string &fallback) {
  if (!config.has(key))
    return fallback;
  return config.isString(key) ? config.getString(key)
                              : config.getObject(key).getString("content");
}

static AddedToken readAddedToken(const JsonObject &token, int64_t id) {
  std::string text = token.getString("content");
  if (token.getBool("single_word", false))
    fail("the added token '{}' sets \"single_word\", which is not supported",
         text);
  bool isSpecial = token.getBool("special", false);
  return {.text = text,
          .id = checkId(id),
          .isNormalized = token.getBool("normalized", !isSpecial),
          .isSpecial = isSpecial,
          .stripsLeft = token.getBool("lstrip", false),
          .stripsRight = token.getBool("rstrip", false)};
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

JsonObject getComponent(const JsonObject &root, std::string_view name,
                        std::string_view type) {
  if (!root.has(name))
    fail("it has no {}, but needs {}", name, type);
  JsonObject component = root.getObject(name);
  // Old files do not name the type of their model.
  if (component.has("type") && component.getString("type") != type)
    fail("its {} is {}, but only {} is supported", name,
         component.getString("type"), type);
  return component;
}

TokenRoles::TokenRoles(const FileSet &files, const TokenIds &ids,
                       std::vector<AddedToken> known, Defaults defaults)
    : config(parseOptionalFile(files, kTokenizerConfigFile)),
      added(std::move(known)) {
  auto add = [&](const AddedToken &token) {
    if (std::ranges::count(added, token.text, &AddedToken::text) == 0)
      added.push_back(token);
  };
  std::ranges::for_each(
      atPlace(kTokenizerConfigFile, [&] { return readAddedTokens(config); }),
      add);
  if (files.contains(kAddedTokensFile))
    for (const auto &[text, id] : readIdsFile(files, kAddedTokensFile))
      add({text, id, /*isNormalized=*/true, /*isSpecial=*/false});

  JsonObject map = parseOptionalFile(files, kSpecialTokensFile);
  for (const char *role : {"bos_token", "eos_token", "unk_token", "pad_token",
                           "cls_token", "sep_token", "mask_token"}) {
    std::string text;
    for (auto [key, fallback] : defaults)
      if (key == role)
        text = fallback;
    text = readTokenName(config, role, readTokenName(map, role, text));
    if (auto entry = ids.find(text); entry != ids.end())
      add({text, entry->second, /*isNormalized=*/false, /*isSpecial=*/true});
    if (auto token = std::ranges::find(added, text, &AddedToken::text);
        token != added.end()) {
      token->isSpecial = true;
      idOfRole[role] = token->id;
    }
  }
}

std::optional<int32_t> TokenRoles::find(const std::string &role) const {
  auto entry = idOfRole.find(role);
  return entry == idOfRole.end() ? std::nullopt : std::optional(entry->second);
}

Frame TokenRoles::makeFrame(bool wantsBegin, bool wantsEnd) const {
  Frame frame;
  if (std::optional<int32_t> id = find("bos_token");
      id && (wantsBegin || getFlag("add_bos_token", false)))
    frame.prefix = {*id};
  if (std::optional<int32_t> id = find("eos_token");
      id && (wantsEnd || getFlag("add_eos_token", false)))
    frame.suffix = {*id};
  return frame;
}

bool TokenRoles::getFlag(std::string_view name, bool fallback) const {
  return atPlace(kTokenizerConfigFile,
                 [&] { return config.getBool(name, fallback); });
}

} // namespace cogway::runtime
