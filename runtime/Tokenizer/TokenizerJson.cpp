#include "runtime/Tokenizer/Components.h"
#include "runtime/Tokenizer/TokenRoles.h"

#include <algorithm>

namespace cogway::runtime {
namespace {

//===----------------------------------------------------------------------===//
// The model
//===----------------------------------------------------------------------===//

/// Old files do not name it.
std::string findType(const JsonObject &model) {
  if (model.has("type"))
    return model.getString("type");
  if (model.has("merges"))
    return "BPE";
  if (model.has("max_input_chars_per_word"))
    return "WordPiece";
  return model.has("unk_token") ? "WordLevel" : "Unigram";
}

void readWordPiece(const JsonObject &model, TokenizerSpec &spec) {
  spec.vocabulary = readIds(model.getObject("vocab"));
  spec.roles.unknown = spec.vocabulary->getId(model.getString("unk_token"));
  spec.setModel(makeWordPiece(spec.vocabulary,
                              {*spec.roles.unknown,
                               model.getString("continuing_subword_prefix"),
                               model.getInteger("max_input_chars_per_word")}));
}

/// Whether no merge can reach from a word into the space marks after it.
bool keepsMarkedWordsApart(const Vocabulary &vocabulary) {
  if (vocabulary.find(kSpaceMark) == kNoId)
    return false;
  for (int32_t id = 0; id < vocabulary.size(); ++id)
    if (std::string_view token = vocabulary.getToken(id);
        getFirstMarkedWord(token) != token)
      return false;
  return true;
}

void readBytePairs(const JsonObject &model, TokenizerSpec &spec) {
  auto refuseIf = [](bool isSet, std::string_view name) {
    if (isSet)
      fail("its model sets \"{}\", which is not supported", name);
  };
  refuseIf(model.has("dropout") && model.getNumber("dropout") != 0, "dropout");
  for (const char *name : {"continuing_subword_prefix", "end_of_word_suffix"})
    refuseIf(model.has(name) && !model.getString(name).empty(), name);

  spec.vocabulary = readIds(model.getObject("vocab"));
  const Vocabulary &vocabulary = *spec.vocabulary;
  BytePairOptions options;
  options.merges.reserve(vocabulary.size());
  model.forEachStrings("merges", [&](std::span<const std::string_view> merge) {
    options.addMerge(vocabulary, merge);
  });
  if (model.has("unk_token"))
    options.unknownId = vocabulary.find(model.getString("unk_token"));
  if (options.unknownId != kNoId)
    spec.roles.unknown = options.unknownId;
  options.fusesUnknown = model.getBool("fuse_unk", false);
  options.fallsBackToBytes = model.getBool("byte_fallback", false);
  options.ignoresMerges = model.getBool("ignore_merges", false);
  // Llama 2 leaves a text whole, but words are what can be remembered.
  if (!options.ignoresMerges && keepsMarkedWordsApart(vocabulary))
    spec.splitter.splitAtSpaceMarks();
  spec.setModel(makeBytePairs(spec.vocabulary, std::move(options)));
}

void readUnigram(const JsonObject &model, TokenizerSpec &spec) {
  auto vocabulary = std::make_shared<Vocabulary>();
  UnigramOptions options;
  model.forEachScored("vocab", [&](std::string_view token, double score) {
    vocabulary->add(token, std::ssize(options.scores));
    options.scores.push_back(score);
  });
  if (model.has("unk_id")) {
    spec.roles.unknown = options.unknownId =
        checkId(model.getInteger("unk_id"));
    if (options.unknownId >= vocabulary->size())
      fail("its unk_id, {}, is not in the vocabulary", options.unknownId);
  }
  options.fallsBackToBytes = model.getBool("byte_fallback", false);
  spec.vocabulary = vocabulary;
  spec.setModel(makeUnigram(vocabulary, std::move(options)));
}

//===----------------------------------------------------------------------===//
// The post-processor
//===----------------------------------------------------------------------===//

/// `texts` are the names that the template must have, in order: "A" or "AB".
Template readTemplate(const JsonObject &processor, std::string_view name,
                      std::string_view texts) {
  Template result;
  std::string found;
  for (const JsonObject &piece : processor.getObjects(name)) {
    bool isText = piece.has("Sequence");
    JsonObject fields = piece.getObject(isText ? "Sequence" : "SpecialToken");
    int32_t type = checkId(fields.getInteger("type_id"));
    if (isText) {
      (found.empty() ? result.firstType : result.secondType) = type;
      found += fields.getString("id");
      continue;
    }
    auto &markers = found.empty()    ? result.before
                    : found == texts ? result.after
                                     : result.between;
    for (int64_t id : processor.getObject("special_tokens")
                          .getObject(fields.getString("id"))
                          .getIntegers("ids"))
      markers.push_back({checkId(id), type});
  }
  if (found != texts)
    fail("the texts of \"{}\" are '{}', but only '{}' is supported", name,
         found, texts);
  return result;
}

void readProcessor(const JsonObject &root, TokenizerSpec &spec) {
  auto getId = [&](const JsonObject &step, std::string_view role) {
    std::string text = step.getStringAt(role, 0);
    auto added = std::ranges::find(spec.addedTokens, text, &AddedToken::text);
    return added == spec.addedTokens.end() ? spec.vocabulary->getId(text)
                                           : added->id;
  };
  auto read = [&](const std::string &type, const JsonObject &step) {
    // This one changes only offsets.
    if (type == "ByteLevel")
      return true;
    if (spec.pair.size() > 0)
      fail("a second step that adds special tokens is not supported");
    if (type == "BertProcessing") {
      setBertTemplates(spec, getId(step, "cls"), getId(step, "sep"));
    } else if (type == "RobertaProcessing") {
      setRobertaTemplates(spec, getId(step, "cls"), getId(step, "sep"));
    } else if (type == "TemplateProcessing") {
      spec.single = readTemplate(step, "single", "A");
      spec.pair = readTemplate(step, "pair", "AB");
    } else {
      return false;
    }
    return true;
  };
  forEachStep(root, "post_processor", "processors", read);
}

//===----------------------------------------------------------------------===//
// The whole
//===----------------------------------------------------------------------===//

/// For tokenizers that came from SentencePiece, transformers sets the file's
/// steps aside and takes those of the class. A saved model is used with these.
void followClass(const JsonObject &root, std::string_view modelType,
                 const TokenizerConfig &config, TokenizerSpec &spec) {
  std::string name = config.getClass();
  bool addsSpace = config.getFlag("add_prefix_space").value_or(true);
  auto makeMetaspace = [](std::string_view scheme, bool splits) {
    return JsonWriter()
        .addString("type", "Metaspace")
        .addString("replacement", kSpaceMark)
        .addString("prepend_scheme", scheme)
        .addBool("split", splits)
        .getText();
  };
  auto setSplitter = [&](const std::string &steps) {
    spec.splitter = Splitter(JsonObject::parse(fmt::format(
        R"({{"pre_tokenizer": {{"type": "Sequence", "pretokenizers": [{}]}}}})",
        steps)));
  };
  if (modelType == "Unigram" &&
      (name == "T5Tokenizer" || name == "XLMRobertaTokenizer")) {
    spec.normalizer = Normalizer(root, /*keepsOnlyRules=*/true);
    addsSpace |= name == "T5Tokenizer";
    setSplitter(R"({"type": "WhitespaceSplit"}, )" +
                makeMetaspace(addsSpace ? "always" : "never", true));
  } else if (modelType == "BPE" && name == "LlamaTokenizer" &&
             !spec.splitter.isByteLevel()) {
    spec.normalizer = {};
    const char *scheme = config.getFlag("legacy") == true ? "always" : "first";
    setSplitter(makeMetaspace(addsSpace ? scheme : "never", false));
  }
}

/// For the roles that no config names: the usual names among the special
/// tokens. Any other token with such a name is plain text.
RoleNames guessNames(const TokenizerSpec &spec) {
  RoleNames names;
  for (const RoleNames &usual :
       {getGpt2Names(), getRobertaNames(), getBertNames()})
    for (auto role :
         {&RoleNames::bos, &RoleNames::eos, &RoleNames::unk, &RoleNames::pad,
          &RoleNames::cls, &RoleNames::sep, &RoleNames::mask})
      if (std::ranges::any_of(spec.addedTokens, [&](const AddedToken &token) {
            return token.isSpecial && token.text == usual.*role;
          }))
        names.*role = usual.*role;
  return names;
}

/// Returns the type of the model.
std::string readSteps(const JsonObject &root, const TokenizerConfig &config,
                      TokenizerSpec &spec) {
  JsonObject model = root.getObject("model");
  std::string type = findType(model);
  spec.addedTokens = readAddedTokens(root);
  spec.normalizer = Normalizer(root);
  spec.splitter = Splitter(root, config.getFlag("add_prefix_space"));
  spec.decoder = Decoder(root, spec.splitter.isByteLevel());
  followClass(root, type, config, spec);
  if (type == "WordPiece")
    readWordPiece(model, spec);
  else if (type == "BPE")
    readBytePairs(model, spec);
  else if (type == "Unigram")
    readUnigram(model, spec);
  else
    fail("its model is {}, which is not supported", type);
  readProcessor(root, spec);
  return type;
}

} // namespace

void setBertTemplates(TokenizerSpec &spec, int32_t begin, int32_t end) {
  spec.single = {.before = {{begin}}, .after = {{end}}};
  spec.pair = {.before = {{begin}},
               .between = {{end}},
               .after = {{end, 1}},
               .secondType = 1};
}

void setRobertaTemplates(TokenizerSpec &spec, int32_t begin, int32_t end) {
  spec.single = {.before = {{begin}}, .after = {{end}}};
  spec.pair = {
      .before = {{begin}}, .between = {{end}, {end}}, .after = {{end}}};
}

TokenizerSpec readTokenizerJson(const FileSet &files, Task task) {
  TokenizerConfig config(files);
  TokenizerSpec spec;
  std::string type =
      readFile(files, kTokenizerFile, [&](std::string_view text) {
        return readSteps(JsonObject::parse(text), config, spec);
      });

  std::optional<int32_t> unknown = spec.roles.unknown;
  config.addTokens(
      spec, *spec.vocabulary,
      config.getNames(type == "WordPiece" ? getBertNames() : guessNames(spec)));
  // A file may leave out the frame that a translation needs. BART's has both.
  if (task == Task::Translate && spec.single.size() == 0)
    config.setTemplates(spec, spec.splitter.isByteLevel(), /*wantsEnd=*/true);
  RoleIds &roles = spec.roles;
  if (!roles.unknown)
    roles.unknown = unknown;
  if (!roles.begin && !spec.single.before.empty())
    roles.begin = spec.single.before.front().id;
  if (!roles.end && !spec.single.after.empty())
    roles.end = spec.single.after.back().id;
  return spec;
}

} // namespace cogway::runtime
