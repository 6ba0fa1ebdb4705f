#include "runtime/Servers/Catalog.h"

#include "runtime/ABI/Names.h"
#include "runtime/Support/Hash.h"

#include <algorithm>

namespace cogway::runtime {

/// Raised whenever Messages.fbs changes incompatibly.
static constexpr std::string_view kMessageVersion = "1";

std::string nameMeasure(int stage) {
  return abi::entry::kMeasure + std::to_string(stage);
}

Catalog::Catalog(const Program &trainer) : trainer(trainer) {
  for (const schema::Server *server : *trainer->servers()) {
    const Program &program = servers.emplace_back(std::vector<uint8_t>(
        server->program()->begin(), server->program()->end()));
    for (uint32_t number = 0; number < program->states()->size(); ++number) {
      const schema::State *state = program->states()->Get(number);
      if (state->role() == schema::Role::Parameter)
        parameters[getWholeName(*state)].push_back(
            {servers.size() - 1, number, state, BlockRows::of(*state),
             findByName(program->states(),
                        abi::prefix::kInbox + state->name()->str())});
    }
    for (int stage = 0; findByName(program->entries(), nameMeasure(stage));)
      stages = std::max(stages, ++stage);
  }
  for (auto &[name, blocks] : parameters) {
    std::ranges::sort(
        blocks, {}, [](const ServedBlock &block) { return block.rows.first; });
    std::vector<BlockRows> rows(blocks.size());
    std::ranges::transform(blocks, rows.begin(), &ServedBlock::rows);
    const schema::Block *place = blocks.front().state->block();
    if (!place || !tileExactly(rows, place->rows()))
      fail("invalid program: the servers' blocks do not make up '{}'", name);
  }
}

const std::vector<ServedBlock> &
Catalog::getBlocks(std::string_view parameter) const {
  auto found = parameters.find(parameter);
  if (found == parameters.end())
    fail("no server has the parameter '{}'", parameter);
  return found->second;
}

std::string Catalog::getIdentity(std::string_view secret) const {
  Hasher hasher;
  hasher.addField(kMessageVersion);
  hasher.addField(asChars(trainer.getBytes()));
  return hasher.getHex().append(secret);
}

} // namespace cogway::runtime
