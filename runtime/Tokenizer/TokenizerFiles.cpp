#include "runtime/Tokenizer/TokenizerFiles.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Json.h"
#include "runtime/Support/Text.h"
#include "runtime/Tokenizer/TokenizerJson.h"

#include <algorithm>
#include <array>

namespace cogway::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 5> kCommonFiles{
    kTokenizerFile, kWordPieceFile, kTokenizerConfigFile, kSpecialTokensFile,
    kAddedTokensFile};
/// These are no part of a WordPiece tokenizer, nor of its data's hash.
constexpr std::array<std::string_view, 7> kSubwordFiles{
    kIdsFile,         kTargetIdsFile,  kMergesFile,        kSourceModelFile,
    kTargetModelFile, kPieceModelFile, kTokenizerModelFile};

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

  spec.addedTokens = readAddedTokens(config);
  for (const std::string &name :
       {spec.unknownToken, spec.startToken, spec.separatorToken, spec.maskToken,
        readTokenName(config, "pad_token", "[PAD]")})
    if (auto entry = spec.vocabulary.find(name); entry != spec.vocabulary.end())
      spec.addedTokens.push_back({name, entry->second, false, true});
}

//===----------------------------------------------------------------------===//
// tokenizer.json
//===----------------------------------------------------------------------===//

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
  spec.vocabulary = readIds(model.getObject("vocab"));

  JsonObject normalizer = getComponent(root, "normalizer", "BertNormalizer");
  bool lowersCase = normalizer.getBool("lowercase", true);
  spec.normalizer = {
      .cleansText = normalizer.getBool("clean_text", true),
      .splitsIdeographs = normalizer.getBool("handle_chinese_chars", true),
      .stripsAccents = normalizer.getBool("strip_accents", lowersCase),
      .lowersCase = lowersCase};
  getComponent(root, "pre_tokenizer", "BertPreTokenizer");
  readTemplate(root, spec);
  spec.addedTokens = readAddedTokens(root);
}

} // namespace

std::vector<std::string_view> listTokenizerFiles() {
  std::vector names(kCommonFiles.begin(), kCommonFiles.end());
  names.insert(names.end(), kSubwordFiles.begin(), kSubwordFiles.end());
  return names;
}

bool isTokenizerFile(std::string_view name, Task task) {
  return std::ranges::count(kCommonFiles, name) != 0 ||
         (!usesWordPiece(task) && std::ranges::count(kSubwordFiles, name) != 0);
}

bool hasVocabulary(const FileSet &files) {
  return std::ranges::any_of(
      std::array{kTokenizerFile, kWordPieceFile, kIdsFile, kSourceModelFile,
                 kPieceModelFile, kTokenizerModelFile},
      [&](const char *name) { return files.contains(name); });
}

FileSet readTokenizerFiles(const fs::path &path, Task task) {
  FileSet files;
  bool isFolder = fs::is_directory(path);
  fs::path folder = isFolder ? path : path.parent_path();
  auto addIfPresent = [&](std::string_view name) {
    if (isTokenizerFile(name, task) && fs::exists(folder / name))
      files[std::string(name)] = MappedFile(folder / name).getContents();
  };
  if (!isFolder) {
    MappedFile file(path);
    std::string name = path.filename();
    bool isPart = !usesWordPiece(task) && path.extension() != ".model" &&
                  std::ranges::count(kSubwordFiles, name) != 0;
    if (!isPart) {
      if (path.extension() == ".json")
        name = kTokenizerFile;
      else if (usesWordPiece(task) || path.extension() == ".txt")
        name = kWordPieceFile;
      else if (name != kTokenizerModelFile)
        name = kPieceModelFile;
      files[name] = file.getContents();
      addIfPresent(kTokenizerConfigFile);
      return files;
    }
  }
  std::ranges::for_each(kCommonFiles, addIfPresent);
  std::ranges::for_each(kSubwordFiles, addIfPresent);
  return files;
}

WordPiece parseTokenizer(const FileSet &files) {
  WordPieceSpec spec;
  bool hasJson = files.contains(kTokenizerFile);
  if (hasJson)
    readFile(files, kTokenizerFile, [&](std::string_view text) {
      readJson(JsonObject::parse(text), spec);
    });
  else
    readVocabulary(files.at(kWordPieceFile), spec);

  JsonObject config = parseOptionalFile(files, kTokenizerConfigFile);
  atPlace(kTokenizerConfigFile, [&] {
    spec.maskToken = readTokenName(config, "mask_token", spec.maskToken);
    if (!hasJson)
      readConfig(config, spec);
  });
  return WordPiece(std::move(spec));
}

} // namespace cogway::runtime
