#include "runtime/Servers/BlockStore.h"

#include "runtime/ABI/Names.h"
#include "runtime/CPU/CpuDevice.h"
#include "runtime/Support/RowSet.h"

#include <cmath>
#include <cstring>

namespace cogway::runtime {

BlockStore::BlockStore(const Catalog &catalog, size_t server, int trainers,
                       int threads)
    : stages(catalog.countStages()), senders(trainers),
      executor(makeCpuExecutor(catalog.getServers()[server], threads)) {
  const Program &program = executor.getProgram();
  blocks.resize(program->states()->size());
  for (const auto &[name, served] : catalog.getParameters())
    for (const ServedBlock &block : served)
      if (block.server == server)
        blocks[block.number] = {block.state, block.inbox, block.rows};
  for (int tables = 0; Block &block : blocks)
    if (block.inbox &&
        findByName(program.getEntry(abi::entry::kUpdate).inputs(),
                   abi::prefix::kSlots + block.state->name()->str()))
      block.table = tables++;
}

void BlockStore::configure(const messages::Configure &request) {
  messages::ScheduleT given;
  request.schedule()->UnPackTo(&given);
  auto shape = static_cast<Schedule>(given.shape);
  auto isCount = [](int64_t count) { return count >= 0 && count < 1LL << 61; };
  if (given.shape >= kScheduleNames.size() || given.decay_steps < 1 ||
      !std::ranges::all_of(std::array{given.warmup_steps, given.total_steps,
                                      given.decay_start, request.updates()},
                           isCount) ||
      (shape == Schedule::Piecewise &&
       given.values.size() != given.boundaries.size() + 1))
    fail("the schedule is malformed");
  std::scoped_lock lock(mutex);
  if (learningRate)
    fail("training has already begun");
  learningRate = {given.base,         shape,
                  given.warmup_steps, given.total_steps,
                  given.end,          given.hidden_size,
                  given.decay_start,  given.decay_steps,
                  given.decay_rate,   given.staircase,
                  given.boundaries,   given.values};
  addNumbers(request.inputs(), inputs);
  updates = request.updates();
}

const BlockStore::Block &BlockStore::getBlock(uint32_t state) const {
  if (state >= blocks.size() || !blocks[state].state)
    fail("there is no block {}", state);
  return blocks[state];
}

std::byte *BlockStore::locate(const schema::State &state) {
  return executor.getDevice().getArena().data() + state.offset();
}

int64_t BlockStore::getBytes(uint32_t state) const {
  return getBlock(state).state->bytes();
}

void BlockStore::checkRange(uint32_t state, int64_t start,
                            int64_t bytes) const {
  if (int64_t size = getBytes(state);
      start < 0 || bytes < 0 || start > size - bytes)
    fail("{} bytes from byte {} are outside '{}'", bytes, start,
         blocks[state].state->name()->string_view());
}

void BlockStore::write(uint32_t state, int64_t start, Received &payload) {
  checkRange(state, start, payload.getBytesLeft());
  std::scoped_lock lock(mutex);
  payload.copyTo({locate(*blocks[state].state) + start,
                  static_cast<size_t>(payload.getBytesLeft())});
}

void BlockStore::read(uint32_t state, int64_t start,
                      std::span<std::byte> bytes) {
  checkRange(state, start, std::ssize(bytes));
  std::scoped_lock lock(mutex);
  std::memcpy(bytes.data(), locate(*blocks[state].state) + start, bytes.size());
}

std::span<const std::byte> BlockStore::lend(uint32_t state) {
  return {locate(*getBlock(state).state), static_cast<size_t>(getBytes(state))};
}

void BlockStore::reset(int trainer) {
  senders[trainer] = {std::vector<Parcel>(blocks.size()), 0, {}};
}

/// The bytes of one trainer's part of the inbox.
int64_t BlockStore::getRoom(const Block &block) const {
  return block.inbox->bytes() / std::ssize(senders);
}

void BlockStore::select(int trainer, uint32_t state, bool extends,
                        Received &payload) {
  const Block &block = getBlock(state);
  std::string_view name = block.state->name()->string_view();
  if (payload.getBytesLeft() % sizeof(int32_t) != 0)
    fail("a list of rows is malformed");
  std::vector<int32_t> added(payload.getBytesLeft() / sizeof(int32_t));
  payload.copyTo(std::as_writable_bytes(std::span(added)));
  for (int32_t row : added)
    if (row < 0 || row >= block.rows.count)
      fail("row {} is out of range for '{}', which has {}", row, name,
           block.rows.count);
  std::vector<int32_t> &selected = senders[trainer].parcels[state].selected;
  size_t kept = extends ? selected.size() : 0;
  size_t most =
      block.table ? getRoom(block) / block.rows.rowBytes : block.rows.count;
  if (kept + added.size() > most)
    fail("more than {} rows of '{}' are selected", most, name);
  selected.resize(kept);
  selected.insert(selected.end(), added.begin(), added.end());
}

int64_t BlockStore::getSelectedBytes(int trainer, uint32_t state) const {
  int64_t rowBytes = getBlock(state).rows.rowBytes;
  return std::ssize(senders[trainer].parcels[state].selected) * rowBytes;
}

void BlockStore::readSelected(int trainer, uint32_t state, int64_t start,
                              std::span<std::byte> bytes) {
  // Rows lie anywhere in a table that no cache holds.
  constexpr size_t kAhead = 8;
  const Block &block = blocks[state];
  const std::vector<int32_t> &selected =
      senders[trainer].parcels[state].selected;
  int64_t rowBytes = block.rows.rowBytes;
  const std::byte *table = locate(*block.state);
  std::scoped_lock lock(mutex);
  int64_t within = start % rowBytes;
  for (size_t row = start / rowBytes; !bytes.empty(); ++row, within = 0) {
    if (row + kAhead < selected.size())
      __builtin_prefetch(table + selected[row + kAhead] * rowBytes);
    size_t count = std::min<size_t>(rowBytes - within, bytes.size());
    std::memcpy(bytes.data(), table + selected[row] * rowBytes + within, count);
    bytes = bytes.subspan(count);
  }
}

int64_t BlockStore::getGradientBytes(const Block &block,
                                     const Parcel &parcel) const {
  return !block.inbox  ? 0
         : block.table ? std::ssize(parcel.selected) * block.rows.rowBytes
                       : getRoom(block);
}

void BlockStore::push(int trainer, uint32_t state, Received &payload) {
  const Block &block = getBlock(state);
  Parcel &parcel = senders[trainer].parcels[state];
  int64_t bytes = payload.getBytesLeft();
  if (!block.inbox || parcel.pushed + bytes > getGradientBytes(block, parcel))
    fail("the gradient of '{}' is longer than its {} bytes",
         block.state->name()->string_view(), getGradientBytes(block, parcel));
  payload.copyTo(
      {locate(*block.inbox) + trainer * getRoom(block) + parcel.pushed,
       static_cast<size_t>(bytes)});
  parcel.pushed += bytes;
}

void BlockStore::prepare(int trainer, const messages::Advance &request) {
  Sender &sender = senders[trainer];
  if (std::scoped_lock lock(mutex); !learningRate)
    fail("training has not begun");
  if (request.stage() != sender.stage)
    fail("stage {} of the update is next, not {}", sender.stage,
         request.stage());
  for (size_t state = 0; state < blocks.size(); ++state) {
    const Parcel &parcel = sender.parcels[state];
    if (int64_t bytes = getGradientBytes(blocks[state], parcel);
        parcel.pushed != bytes)
      fail("{} bytes of the gradient of '{}' have come, but it has {}",
           parcel.pushed, blocks[state].state->name()->string_view(), bytes);
  }
  addNumbers(request.totals(), sender.totals);
}

/// Lists the rows that have come, and numbers the distinct ones.
void BlockStore::mergeRows(uint32_t state, int first, int count) {
  int64_t room = getRoom(blocks[state]) / blocks[state].rows.rowBytes;
  Parcel &merged = senders[first].parcels[state];
  merged.slots.clear();
  merged.sources.clear();
  for (int trainer = first; trainer < first + count; ++trainer)
    for (int64_t source = trainer * room;
         int32_t row : senders[trainer].parcels[state].selected) {
      merged.slots.push_back(row);
      merged.sources.push_back(static_cast<int32_t>(source++));
    }
  thread_local RowSet distinct;
  distinct.reset(merged.slots.size());
  for (int32_t &slot : merged.slots)
    slot = distinct.add(slot);
  merged.ids = distinct.getIds();
}

void BlockStore::call(const schema::Entry &entry, int first) {
  namespace prefix = abi::prefix;
  const Sender &sender = senders[first];
  std::map<std::string, std::span<const int32_t>, std::less<>> indices{
      {abi::input::kRank, {&first, 1}}};
  for (size_t state = 0; state < blocks.size(); ++state) {
    const std::optional<int> &table = blocks[state].table;
    if (!table)
      continue;
    const Parcel &parcel = sender.parcels[state];
    std::string name = blocks[state].state->name()->str();
    indices.insert({{prefix::kRowIds + name, parcel.ids},
                    {prefix::kSlots + name, parcel.slots},
                    {prefix::kSources + name, parcel.sources}});
    executor.setDimension(abi::dimension::kRowsOf + std::to_string(*table),
                          std::ssize(parcel.ids));
    executor.setDimension(abi::dimension::kSentTo + std::to_string(*table),
                          std::ssize(parcel.slots));
  }

  std::string_view called = entry.name()->string_view();
  for (const schema::Port *port : *entry.inputs()) {
    std::string_view name = port->name()->string_view();
    if (auto found = indices.find(name); found != indices.end()) {
      executor.writeInput(called, name, std::as_bytes(found->second));
      continue;
    }
    // A total to which no server has added is 0.
    bool isTotal = name.starts_with(prefix::kTotal);
    const Numbers &numbers = isTotal ? sender.totals : inputs;
    auto found = numbers.find(isTotal ? name.substr(name.find('/') + 1) : name);
    if (found == numbers.end() && !isTotal)
      fail("the update's input '{}' was not given", name);
    auto value = static_cast<float>(found == numbers.end() ? 0 : found->second);
    executor.writeInput(called, name, std::as_bytes(std::span(&value, 1)));
  }
  executor.call(called);
}

messages::OutcomeT BlockStore::advance(int first, int count) {
  int stage = senders[first].stage;
  for (uint32_t state = 0; stage == 0 && state < blocks.size(); ++state)
    if (blocks[state].table)
      mergeRows(state, first, count);
  std::string name = stage < stages ? nameMeasure(stage) : abi::entry::kUpdate;
  const schema::Entry *entry =
      findByName(executor.getProgram()->entries(), name);
  messages::OutcomeT outcome;
  std::scoped_lock lock(mutex);
  if (!entry || !learningRate)
    return outcome;

  outcome.learning_rate = inputs[abi::input::kLearningRate] =
      learningRate->at(updates);
  call(*entry, first);
  Numbers parts;
  for (const schema::Port *port : *entry->outputs()) {
    float value = 0;
    std::string_view output = port->name()->string_view();
    executor.readOutput(name, output,
                        std::as_writable_bytes(std::span(&value, 1)));
    if (output.starts_with(abi::prefix::kPart))
      parts.emplace(output.substr(output.find('/') + 1), value);
    else
      outcome.grad_norm = value;
  }
  outcome.parts = packNumbers(parts);
  outcome.has_update = stage == stages;
  updates += outcome.has_update && std::isfinite(outcome.grad_norm) ? 1 : 0;
  outcome.updates = updates;
  return outcome;
}

void BlockStore::finishStage(int trainer) {
  Sender &sender = senders[trainer];
  if (sender.stage++ < stages)
    return;
  sender.stage = 0;
  sender.totals.clear();
  for (Parcel &parcel : sender.parcels)
    parcel.pushed = 0;
}

messages::OutcomeT BlockStore::describe() {
  std::scoped_lock lock(mutex);
  messages::OutcomeT outcome;
  outcome.has_update =
      findByName(executor.getProgram()->entries(), abi::entry::kUpdate);
  outcome.updates = updates;
  return outcome;
}

} // namespace cogway::runtime
