#include "runtime/Tokenizer/Tokenizer.h"

#include "runtime/Support/Error.h"
#include "runtime/Tokenizer/ByteLevel.h"
#include "runtime/Tokenizer/Spec.h"
#include "runtime/Tokenizer/TokenizerFiles.h"
#include "runtime/Tokenizer/Unicode.h"

#include <algorithm>

namespace cogway::runtime {

void TokenizerSpec::setModel(WordModel model) {
  appendWord = [model = remember(std::move(model))](Segment word, Side,
                                                    std::vector<int32_t> &ids) {
    model(word.text, ids);
  };
}

class Tokenizer::Pipeline {
public:
  explicit Pipeline(TokenizerSpec given);

  /// Appends the ids of added tokens, and passes all other words to `visit`.
  /// If it `spacesText`, each stretch of those starts with a space.
  void forEachWord(Segment text, bool spacesText, std::vector<int32_t> &ids,
                   const Splitter::Visit &visit) const;
  void append(Segment text, Side side, bool spacesText,
              std::vector<int32_t> &ids) const;
  bool canCut(std::string_view text, size_t place) const;

  TokenizerSpec spec;
  /// What the added tokens are to the decoder.
  Vocabulary spellings;
  /// By id. It is as long as there are ids.
  std::vector<bool> isSpecial;

private:
  void addToken(AddedToken token);
  void markSpecial(int32_t id, bool value);

