#include "runtime/Checkpoint/SavedTensors.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Json.h"

namespace cogway::runtime {

static const std::string kBlockPrefix = "block:";

void SavedTensor::read(int64_t start, std::span<std::byte> piece) const {
  for (const auto &[rows, stored] : blocks) {
    BlockRows::Range range = rows.findPart(start, std::ssize(piece));
    if (range.bytes == 0)
      continue;
    std::string_view part = stored.data.substr(range.start, range.bytes);
    rows.insert(piece, start, std::as_bytes(std::span(part)).data());
    stored.file.release(part);
  }
}

Metadata catalogueBlocks(const StateList &states) {
  Metadata metadata;
  for (const schema::State *state : states)
    if (const schema::Block *block = state->block())
      metadata[kBlockPrefix + state->name()->str()] =
          JsonWriter()
              .addString("of", block->of()->string_view())
              .addIntegers("shape", describeWhole(*state).shape)
              .addInteger("index", block->index())
              .addInteger("first_row", block->first())
              .addInteger("row_step", block->step())
              .getText();
  return metadata;
}

static void addBlock(const StoredTensor &stored, const JsonObject &place,
                     SavedTensors &tensors) {
  BlockRows rows =
      BlockRows::of(stored.shape, stored.bytes, place.getInteger("first_row"),
                    place.getInteger("row_step"));
  TensorInfo info{place.getString("of"), stored.type,
                  place.getIntegers("shape"), 0};
  SavedTensor &whole =
      tensors.try_emplace(info.name, SavedTensor{info, {}}).first->second;
  std::vector<int64_t> shape = whole.shape;
  whole.bytes = multiplySizes(shape.empty() ? 1 : shape.front(), rows.rowBytes);
  if (!shape.empty())
    shape.front() = rows.count;
  if (stored.shape != shape || stored.type != whole.type)
    fail("it does not fit the tensor '{}'", whole.name);
  whole.blocks.emplace_back(rows, stored);
}

SavedTensors joinBlocks(std::span<const SafetensorsFile> files) {
  SavedTensors tensors;
  for (const SafetensorsFile &file : files) {
    for (const StoredTensor &stored : file.getTensors()) {
      auto place = file.getMetadata().find(kBlockPrefix + stored.name);
      if (place == file.getMetadata().end())
        tensors.try_emplace(
            stored.name,
            SavedTensor{
                stored,
                {{BlockRows::of(stored.shape, stored.bytes, 0, 1), stored}}});
      else
        atPlace(fmt::format("block '{}'", stored.name), [&] {
          addBlock(stored, JsonObject::parse(place->second), tensors);
        });
    }
  }
  for (const auto &[name, tensor] : tensors) {
    std::vector<BlockRows> blocks;
    blocks.reserve(tensor.blocks.size());
    for (const auto &[rows, stored] : tensor.blocks)
      blocks.push_back(rows);
    if (!tileExactly(blocks, tensor.shape.empty() ? 1 : tensor.shape.front()))
      fail("the blocks of '{}' do not cover each of its rows once", name);
  }
  return tensors;
}

void loadBlock(StateStore &store, const schema::State &state,
               const SavedTensor &whole) {
  BlockRows rows = BlockRows::of(state);
  std::vector<std::byte> own;
  forEachPiece(whole.bytes, [&](int64_t start, std::span<std::byte> piece) {
    BlockRows::Range part = rows.findPart(start, std::ssize(piece));
    if (part.bytes == 0)
      return;
    whole.read(start, piece);
    own.resize(part.bytes);
    rows.extract(piece, start, own.data());
    store.writeState(state.name()->string_view(), own, part.start);
  });
}

} // namespace cogway::runtime
