#include "runtime/Tokenizer/VocabularyLearner.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Json.h"
#include "runtime/Support/Text.h"
#include "runtime/Tokenizer/SentencePiece.h"
#include "runtime/Tokenizer/TokenizerFiles.h"
#include "runtime/Tokenizer/Unicode.h"

#include <algorithm>

namespace cogway::runtime {
namespace {

constexpr Character kCodePoints = 0x110000;
constexpr Character kSpaceMarkCode = 0x2581;
constexpr const char *kUnknown = "<unk>";

/// Text with no spaces is counted in parts of about this size.
constexpr size_t kLongestWordBytes = 48;
/// The table of words holds this many for each id, or else the least.
constexpr int64_t kWordsPerId = 8;
constexpr int64_t kLeastWords = 1 << 15;

/// No piece mixes these, so "dog." and "dog," teach the same word. It also
/// keeps a piece from spelling a special token.
enum class Kind : uint8_t { None, Letter, Digit, Other };

Kind getKind(Character c) {
  if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'))
    return Kind::Letter;
  if (c >= '0' && c <= '9')
    return Kind::Digit;
  return isPunctuation(c) || isSpace(c) ? Kind::Other : Kind::Letter;
}

/// Such as ">>fr<<" or ">>cmn_Hans<<", and unlike a word in ASCII guillemets.
bool isLanguageCode(std::string_view code) {
  constexpr size_t kLongest = 16;
  size_t end = code.find_first_not_of("abcdefghijklmnopqrstuvwxyz", 2);
  return code.size() <= kLongest && (end == 4 || end == 5) &&
         (code[end] == '<' || code[end] == '_');
}

} // namespace

VocabularyLearner::VocabularyLearner(int64_t size, const SpecialTokens &special)
    : size(size), special(special), hasCharacter(kCodePoints) {
  if (special.end < 0)
    fail("learning a vocabulary needs a token to end a text with, but the "
         "model names none (eos_token_id)");
  // An id with several roles has the first of their names.
  for (auto [id, name] :
       {std::pair(special.end, "</s>"),
        {special.pad, "<pad>"},
        {special.begin, "<s>"},
        {special.decoderStart, special.begin < 0 ? "<s>" : "<start>"},
        {special.forcedFirst, "<first>"}}) {
    if (id >= size)
      fail("a learnt vocabulary serves both sides, so it has at most {} ids, "
           "but that of {} is {}. Name a tokenizer with --tokenizer",
           size, name, id);
    if (id >= 0)
      reserved.emplace(id, name);
  }
  hasCharacter[kSpaceMarkCode] = true;
}

void VocabularyLearner::add(std::string_view text) {
  checkUtf8(text);
  std::string_view rest = text;
  if (std::string_view code = takeLanguageCode(rest);
      isLanguageCode(code) && std::ssize(languageCodes) < size) {
    languageCodes.emplace(code);
    text = rest;
  }

  std::string word(kSpaceMark);
  Kind kind = Kind::None;
  auto endWord = [&](std::string_view next) {
    if (kind != Kind::None)
      countWord(word);
    word = next;
    kind = Kind::None;
  };
  while (!text.empty()) {
    const auto *start = text.begin();
    Character c = takeCharacter(text);
    // The library loads no model with a null character in a piece.
    if (c == ' ' || c == kSpaceMarkCode || c == 0) {
      endWord(c == 0 ? "" : kSpaceMark);
      continue;
    }
    Kind next = getKind(c);
    if (kind != Kind::None &&
        (next != kind || word.size() >= kLongestWordBytes))
      endWord("");
    kind = next;
    word.append(start, text.begin());
    hasCharacter[c] = true;
  }
  endWord("");
}

/// A full table forgets its rarer half. Unlike a sample of the text, that keeps
/// the frequent words' counts exact.
void VocabularyLearner::countWord(const std::string &word) {
  ++words[word];
  if (std::ssize(words) < std::max(kLeastWords, kWordsPerId * size))
    return;
  std::vector<int64_t> counts;
  counts.reserve(words.size());
  for (const auto &entry : words)
    counts.push_back(entry.second);
  auto median = counts.begin() + std::ssize(counts) / 2;
  std::ranges::nth_element(counts, median);
  std::erase_if(words,
                [&](const auto &entry) { return entry.second <= *median; });
}

/// All but the reserved ones. Encoding makes the piece with the highest score
/// first.
std::vector<Piece> VocabularyLearner::listPieces() {
  std::vector<Piece> pieces{{kUnknown, 0, Piece::Type::Unknown}};
  for (const std::string &code : languageCodes)
    pieces.push_back({code, 0, Piece::Type::Control});
  int64_t characters =
      std::count(hasCharacter.begin(), hasCharacter.end(), true);
  int64_t least = std::ssize(reserved) + std::ssize(pieces) + characters;
  if (least > size)
    fail("cannot learn a vocabulary: the text has {}, which with the special "
         "tokens need a vocab_size of at least {}, but the model's is {}",
         formatCount(characters, "different character"), least, size);

  float score = 0;
  for (std::string &text : learnMerges(std::move(words), size - least))
    pieces.push_back({std::move(text), score--});
  for (Character c = 0; c < kCodePoints; ++c)
    if (hasCharacter[c])
      appendCharacter(pieces.emplace_back(Piece{"", score--}).text, c);
  return pieces;
}

std::string VocabularyLearner::describeRoles() const {
  JsonWriter config;
  config.addString("tokenizer_class", "MarianTokenizer")
      .addString("unk_token", kUnknown)
      .addString("eos_token", reserved.at(special.end))
      .addString("pad_token",
                 reserved.at(special.pad < 0 ? special.end : special.pad))
      .addBool("clean_up_tokenization_spaces", false);
  for (const auto &[id, name] : reserved)
    if (name == "<s>")
      config.addString("bos_token", name);
  return config.getLine();
}

FileSet VocabularyLearner::learn() {
  std::vector<Piece> learnt = listPieces();
  note("Learnt a vocabulary of {} from the text, as the model has no tokenizer",
       formatCount(std::ssize(learnt) + std::ssize(reserved), "token"));

  // The model and `vocab.json` agree on every id.
  PieceModel model;
  model.isBpe = true;
  JsonWriter ids;
  auto next = learnt.begin();
  for (int32_t id = 0; next != learnt.end() || id <= reserved.rbegin()->first;
       ++id) {
    if (reserved.contains(id))
      model.pieces.push_back({reserved[id], 0, Piece::Type::Control});
    else if (next != learnt.end())
      model.pieces.push_back(std::move(*next++));
    else
      model.pieces.push_back(
          {fmt::format("<unused{}>", id), 0, Piece::Type::Control});
    ids.addInteger(model.pieces.back().text, id);
  }
  std::string bytes = model.serialize();
  return {{kSourceModelFile, bytes},
          {kTargetModelFile, bytes},
          {kIdsFile, ids.getLine()},
          {kTokenizerConfigFile, describeRoles()}};
}

} // namespace cogway::runtime