  AddedTokens rawTokens;
  AddedTokens normalizedTokens;
  size_t longestAddedToken = 0;
};

Tokenizer::Pipeline::Pipeline(TokenizerSpec given)
    : spec(std::move(given)), isSpecial(spec.vocabulary->size()) {
  for (const AddedToken &token : spec.addedTokens)
    addToken(token);
  for (const Template *frame : {&spec.single, &spec.pair})
    for (const auto *markers : {&frame->before, &frame->between, &frame->after})
      for (Template::Marker marker : *markers)
        markSpecial(marker.id, true);
}

void Tokenizer::Pipeline::addToken(AddedToken token) {
  markSpecial(token.id, token.isSpecial);
  longestAddedToken = std::max(longestAddedToken, token.text.size());
  std::string text;
  if (spec.splitter.isByteLevel())
    appendSpelling(text, token.text);
  spellings.add(text.empty() ? token.text : text, token.id);
  if (!token.isNormalized)
    return rawTokens.add(token);
  token.text = std::string(spec.normalizer.apply({token.text}, text).text);
  normalizedTokens.add(token);
}

void Tokenizer::Pipeline::markSpecial(int32_t id, bool value) {
  if (id >= std::ssize(isSpecial))
    isSpecial.resize(id + 1);
  if (value)
    isSpecial[id] = true;
}

void Tokenizer::Pipeline::forEachWord(Segment text, bool spacesText,
                                      std::vector<int32_t> &ids,
                                      const Splitter::Visit &visit) const {
  std::string storage;
  auto splitWords = [&](Segment plain) {
    if (spacesText && !plain.text.starts_with(' '))
      spec.splitter.forEachWord(
          {std::string(" ").append(plain.text), plain.after}, visit);
    else
      spec.splitter.forEachWord(plain, visit);
  };
  auto normalize = [&](Segment raw) {
    normalizedTokens.split(spec.normalizer.apply(raw, storage), ids,
                           std::ref(splitWords));
  };
  rawTokens.split(text, ids, std::ref(normalize));
}

void Tokenizer::Pipeline::append(Segment text, Side side, bool spacesText,
                                 std::vector<int32_t> &ids) const {
  if (text.text.size() > INT32_MAX / kSpaceMark.size())
    fail("a text of {} bytes is too long to tokenize at once",
         text.text.size());
  if (!spec.takesAnyBytes)
    checkUtf8(text.text);
  auto appendWord = [&](Segment word) { spec.appendWord(word, side, ids); };
  forEachWord(text, spacesText, ids, std::ref(appendWord));
}

/// Every step looks only at what is near, so this tries the cut on the text
/// around it. The words must stay the same, and not just their ids.
bool Tokenizer::Pipeline::canCut(std::string_view text, size_t place) const {
  constexpr size_t kMargin = 64;
  size_t reach = kMargin + longestAddedToken;
  size_t first = place - std::min(place, reach);
  size_t last = std::min(text.size(), place + reach);
  while (first < place && !startsCharacter(text[first]))
    ++first;
  while (last > place && last < text.size() && !startsCharacter(text[last]))
    --last;
  // Encoding will report it.
  if (!isUtf8(text.substr(first, last - first)))
    return true;

  auto trace = [&](size_t begin, size_t end, std::vector<int32_t> &ids) {
    forEachWord({text.substr(begin, end - begin), Segment::After::Cut},
                /*spacesText=*/false, ids, [&](Segment word) {
                  if (spec.splitter.isEmpty())
                    return spec.appendWord(word, Side::Source, ids);
                  for (uint8_t byte : word.text)
                    ids.push_back(byte);
                  ids.push_back(kNoId);
                });
  };
  std::vector<int32_t> whole;
  std::vector<int32_t> parts;
  trace(first, last, whole);
  trace(first, place, parts);
  trace(place, last, parts);
  return whole == parts;
}

static TokenizerSpec readSpec(const FileSet &files, Task task) {
  if (files.contains(kSourceModelFile))
    return readSentencePiece(files, task);
  if (files.contains(kTokenizerFile))
    return readTokenizerJson(files, task);
  if (files.contains(kPieceModelFile) || files.contains(kTokenizerModelFile))
    return readSentencePiece(files, task);
  if (files.contains(kWordPieceFile) && !files.contains(kMergesFile))
    return readWordPieceFiles(files);
  if (files.contains(kFairseqModelFile))
    fail("{} is not supported without {}, which transformers' save_pretrained "
         "writes",
         kFairseqModelFile, kTokenizerFile);
  return readByteLevelFiles(files, task);
}

static TokenizerSpec describeBytes() {
  auto vocabulary = std::make_shared<Vocabulary>();
  for (int byte = 0; byte <= UINT8_MAX; ++byte)
    vocabulary->add(std::string(1, static_cast<char>(byte)), byte);
  TokenizerSpec spec;
  spec.vocabulary = vocabulary;
  spec.takesAnyBytes = true;
  spec.appendWord = [](Segment text, Side, std::vector<int32_t> &ids) {
    for (uint8_t byte : text.text)
      ids.push_back(byte);
  };
  return spec;
}

Tokenizer::Tokenizer(const FileSet &files, Task task)
    : pipeline(std::make_unique<Pipeline>(readSpec(files, task))) {}

Tokenizer::Tokenizer()
    : pipeline(std::make_unique<Pipeline>(describeBytes())) {}

Tokenizer::~Tokenizer() = default;

void Tokenizer::append(std::string_view text, std::vector<int32_t> &ids,
                       Side side, bool continues) const {
  pipeline->append(
      {text, continues ? Segment::After::Cut : Segment::After::Nothing}, side,
      /*spacesText=*/false, ids);
}

void Tokenizer::appendWord(std::string_view word,
                           std::vector<int32_t> &ids) const {
  pipeline->append({word}, Side::Source,
                   /*spacesText=*/pipeline->spec.splitter.isByteLevel(), ids);
}

size_t Tokenizer::findCut(std::string_view text, size_t least) const {
  // Trials are slow, so ever more text is skipped while they fail.
  constexpr size_t kFailuresPerByte = 16;
  auto isBlank = [](char byte) {
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
  };
  size_t failures = 0;
  for (size_t place = std::max<size_t>(least, 1); place < text.size();
       ++place) {
    char before = text[place - 1];
    if (isBlank(text[place]) ? isBlank(before) : before != '\n')
      continue;
    if (pipeline->canCut(text, place))
      return place;
    place += ++failures / kFailuresPerByte;
  }
  return text.size();
}

const Template &Tokenizer::getSingleTemplate() const {
  return pipeline->spec.single;
}

const Template &Tokenizer::getPairTemplate() const {
  return pipeline->spec.pair;
}

const RoleIds &Tokenizer::getRoles() const { return pipeline->spec.roles; }

bool Tokenizer::isSpecial(int32_t id) const {
  return id >= 0 && id < size() && pipeline->isSpecial[id];
}

int32_t Tokenizer::size() const {
  return static_cast<int32_t>(pipeline->isSpecial.size());
}

std::string Tokenizer::decode(std::span<const int32_t> ids) const {
  Decoder::Tokens tokens;
  for (int32_t id : ids) {
    std::string_view token = pipeline->spellings.getToken(id);
    if (token.empty())
      token = pipeline->spec.vocabulary->getToken(id);
    if (!token.empty() && !isSpecial(id))
      tokens.emplace_back(token);
  }
  return pipeline->spec.decoder.apply(std::move(tokens));
}

} // namespace cogway::runtime
