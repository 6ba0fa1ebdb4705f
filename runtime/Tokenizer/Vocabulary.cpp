#include "runtime/Tokenizer/Vocabulary.h"

#include "runtime/Support/Error.h"

#include <bit>

namespace cogway::runtime {

int32_t checkId(int64_t id) {
  constexpr int64_t kMostIds = 1 << 24;
  if (id < 0 || id >= kMostIds)
    fail("the token id {} is out of range", id);
  return static_cast<int32_t>(id);
}

void Vocabulary::add(std::string_view token, int64_t id) {
  if (texts.size() + token.size() > UINT32_MAX)
    fail("the vocabulary is too large");
  auto index = static_cast<uint32_t>(entries.size());
  entries.push_back({static_cast<uint32_t>(texts.size()),
                     static_cast<uint32_t>(token.size()), checkId(id)});
  texts += token;
  if (id >= size())
    entryOfId.resize(id + 1);
  entryOfId[id] = index;
  if (2 * entries.size() > slots.size())
    rebuild(std::bit_width(slots.size()));
  else
    insert(index);
}

int32_t Vocabulary::getId(std::string_view token) const {
  int32_t id = find(token);
  if (id == kNoId)
    fail("the token '{}' is not in the vocabulary", token);
  return id;
}

std::string_view Vocabulary::getToken(int32_t id) const {
  return getText(entries[id >= 0 && id < size() ? entryOfId[id] : 0]);
}

size_t Vocabulary::findSlot(std::string_view token, uint64_t key) const {
  for (size_t slot = key >> shift;; slot = (slot + 1) & (slots.size() - 1)) {
    const Entry &entry = entries[slots[slot]];
    if (entry.id == kNoId ||
        (entry.tag == static_cast<uint32_t>(key) && getText(entry) == token))
      return slot;
  }
}

void Vocabulary::insert(uint32_t index) {
  std::string_view token = getText(entries[index]);
  uint64_t key = kSeed;
  for (char byte : token) {
    key = hash(key, byte);
    isPrefix[key >> (shift - kPrefixBits)] = true;
  }
  entries[index].tag = static_cast<uint32_t>(key);
  slots[findSlot(token, key)] = index;
}

void Vocabulary::rebuild(int slotBits) {
  shift = 64 - slotBits;
  slots.assign(size_t{1} << slotBits, 0);
  isPrefix.assign(slots.size() << kPrefixBits, false);
  for (uint32_t index = 1; index < entries.size(); ++index)
    insert(index);
}

} // namespace cogway::runtime
