#include "runtime/Support/Text.h"
#include "runtime/Tokenizer/SentencePiece.h"
#include "runtime/Tokenizer/TokenRoles.h"

namespace cogway::runtime {
namespace {

using SharedModel = std::shared_ptr<const SentencePiece>;

/// The model of one side, and the ids of its pieces.
struct Language {
  Language(const SharedModel &model, const SharedVocabulary &ids,
           int32_t unknownId)
      : model(model), ids(ids), unknownId(unknownId) {
    appendPieces = [=](std::string_view text, std::vector<int32_t> &result) {
      model->encode(text, [&](int32_t id, std::string_view piece) {
        // Marian's vocabulary may have a piece that this side's model lacks.
        if (ids != model->getVocabulary())
          id = ids->find(piece);
        result.push_back(id == kNoId ? unknownId : id);
      });
    };
    if (model->keepsWordsApart()) {
      appendPieces = remember(appendPieces);
      splitter.splitAtSpaceMarks();
    }
  }

  void append(Segment segment, std::vector<int32_t> &result) const {
    splitter.forEachWord({model->normalize(segment)}, [&](Segment word) {
      appendPieces(word.text, result);
    });
  }

  SharedModel model;
  SharedVocabulary ids;
  int32_t unknownId;
  Splitter splitter;
  WordModel appendPieces;
};

SharedModel readModel(const FileSet &files, std::string_view name) {
  return readFile(files, name, [](std::string_view bytes) {
    return std::make_shared<SentencePiece>(PieceModel::parse(bytes));
  });
}

Language makeMarianLanguage(const SharedModel &model, const FileSet &files,
                            std::string_view idsFile, const RoleNames &names) {
  SharedVocabulary ids = readIdsFile(files, idsFile);
  if (ids->find(names.unk) == kNoId)
    fail("{} has no {} token", idsFile, names.unk);
  return {model, ids, ids->find(names.unk)};
}

/// transformers makes one unknown token of any other text between the marks.
Segment appendLanguageCode(Segment segment, const Language &language,
                           std::vector<int32_t> &ids) {
  std::string_view rest = segment.text;
  std::string_view code = takeLanguageCode(rest);
  if (segment.continues() || code.empty() || language.ids->find(code) == kNoId)
    return segment;
  ids.push_back(language.ids->find(code));
  return segment.narrow(rest);
}

/// Returns the target's model.
SharedModel readMarian(const FileSet &files, const TokenizerConfig &config,
                       TokenizerSpec &spec) {
  RoleNames names =
      config.getNames({.eos = "</s>", .unk = "<unk>", .pad = "<pad>"});
  Language source = makeMarianLanguage(readModel(files, kSourceModelFile),
                                       files, kIdsFile, names);
  Language target = source;
  if (!files.contains(kTargetModelFile) ||
      files.at(kTargetModelFile) != files.at(kSourceModelFile))
    target = {readModel(files, kTargetModelFile), source.ids, source.unknownId};
  if (config.getFlag("separate_vocabs") == true)
    target = makeMarianLanguage(target.model, files, kTargetIdsFile, names);

  config.addTokens(spec, *source.ids, names);
  spec.vocabulary = target.ids;
  spec.appendWord = [=](Segment segment, Side side, std::vector<int32_t> &ids) {
    const Language &language = side == Side::Source ? source : target;
    language.append(appendLanguageCode(segment, language, ids), ids);
  };
  return target.model;
}

SharedModel readAlone(const FileSet &files, const TokenizerConfig &config,
                      TokenizerSpec &spec) {
  SharedModel model =
      readModel(files, files.contains(kPieceModelFile) ? kPieceModelFile
                                                       : kTokenizerModelFile);
  spec.vocabulary = model->getVocabulary();
  config.addTokens(spec, *spec.vocabulary, config.getNames({}));
  spec.roles.unknown = model->getUnknownId();
  spec.appendWord =
      [language = Language(model, spec.vocabulary, model->getUnknownId())](
          Segment segment, Side, std::vector<int32_t> &ids) {
        language.append(segment, ids);
      };
  return model;
}

} // namespace

TokenizerSpec readSentencePiece(const FileSet &files, Task task) {
  TokenizerConfig config(files);
  TokenizerSpec spec;
  SharedModel model = files.contains(kSourceModelFile)
                          ? readMarian(files, config, spec)
                          : readAlone(files, config, spec);
  bool translates = task == Task::Translate;
  bool isFramed = task != Task::CausalLM;
  config.setTemplates(spec, isFramed && !translates, isFramed);
  spec.decoder.add([=](Decoder::Tokens &pieces) {
    std::string text;
    for (const std::string &piece : pieces)
      model->spell(piece, text);
    pieces = {translates ? std::string(trim(text)) : text};
  });
  return spec;
}

} // namespace cogway::runtime
