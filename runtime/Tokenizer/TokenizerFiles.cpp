#include "runtime/Tokenizer/TokenizerFiles.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Json.h"
#include "runtime/Support/Text.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace cogway::runtime {
namespace {

namespace fs = std::filesystem;

constexpr const char *kJson = "tokenizer.json";
constexpr const char *kVocabulary = "vocab.txt";
constexpr const char *kConfig = "tokenizer_config.json";
constexpr std::array<std::string_view, 5> kFileNames{
    kJson, kVocabulary, kConfig, "special_tokens_map.json",
    "added_tokens.json"};

int32_t checkId(int64_t id) {
  if (id < 0 || id >= INT32_MAX)
    fail("the token id {} is out of range", id);
  return static_cast<int32_t>(id);
}

AddedToken readAddedToken(const JsonObject &token, int64_t id) {
  std::string text = token.getString("content");
  if (token.getBool("single_word", false))
    fail("the added token '{}' sets \"single_word\", which is not supported",
         text);
  // "lstrip" and "rstrip" take only white space, which is dropped anyway.
  bool isSpecial = token.getBool("special", false);
  return {text, checkId(id), token.getBool("normalized", !isSpecial),
          isSpecial};
}

/// A special token is written as its text, or as an added token.
std::string readTokenName(const JsonObject &config, std::string_view key,
                          const std::string &fallback) {
  if (!config.has(key))
    return fallback;
  return config.isString(key) ? config.getString(key)
                              : config.getObject(key).getString("content");
}

//===----------------------------------------------------------------------===//
// vocab.txt
//===----------------------------------------------------------------------===//

void readVocabulary(std::string_view text, WordPieceSpec &spec) {
  for (int32_t id = 0; !text.empty(); ++id) {
    std::string_view line = takeLine(text);
    spec.vocabulary[std::string(
        line.substr(0, line.find_last_not_of(" \t\r") + 1))] = id;
  }
}

void readConfig(const JsonObject &config, WordPieceSpec &spec) {
  if (!config.getBool("do_basic_tokenize", true))
    fail("turning \"do_basic_tokenize\" off is not supported");
  Normalizer &normalizer = spec.normalizer;
  normalizer.lowersCase = config.getBool("do_lower_case", true);
  normalizer.stripsAccents =
      config.getBool("strip_accents", normalizer.lowersCase);
  normalizer.splitsIdeographs = config.getBool("tokenize_chinese_chars", true);
  spec.unknownToken = readTokenName(config, "unk_token", spec.unknownToken);
  spec.startToken = readTokenName(config, "cls_token", spec.startToken);
  spec.separatorToken = readTokenName(config, "sep_token", spec.separatorToken);

  if (config.has("added_tokens_decoder")) {
    JsonObject tokens = config.getObject("added_tokens_decoder");
    for (const std::string &name : tokens.getNames()) {
      int64_t id = -1;
      std::from_chars(name.data(), name.data() + name.size(), id);
      spec.addedTokens.push_back(readAddedToken(tokens.getObject(name), id));
    }
  }
  for (const std::string &name :
       {spec.unknownToken, spec.startToken, spec.separatorToken, spec.maskToken,
        readTokenName(config, "pad_token", "[PAD]")})
    if (auto entry = spec.vocabulary.find(name); entry != spec.vocabulary.end())
      spec.addedTokens.push_back({name, entry->second, false, true});
}

//===----------------------------------------------------------------------===//
// tokenizer.json
//===----------------------------------------------------------------------===//

JsonObject getComponent(const JsonObject &root, std::string_view name,
                        std::string_view type) {
  if (!root.has(name))
    fail("it has no {}, but BERT's tokenizer has {}", name, type);
  JsonObject component = root.getObject(name);
  // Old files do not name the type of their model.
  if (component.has("type") && component.getString("type") != type)
    fail("its {} is {}, but only {} is supported", name,
         component.getString("type"), type);
  return component;
}

/// Each piece of a template as transformers spells it, such as "[SEP]:1".
std::vector<std::string> spellTemplate(const std::vector<JsonObject> &pieces) {
  std::vector<std::string> spelling;
  for (const JsonObject &piece : pieces) {
    bool isText = piece.has("Sequence");
    JsonObject fields = piece.getObject(isText ? "Sequence" : "SpecialToken");
    spelling.push_back(fmt::format("{}{}:{}", isText ? "$" : "",
                                   fields.getString("id"),
                                   fields.getInteger("type_id")));
  }
  return spelling;
}

void readTemplate(const JsonObject &root, WordPieceSpec &spec) {
  constexpr const char *kName = "post_processor";
  if (!root.has(kName))
    return;
  if (JsonObject bert = root.getObject(kName);
      bert.getString("type") == "BertProcessing") {
    spec.startToken = bert.getStringAt("cls", 0);
    spec.separatorToken = bert.getStringAt("sep", 0);
    return;
  }

  JsonObject processor = getComponent(root, kName, "TemplateProcessing");
  std::vector<JsonObject> single = processor.getObjects("single");
  if (single.size() == 3 && single[0].has("SpecialToken") &&
      single[2].has("SpecialToken")) {
    spec.startToken = single[0].getObject("SpecialToken").getString("id");
    spec.separatorToken = single[2].getObject("SpecialToken").getString("id");
  }
  std::vector<std::string> pair{spec.startToken + ":0", "$A:0",
                                spec.separatorToken + ":0", "$B:1",
                                spec.separatorToken + ":1"};
  if (spellTemplate(single) != std::vector(pair.begin(), pair.begin() + 3) ||
      spellTemplate(processor.getObjects("pair")) != pair)
    fail("its {} has a template other than [CLS] $A [SEP] $B:1 [SEP]:1, which "
         "is not supported",
         kName);
}

void readJson(const JsonObject &root, WordPieceSpec &spec) {
  JsonObject model = getComponent(root, "model", "WordPiece");
  spec.unknownToken = model.getString("unk_token");
  spec.continuationPrefix = model.getString("continuing_subword_prefix");
  spec.longestWord = model.getInteger("max_input_chars_per_word");
  JsonObject vocabulary = model.getObject("vocab");
  for (const std::string &piece : vocabulary.getNames())
    spec.vocabulary[piece] = checkId(vocabulary.getInteger(piece));

  JsonObject normalizer = getComponent(root, "normalizer", "BertNormalizer");
  bool lowersCase = normalizer.getBool("lowercase", true);
  spec.normalizer = {
      .cleansText = normalizer.getBool("clean_text", true),
      .splitsIdeographs = normalizer.getBool("handle_chinese_chars", true),
      .stripsAccents = normalizer.getBool("strip_accents", lowersCase),
      .lowersCase = lowersCase};
  getComponent(root, "pre_tokenizer", "BertPreTokenizer");
  readTemplate(root, spec);
  for (const JsonObject &token : root.getObjects("added_tokens"))
    spec.addedTokens.push_back(readAddedToken(token, token.getInteger("id")));
}

} // namespace

