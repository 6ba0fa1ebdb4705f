#include "runtime/Tokenizer/PieceModel.h"

#include "runtime/Support/Error.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include <cmath>

namespace cogway::runtime {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;
using protozero::pbf_writer;

// The fields of `ModelProto`.
constexpr uint32_t kPiece = 1, kTrainer = 2, kNormalizer = 3, kDenormalizer = 5;
// Of `SentencePiece`.
constexpr uint32_t kText = 1, kScore = 2, kType = 3;
// Of `TrainerSpec`.
constexpr uint32_t kAlgorithm = 3, kSize = 4, kSpaceIsSuffix = 24,
                   kByteFallback = 35;
// Of `NormalizerSpec`.
constexpr uint32_t kName = 1, kCharacterMap = 2, kAddsSpace = 3,
                   kSqueezesSpaces = 4, kEscapesSpaces = 5;

constexpr int32_t kUnigram = 1, kBpe = 2, kWord = 3;

constexpr uint32_t asBytes(uint32_t field) {
  return protozero::tag_and_type(field, pbf_wire_type::length_delimited);
}
constexpr uint32_t asNumber(uint32_t field) {
  return protozero::tag_and_type(field, pbf_wire_type::varint);
}

Piece readPiece(pbf_reader message) {
  Piece piece;
  while (message.next()) {
    switch (message.tag_and_type()) {
    case asBytes(kText):
      piece.text = message.get_string();
      break;
    case protozero::tag_and_type(kScore, pbf_wire_type::fixed32):
      piece.score = message.get_float();
      break;
    case asNumber(kType):
      piece.type = static_cast<Piece::Type>(message.get_enum());
      break;
    default:
      message.skip();
    }
  }
  if (piece.text.empty() || !std::isfinite(piece.score))
    fail("it is not a SentencePiece model: a piece has no text or no score");
  return piece;
}

void readTrainer(pbf_reader message, PieceModel &model) {
  while (message.next()) {
    switch (message.tag_and_type()) {
    case asNumber(kAlgorithm): {
      int32_t algorithm = message.get_enum();
      if (algorithm != kUnigram && algorithm != kBpe)
        fail("its model_type is {}, but only unigram and bpe are supported",
             algorithm == kWord ? "word" : "char");
      model.isBpe = algorithm == kBpe;
      break;
    }
    case asNumber(kSpaceIsSuffix):
      if (message.get_uint32() != 0)
        fail("treat_whitespace_as_suffix is not supported");
      break;
    case asNumber(kByteFallback):
      model.fallsBackToBytes = message.get_uint32() != 0;
      break;
    default:
      message.skip();
    }
  }
}

void readNormalizer(pbf_reader message, PieceModel &model) {
  while (message.next()) {
    switch (message.tag_and_type()) {
    case asBytes(kCharacterMap):
      model.characterMap = message.get_string();
      break;
    case asNumber(kAddsSpace):
      model.addsSpace = message.get_uint32() != 0;
      break;
    case asNumber(kSqueezesSpaces):
      model.squeezesSpaces = message.get_uint32() != 0;
      break;
    case asNumber(kEscapesSpaces):
      if (message.get_uint32() == 0)
        fail("turning escape_whitespaces off is not supported");
      break;
    default:
      message.skip();
    }
  }
}

void readModel(pbf_reader message, PieceModel &model) {
  // It comes after the pieces.
  bool hasNormalizer = false;
  while (message.next()) {
    switch (message.tag_and_type()) {
    case asBytes(kPiece):
      model.pieces.push_back(readPiece(message.get_message()));
      break;
    case asBytes(kTrainer):
      readTrainer(message.get_message(), model);
      break;
    case asBytes(kNormalizer):
      readNormalizer(message.get_message(), model);
      hasNormalizer = true;
      break;
    case asBytes(kDenormalizer):
      for (pbf_reader rules = message.get_message();
           rules.next(kCharacterMap, pbf_wire_type::length_delimited);)
        if (!rules.get_view().empty())
          fail("denormalization rules are not supported");
      break;
    default:
      message.skip();
    }
  }
  if (!hasNormalizer)
    fail("it is not a SentencePiece model, or it has been cut short");
}

} // namespace

PieceModel PieceModel::parse(std::string_view bytes) {
  PieceModel model;
  try {
    readModel({bytes.data(), bytes.size()}, model);
  } catch (const protozero::exception &error) {
    fail("it is not a SentencePiece model: {}", error.what());
  }
  return model;
}

std::string PieceModel::serialize() const {
  std::string bytes;
  pbf_writer model(bytes);
  for (const Piece &piece : pieces) {
    pbf_writer message(model, kPiece);
    message.add_string(kText, piece.text);
    message.add_float(kScore, piece.score);
    message.add_enum(kType, static_cast<int32_t>(piece.type));
  }
  {
    pbf_writer message(model, kTrainer);
    message.add_enum(kAlgorithm, isBpe ? kBpe : kUnigram);
    message.add_int32(kSize, static_cast<int32_t>(pieces.size()));
    message.add_bool(kByteFallback, fallsBackToBytes);
  }
  {
    pbf_writer message(model, kNormalizer);
    message.add_string(kName,
                       characterMap.empty() ? "identity" : "user_defined");
    message.add_bytes(kCharacterMap, characterMap);
    message.add_bool(kAddsSpace, addsSpace);
    message.add_bool(kSqueezesSpaces, squeezesSpaces);
  }
  return bytes;
}

} // namespace cogway::runtime
