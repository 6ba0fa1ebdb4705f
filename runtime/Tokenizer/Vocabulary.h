// The tokens of a tokenizer, by text and by id.

#ifndef COGWAY_RUNTIME_TOKENIZER_VOCABULARY_H
#define COGWAY_RUNTIME_TOKENIZER_VOCABULARY_H

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cogway::runtime {

inline constexpr int32_t kNoId = -1;

/// Tables are indexed by id, so this fails on one that is far too large.
int32_t checkId(int64_t id);

class Vocabulary {
public:
  Vocabulary() { rebuild(1); }

  /// A token that is there already gets the new id.
  void add(std::string_view token, int64_t id);

  /// `kNoId` if there is no such token.
  int32_t find(std::string_view token) const {
    return find(token, hash(kSeed, token));
  }
  /// Fails if there is no such token.
  int32_t getId(std::string_view token) const;
  /// Empty if no token has that id.
  std::string_view getToken(int32_t id) const;
  /// Every id is below this.
  int32_t size() const { return static_cast<int32_t>(entryOfId.size()); }

  /// Passes the id and size of each token that `text` starts with to `visit`,
  /// the shortest first.
  template <typename Visit>
  void forEachPrefix(std::string_view text, const Visit &visit) const {
    uint64_t key = kSeed;
    for (size_t size = 1; size <= text.size(); ++size) {
      key = hash(key, text[size - 1]);
      if (!isPrefix[key >> (shift - kPrefixBits)])
        return;
      if (int32_t id = find(text.substr(0, size), key); id != kNoId)
        visit(id, size);
    }
  }

private:
  struct Entry {
    uint32_t offset = 0;
    uint32_t size = 0;
    int32_t id = kNoId;
    /// The low half of the hash, which spares most comparisons of text.
    uint32_t tag = 0;
  };

  static constexpr uint64_t kSeed = 0x243f6a8885a308d3;
  /// `isPrefix` has two to this power times as many bits as there are slots.
  static constexpr int kPrefixBits = 5;

  static uint64_t hash(uint64_t key, char byte) {
    return (key ^ key >> 32 ^ static_cast<uint8_t>(byte)) * 0x9e3779b97f4a7c15;
  }
  static uint64_t hash(uint64_t key, std::string_view bytes) {
    for (char byte : bytes)
      key = hash(key, byte);
    return key;
  }

  std::string_view getText(const Entry &entry) const {
    return {texts.data() + entry.offset, entry.size};
  }
  /// That of the token, or else the free one where it would go.
  size_t findSlot(std::string_view token, uint64_t key) const;
  int32_t find(std::string_view token, uint64_t key) const {
    return entries[slots[findSlot(token, key)]].id;
  }
  void insert(uint32_t index);
  void rebuild(int slotBits);

  std::string texts;
  /// The first stands for no token.
  std::vector<Entry> entries{{}};
  std::vector<uint32_t> entryOfId;
  /// A hash table of entries, at most half full. A hash's high bits index it.
  std::vector<uint32_t> slots;
  int shift = 0;
  /// By hash: whether a token may start with those bytes.
  std::vector<bool> isPrefix;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_VOCABULARY_H
