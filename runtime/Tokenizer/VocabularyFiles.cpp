// The files that came before `tokenizer.json`. Their steps are implied, and are
// written here as that file would have them.

#include "runtime/Support/Lines.h"
#include "runtime/Support/Text.h"
#include "runtime/Tokenizer/TokenRoles.h"
#include "runtime/Tokenizer/Unicode.h"

namespace cogway::runtime {
namespace {

constexpr std::string_view kBertSteps = R"({
  "pre_tokenizer": {"type": "BertPreTokenizer"},
  "decoder": {"type": "WordPiece", "prefix": "##"}})";

constexpr std::string_view kGpt2Steps = R"({
  "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false}})";

constexpr std::string_view kQwen2Steps =
    R"({"normalizer": {"type": "NFC"},
  "pre_tokenizer": {"type": "Sequence", "pretokenizers": [
    {"type": "Split", "pattern": {"Regex": ")"
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N})"
    R"(| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"}},
    {"type": "ByteLevel", "add_prefix_space": false, "use_regex": false}]}})";

void setSteps(std::string_view json, const TokenizerConfig &config,
              TokenizerSpec &spec) {
  JsonObject root = JsonObject::parse(json);
  spec.normalizer = Normalizer(root);
  spec.splitter = Splitter(root, config.getFlag("add_prefix_space"));
  spec.decoder = Decoder(root, spec.splitter.isByteLevel());
}

SharedVocabulary readLines(std::string_view text) {
  checkUtf8(text);
  text = skipByteOrderMark(text);
  auto vocabulary = std::make_shared<Vocabulary>();
  for (int32_t id = 0; !text.empty(); ++id) {
    std::string_view line = takeLine(text);
    vocabulary->add(line.substr(0, line.find_last_not_of(" \t\r") + 1), id);
  }
  return vocabulary;
}

Normalizer makeBertNormalizer(const TokenizerConfig &config) {
  if (config.getFlag("do_basic_tokenize") == false)
    fail("{}: turning \"do_basic_tokenize\" off is not supported",
         kTokenizerConfigFile);
  bool lowersCase = config.getFlag("do_lower_case").value_or(true);
  JsonWriter step;
  step.addString("type", "BertNormalizer")
      .addBool("lowercase", lowersCase)
      .addBool("strip_accents",
               config.getFlag("strip_accents").value_or(lowersCase))
      .addBool("handle_chinese_chars",
               config.getFlag("tokenize_chinese_chars").value_or(true));
  return Normalizer(
      JsonObject::parse(JsonWriter().addObject("normalizer", step).getText()));
}

BytePairOptions readMerges(std::string_view text,
                           const Vocabulary &vocabulary) {
  text = skipByteOrderMark(text);
  // Any later line that starts with '#' is a merge.
  if (text.starts_with("#version"))
    takeLine(text);
  BytePairOptions options;
  while (!text.empty())
    if (std::string_view line = trim(takeLine(text)); !line.empty())
      options.addMerge(vocabulary, {&line, 1});
  return options;
}

} // namespace

TokenizerSpec readWordPieceFiles(const FileSet &files) {
  TokenizerConfig config(files);
  TokenizerSpec spec;
  setSteps(kBertSteps, config, spec);
  spec.normalizer = makeBertNormalizer(config);
  spec.vocabulary = readFile(files, kWordPieceFile, readLines);

  RoleNames names = config.getNames(getBertNames());
  names.bos = names.eos = "";
  config.addTokens(spec, *spec.vocabulary, names);
  auto require = [](std::optional<int32_t> id, const std::string &name) {
    if (!id)
      fail("the tokenizer's vocabulary has no {} token", name);
    return *id;
  };
  spec.setModel(
      makeWordPiece(spec.vocabulary, {require(spec.roles.unknown, names.unk)}));
  int32_t begin = require(spec.roles.begin, names.cls);
  setBertTemplates(spec, begin, require(spec.roles.end, names.sep));
  return spec;
}

TokenizerSpec readByteLevelFiles(const FileSet &files, Task task) {
  TokenizerConfig config(files);
  TokenizerSpec spec;
  setSteps(config.getClass() == "Qwen2Tokenizer" ? kQwen2Steps : kGpt2Steps,
           config, spec);
  spec.vocabulary = readIdsFile(files, kIdsFile);
  spec.setModel(makeBytePairs(
      spec.vocabulary, readFile(files, kMergesFile, [&](std::string_view text) {
        return readMerges(text, *spec.vocabulary);
      })));

  bool isFramed = task != Task::CausalLM;
  config.addTokens(
      spec, *spec.vocabulary,
      config.getNames(isFramed ? getRobertaNames() : getGpt2Names()));
  if (isFramed && spec.roles.begin && spec.roles.end)
    setRobertaTemplates(spec, *spec.roles.begin, *spec.roles.end);
  else
    config.setTemplates(spec, isFramed, isFramed);
  return spec;
}

} // namespace cogway::runtime
