#include "runtime/Servers/RemoteWeights.h"

namespace cogway::runtime {

static Program makeOutline(const Catalog &catalog) {
  schema::ProgramT program;
  program.version = schema::Version::Current;
  program.executable = std::make_unique<schema::ExecutableT>();
  for (const auto &[name, blocks] : catalog.getParameters()) {
    const schema::State &first = *blocks.front().state;
    TensorInfo whole = describeWhole(first);
    schema::StateT &state = *program.states.emplace_back(first.UnPack());
    state.name = whole.name;
    state.shape = whole.shape;
    state.offset = 0;
    state.bytes = whole.bytes;
    state.block.reset();
    program.arena_bytes = std::max(program.arena_bytes, whole.bytes);
  }
  flatbuffers::FlatBufferBuilder builder;
  FinishProgramBuffer(builder, schema::Program::Pack(builder, &program));
  return Program({builder.GetBufferPointer(),
                  builder.GetBufferPointer() + builder.GetSize()});
}

RemoteWeights::RemoteWeights(const Catalog &catalog, std::deque<Link> &links)
    : catalog(catalog), links(links), outline(makeOutline(catalog)) {}

void RemoteWeights::writeState(std::string_view name,
                               std::span<const std::byte> bytes,
                               int64_t start) {
  for (; !bytes.empty(); start += kMostPayloadBytes) {
    std::span piece =
        bytes.first(std::min(std::ssize(bytes), kMostPayloadBytes));
    bytes = bytes.subspan(piece.size());
    for (const ServedBlock &block : catalog.getBlocks(name)) {
      BlockRows::Range range = block.rows.findPart(start, std::ssize(piece));
      if (range.bytes == 0)
        continue;
      Packet packet =
          pack(messages::WriteT{.state = block.number, .start = range.start},
               range.bytes);
      block.rows.extract(piece, start, packet.get().last(range.bytes).data());
      links[block.server].send(std::move(packet));
    }
  }
}

void RemoteWeights::readState(std::string_view name, std::span<std::byte> bytes,
                              int64_t start) {
  const std::vector<ServedBlock> &blocks = catalog.getBlocks(name);
  for (const ServedBlock &block : blocks)
    if (BlockRows::Range range = block.rows.findPart(start, std::ssize(bytes));
        range.bytes > 0)
      links[block.server].send(pack(messages::ReadT{
          .state = block.number, .start = range.start, .bytes = range.bytes}));
  for (const ServedBlock &block : blocks) {
    part.resize(block.rows.findPart(start, std::ssize(bytes)).bytes);
    if (part.empty())
      continue;
    links[block.server].receiveData(part);
    block.rows.insert(bytes, start, part.data());
  }
}

} // namespace cogway::runtime
