#include "runtime/Tokenizer/SentencePiece.h"
#include "runtime/Tokenizer/Subwords.h"
#include "runtime/Tokenizer/TokenizerJson.h"

#include <algorithm>

namespace cogway::runtime {
namespace {

/// The model of one side, and the ids of its pieces.
struct Language {
  std::shared_ptr<SentencePiece> model;
  std::shared_ptr<const TokenIds> ids;
  int32_t unknownId = 0;

  int32_t findId(std::string_view piece) const {
    auto entry = ids->find(std::string(piece));
    return entry == ids->end() ? unknownId : entry->second;
  }
};

class PieceVocabulary final : public Subwords {
public:
  PieceVocabulary(Language source, Language target, bool isMarian)
      : source(std::move(source)), target(std::move(target)),
        isMarian(isMarian) {
    for (const auto &[piece, id] : *this->target.ids) {
      pieces.resize(std::max<size_t>(pieces.size(), id + 1));
      pieces[id] = piece;
    }
  }

  void append(std::string_view text, Side side, bool continues,
              std::vector<int32_t> &ids) override {
    const Language &language = side == Side::Source ? source : target;
    // transformers makes one unknown token of any other text between the marks.
    std::string_view rest = text;
    if (std::string_view code = takeLanguageCode(rest);
        isMarian && !continues && !code.empty() &&
        language.findId(code) != language.unknownId) {
      ids.push_back(language.findId(code));
      text = rest;
    }
    // Marian's vocabulary may have a piece that this side's model lacks.
    language.model->encode(
        text, continues, [&](int32_t id, std::string_view piece) {
          ids.push_back(isMarian ? language.findId(piece) : id);
        });
  }

  void spell(int32_t id, std::string &text) const override {
    target.model->spell(pieces[id], text);
  }
  int64_t size() const override { return std::ssize(pieces); }

private:
  Language source;
  Language target;
  bool isMarian;
  /// Of the target, by id.
  std::vector<std::string_view> pieces;
};

std::shared_ptr<SentencePiece> readModel(const FileSet &files,
                                         std::string_view name) {
  return readFile(files, name, [](std::string_view bytes) {
    return std::make_shared<SentencePiece>(PieceModel::parse(bytes));
  });
}

void readMarianIds(const FileSet &files, std::string_view name,
                   Language &language) {
  language.ids = std::make_shared<TokenIds>(readIdsFile(files, name));
  std::string unknown = readTokenName(
      parseOptionalFile(files, kTokenizerConfigFile), "unk_token", "<unk>");
  if (!language.ids->contains(unknown))
    fail("{} has no {} token", name, unknown);
  language.unknownId = language.ids->at(unknown);
}

SubwordSpec readMarian(const FileSet &files, bool translates) {
  Language source{readModel(files, kSourceModelFile), nullptr};
  readMarianIds(files, kIdsFile, source);
  TokenRoles roles(
      files, *source.ids, {},
      {{"eos_token", "</s>"}, {"unk_token", "<unk>"}, {"pad_token", "<pad>"}});

  Language target = source;
  if (!files.contains(kTargetModelFile) ||
      files.at(kTargetModelFile) != files.at(kSourceModelFile))
    target.model = readModel(files, kTargetModelFile);
  if (roles.getFlag("separate_vocabs", false))
    readMarianIds(files, kTargetIdsFile, target);
  return {std::make_unique<PieceVocabulary>(source, target, /*isMarian=*/true),
          roles.getAddedTokens(), roles.makeFrame(false, translates),
          translates};
}

} // namespace

SubwordSpec readSentencePiece(const FileSet &files, Task task) {
  bool translates = task == Task::Translate;
  if (files.contains(kSourceModelFile))
    return readMarian(files, translates);

  std::shared_ptr<SentencePiece> model =
      readModel(files, files.contains(kPieceModelFile) ? kPieceModelFile
                                                       : kTokenizerModelFile);
  auto ids = std::make_shared<TokenIds>();
  for (int32_t id = 0; const Piece &piece : model->getPieces())
    ids->emplace(piece.text, id++);
  JsonObject converted = parseOptionalFile(files, kTokenizerFile);
  TokenRoles roles(
      files, *ids,
      atPlace(kTokenizerFile, [&] { return readAddedTokens(converted); }), {});
  Language both{model, ids, model->getUnknownId()};
  return {std::make_unique<PieceVocabulary>(both, both, /*isMarian=*/false),
          roles.getAddedTokens(), roles.makeFrame(false, translates),
          translates};
}

} // namespace cogway::runtime
