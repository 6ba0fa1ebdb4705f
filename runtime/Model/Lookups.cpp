#include "runtime/Model/Lookups.h"

#include "runtime/ABI/Names.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace cogway::runtime {

static std::string_view getTableName(std::string_view port) {
  return port.substr(port.find('/') + 1);
}

Lookups::Lookups(const Program &program, const Program &weights) {
  const schema::Entry *entry =
      findByName(program->entries(), abi::entry::kStepLookups);
  if (!entry)
    entry = findByName(program->entries(), abi::entry::kEvalLookups);
  if (!entry)
    return;
  for (const schema::Port *ids : *entry->outputs()) {
    std::string_view name = getTableName(ids->name()->string_view());
    std::span shape = getShape(getByName(weights->states(), "table", name));
    tables.push_back({std::string(name), shape.empty() ? 0 : shape.front()});
  }
}

void Lookups::clear() {
  for (TableLookups &table : tables) {
    table.slots.clear();
    table.taken = 0;
  }
}

void Lookups::add(Executor &executor, std::string_view entry) {
  for (TableLookups &table : tables) {
    std::string port = abi::prefix::kIds + table.name;
    size_t before = table.slots.size();
    table.slots.resize(before +
                       executor.getOutputBytes(entry, port) / sizeof(int32_t));
    std::span added = std::span(table.slots).subspan(before);
    executor.readOutput(entry, port, std::as_writable_bytes(added));
    for (int32_t id : added)
      if (id < 0 || id >= table.rows)
        fail("the model looks up row {} of the table '{}', which has {} rows",
             id, table.name, table.rows);
  }
}

/// Starts `distinct` afresh with every rank's ids, in order of rank.
void Lookups::addOthers(std::vector<int32_t> own, Group &sharers) {
  std::vector<size_t> counts = sharers.gather(own.size());
  distinct.reset(std::reduce(counts.begin(), counts.end()));
  std::vector<int32_t> others;
  for (int rank = 0; rank < sharers.getSize(); ++rank) {
    std::vector<int32_t> &ids = rank == sharers.getRank() ? own : others;
    ids.resize(counts[rank]);
    sharers.broadcast(std::as_writable_bytes(std::span(ids)), rank);
    for (int32_t id : ids)
      distinct.add(id);
  }
}

void Lookups::pool(Executor &executor, Group &sharers) {
  for (size_t number = 0; number < tables.size(); ++number) {
    TableLookups &table = tables[number];
    if (sharers.getSize() > 1)
      addOthers(table.slots, sharers);
    else
      distinct.reset(table.slots.size());
    for (int32_t &slot : table.slots)
      slot = distinct.add(slot);
    table.ids = distinct.getIds();
    executor.setDimension(abi::dimension::kRowsOf + std::to_string(number),
                          std::ssize(table.ids));
  }
}

std::optional<std::span<const int32_t>>
Lookups::takeInput(const Executor &executor, std::string_view entry,
                   std::string_view name) {
  auto table =
      std::ranges::find(tables, getTableName(name), &TableLookups::name);
  if (table != tables.end() && name.starts_with(abi::prefix::kRowIds))
    return table->ids;
  if (table == tables.end() || !name.starts_with(abi::prefix::kSlots))
    return std::nullopt;
  size_t count = std::min(executor.getInputBytes(entry, name) / sizeof(int32_t),
                          table->slots.size() - table->taken);
  return std::span(table->slots)
      .subspan(std::exchange(table->taken, table->taken + count), count);
}

} // namespace cogway::runtime