bool isTokenizerFile(std::string_view name) {
  return std::ranges::count(kFileNames, name) != 0;
}

bool hasVocabulary(const FileSet &files) {
  return files.contains(kJson) || files.contains(kVocabulary);
}

FileSet readTokenizerFiles(const fs::path &path) {
  FileSet files;
  auto addIfPresent = [&](const fs::path &file) {
    if (fs::exists(file))
      files[file.filename()] = MappedFile(file).getContents();
  };
  if (fs::is_directory(path)) {
    for (std::string_view name : kFileNames)
      addIfPresent(path / name);
    return files;
  }
  files[path.extension() == ".json" ? kJson : kVocabulary] =
      MappedFile(path).getContents();
  addIfPresent(path.parent_path() / kConfig);
  return files;
}

WordPiece parseTokenizer(const FileSet &files) {
  WordPieceSpec spec;
  auto json = files.find(kJson);
  if (json != files.end())
    atPlace(kJson, [&] { readJson(JsonObject::parse(json->second), spec); });
  else
    readVocabulary(files.at(kVocabulary), spec);

  atPlace(kConfig, [&] {
    JsonObject config =
        JsonObject::parse(files.contains(kConfig) ? files.at(kConfig) : "{}");
    spec.maskToken = readTokenName(config, "mask_token", spec.maskToken);
    if (json == files.end())
      readConfig(config, spec);
  });
  return WordPiece(std::move(spec));
}

} // namespace cogway::runtime
