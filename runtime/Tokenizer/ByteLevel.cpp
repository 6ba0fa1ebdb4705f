#include "runtime/Support/Lines.h"
#include "runtime/Support/Text.h"
#include "runtime/Tokenizer/Merger.h"
#include "runtime/Tokenizer/Subwords.h"
#include "runtime/Tokenizer/TokenizerJson.h"
#include "runtime/Tokenizer/Unicode.h"
#include "runtime/Tokenizer/WordPattern.h"

#include <algorithm>
#include <array>

namespace cogway::runtime {
namespace {

constexpr size_t kByteCount = UINT8_MAX + 1;
constexpr int32_t kNoId = -1;

/// The files spell each byte as a visible character: itself if it is one in
/// Latin-1, and otherwise the next from U+0100 on.
constexpr std::array<Character, kByteCount> kSpellings = [] {
  std::array<Character, kByteCount> spellings{};
  Character spare = kByteCount;
  for (Character byte = 0; byte <= UINT8_MAX; ++byte) {
    bool isVisible =
        (byte > ' ' && byte <= '~') || (byte > 0xa0 && byte != 0xad);
    spellings[byte] = isVisible ? byte : spare++;
  }
  return spellings;
}();

/// A token with any other character stands for itself.
std::string getBytes(const std::string &token) {
  std::string bytes;
  for (std::string_view rest = token; !rest.empty();) {
    const auto *spelling = std::ranges::find(kSpellings, takeCharacter(rest));
    if (spelling == kSpellings.end())
      return token;
    bytes += static_cast<char>(spelling - kSpellings.begin());
  }
  return bytes;
}

struct ByteLevelSpec {
  TokenIds ids;
  std::unordered_map<uint64_t, Merger::Merge> merges;
  float nextRank = 0;
  /// For a byte that has no token. Without it, the byte is dropped.
  int32_t unknownId = kNoId;
  bool addsSpace = false;

  int32_t getId(const std::string &token) const {
    auto entry = ids.find(token);
    if (entry == ids.end())
      fail("the token '{}' is not in the vocabulary", token);
    return entry->second;
  }

  /// Takes a pair, or one string with a space in it.
  void addMerge(std::span<const std::string_view> given) {
    std::vector<std::string_view> pair(given.begin(), given.end());
    if (pair.size() == 1)
      pair = split(pair.front(), ' ');
    if (pair.size() != 2)
      fail("merge {} is not a pair of tokens", nextRank + 1);
    std::string left(pair[0]);
    std::string right(pair[1]);
    merges[packPair(getId(left), getId(right))] = {nextRank++,
                                                   getId(left + right)};
  }
};

class ByteLevel final : public Subwords {
public:
  explicit ByteLevel(ByteLevelSpec spec)
      : merges(std::move(spec.merges)), addsSpace(spec.addsSpace),
        merger(std::bind_front(&ByteLevel::splitBytes, this),
               std::bind_front(&ByteLevel::findMerge, this)) {
    for (const auto &[token, id] : spec.ids) {
      tokens.resize(std::max<size_t>(tokens.size(), id + 1));
      tokens[id] = getBytes(token);
    }
    for (size_t byte = 0; byte < kByteCount; ++byte) {
      std::string token;
      appendCharacter(token, kSpellings[byte]);
      byteIds[byte] =
          spec.ids.contains(token) ? spec.getId(token) : spec.unknownId;
    }
  }

  void append(std::string_view text, Side, bool continues,
              std::vector<int32_t> &ids) override {
    std::string spaced;
    if (addsSpace && !continues && !text.starts_with(' '))
      text = spaced.assign(" ").append(text);
    pattern.forEachWord(text, [&](std::string_view word) {
      for (Symbol symbol : merger.apply(word))
        ids.push_back(symbol.id);
    });
  }

  void spell(int32_t id, std::string &text) const override {
    text += tokens[id];
  }
  int64_t size() const override { return std::ssize(tokens); }

private:
  void splitBytes(std::string_view word, std::vector<Symbol> &symbols) const {
    for (uint8_t byte : word)
      if (byteIds[byte] != kNoId)
        symbols.push_back({byteIds[byte], 1});
  }

  std::optional<Merger::Merge> findMerge(int32_t left, int32_t right,
                                         std::string_view) const {
    auto entry = merges.find(packPair(left, right));
    return entry == merges.end() ? std::nullopt : std::optional(entry->second);
  }

