#include "runtime/Tokenizer/Models.h"

#include <algorithm>
#include <atomic>
#include <memory_resource>
#include <mutex>

namespace cogway::runtime {
namespace {

/// So many words take about 5 MiB. Frequent ones come early in any text.
constexpr size_t kMostWords = 1 << 16;
constexpr size_t kSlotCount = 2 * kMostWords;
constexpr size_t kLongestWord = 48;

/// An entry never changes or goes, so all threads read one table with no lock.
class WordCache {
public:
  explicit WordCache(WordModel model) : model(std::move(model)) {}

  void append(std::string_view word, std::vector<int32_t> &ids) {
    if (word.size() > kLongestWord)
      return model(word, ids);
    size_t slot = std::hash<std::string_view>()(word) % kSlotCount;
    if (const Entry *entry = find(word, slot)) {
      for (int32_t id : entry->getIds())
        ids.push_back(id);
      return;
    }
    size_t before = ids.size();
    model(word, ids);
    if (count.load(std::memory_order_relaxed) < kMostWords)
      insert(word, slot, std::span(ids).subspan(before));
  }

private:
  /// The ids and then the word follow it in memory.
  struct Entry {
    std::span<const int32_t> getIds() const {
      return {reinterpret_cast<const int32_t *>(this + 1), idCount};
    }
    std::string_view getWord() const {
      return {reinterpret_cast<const char *>(getIds().data() + idCount), size};
    }

    uint32_t idCount;
    uint32_t size;
  };

  /// Moves `slot` on to that of the word, or else to a free one.
  const Entry *find(std::string_view word, size_t &slot) const {
    for (;; slot = (slot + 1) % kSlotCount) {
      const Entry *entry = slots[slot].load(std::memory_order_acquire);
      if (!entry || entry->getWord() == word)
        return entry;
    }
  }

  void insert(std::string_view word, size_t slot,
              std::span<const int32_t> ids) {
    std::lock_guard lock(mutex);
    if (count == kMostWords || find(word, slot))
      return;
    void *bytes = memory.allocate(
        sizeof(Entry) + ids.size_bytes() + word.size(), alignof(Entry));
    auto *entry = new (bytes) Entry{static_cast<uint32_t>(ids.size()),
                                    static_cast<uint32_t>(word.size())};
    int32_t *end =
        std::ranges::copy(ids, reinterpret_cast<int32_t *>(entry + 1)).out;
    std::ranges::copy(word, reinterpret_cast<char *>(end));
    slots[slot].store(entry, std::memory_order_release);
    ++count;
  }

  WordModel model;
  std::vector<std::atomic<const Entry *>> slots{kSlotCount};
  std::atomic<size_t> count = 0;
  std::mutex mutex;
  std::pmr::monotonic_buffer_resource memory;
};

} // namespace

WordModel remember(WordModel model) {
  return std::bind_front(&WordCache::append,
                         std::make_shared<WordCache>(std::move(model)));
}

} // namespace cogway::runtime