  std::unordered_map<uint64_t, Merger::Merge> merges;
  bool addsSpace;
  std::array<int32_t, kByteCount> byteIds{};
  /// The bytes of each id.
  std::vector<std::string> tokens;
  WordPattern pattern;
  Merger merger;
};

void readMerges(std::string_view text, ByteLevelSpec &spec) {
  text = skipByteOrderMark(text);
  // Any later line that starts with '#' is a merge.
  if (text.starts_with("#version"))
    takeLine(text);
  while (!text.empty())
    if (std::string_view line = trim(takeLine(text)); !line.empty())
      spec.addMerge({&line, 1});
}

void readModel(const JsonObject &model, ByteLevelSpec &spec) {
  auto refuseIf = [](bool isSet, std::string_view name) {
    if (isSet)
      fail("its model sets \"{}\", which is not supported", name);
  };
  refuseIf(model.has("dropout") && model.getNumber("dropout") != 0, "dropout");
  for (const char *name : {"continuing_subword_prefix", "end_of_word_suffix"})
    refuseIf(model.has(name) && !model.getString(name).empty(), name);
  for (const char *name : {"byte_fallback", "ignore_merges"})
    refuseIf(model.getBool(name, false), name);

  spec.ids = readIds(model.getObject("vocab"));
  model.forEachStrings("merges",
                       std::bind_front(&ByteLevelSpec::addMerge, &spec));
  if (std::string unknown = readTokenName(model, "unk_token", "");
      spec.ids.contains(unknown)) {
    refuseIf(model.getBool("fuse_unk", false), "fuse_unk");
    spec.unknownId = spec.getId(unknown);
  }
}

void readFrame(const JsonObject &processor, const ByteLevelSpec &spec,
               Frame &frame) {
  std::string type = processor.getString("type");
  if (type == "Sequence") {
    for (const JsonObject &step : processor.getObjects("processors"))
      readFrame(step, spec, frame);
  } else if (type == "RobertaProcessing" || type == "BertProcessing") {
    frame = {{spec.getId(processor.getStringAt("cls", 0))},
             {spec.getId(processor.getStringAt("sep", 0))}};
  } else if (type == "TemplateProcessing") {
    std::vector<int32_t> *part = &frame.prefix;
    for (const JsonObject &piece : processor.getObjects("single")) {
      if (piece.has("Sequence"))
        part = &frame.suffix;
      else
        part->push_back(
            spec.getId(piece.getObject("SpecialToken").getString("id")));
    }
  } else if (type != "ByteLevel") {
    fail("its post_processor is {}, which is not supported", type);
  }
}

void readJson(const JsonObject &root, ByteLevelSpec &spec, SubwordSpec &whole) {
  JsonObject model = getComponent(root, "model", "BPE");
  if (root.has("normalizer")) {
    JsonObject normalizer = root.getObject("normalizer");
    if (normalizer.getString("type") != "Sequence" ||
        !normalizer.getObjects("normalizers").empty())
      fail("its normalizer is {}, but byte-level BPE is supported only with "
           "none",
           normalizer.getString("type"));
  }
  JsonObject splitter = getComponent(root, "pre_tokenizer", "ByteLevel");
  if (!splitter.getBool("use_regex", true))
    fail("turning \"use_regex\" off is not supported");
  spec.addsSpace = splitter.getBool("add_prefix_space", true);
  if (root.has("decoder"))
    getComponent(root, "decoder", "ByteLevel");

  readModel(model, spec);
  whole.addedTokens = readAddedTokens(root);
  for (const AddedToken &token : whole.addedTokens)
    spec.ids.emplace(token.text, token.id);
  if (root.has("post_processor"))
    readFrame(root.getObject("post_processor"), spec, whole.frame);
}

/// With the defaults of BART's tokenizer, or of GPT-2's.
TokenRoles readRoles(const FileSet &files, const TokenIds &ids,
                     const std::vector<AddedToken> &known, Task task) {
  if (task == Task::Translate)
    return {files,
            ids,
            known,
            {{"bos_token", "<s>"},
             {"eos_token", "</s>"},
             {"unk_token", "<unk>"},
             {"pad_token", "<pad>"},
             {"mask_token", "<mask>"}}};
  return {files,
          ids,
          known,
          {{"bos_token", "<|endoftext|>"}, {"eos_token", "<|endoftext|>"}}};
}

} // namespace

SubwordSpec readByteLevel(const FileSet &files, Task task) {
  ByteLevelSpec spec;
  SubwordSpec whole;
  bool hasJson = files.contains(kTokenizerFile);
  if (hasJson) {
    readFile(files, kTokenizerFile, [&](std::string_view text) {
      readJson(JsonObject::parse(text), spec, whole);
    });
  } else {
    spec.ids = readIdsFile(files, kIdsFile);
    readFile(files, kMergesFile,
             [&](std::string_view text) { readMerges(text, spec); });
  }

  TokenRoles roles = readRoles(files, spec.ids, whole.addedTokens, task);
  whole.addedTokens = roles.getAddedTokens();
  spec.addsSpace = roles.getFlag("add_prefix_space", spec.addsSpace);
  if (task == Task::Translate ? whole.frame.size() == 0 : !hasJson)
    whole.frame =
        roles.makeFrame(task == Task::Translate, task == Task::Translate);
  whole.subwords = std::make_unique<ByteLevel>(std::move(spec));
  return whole;
}

} // namespace cogway::runtime
