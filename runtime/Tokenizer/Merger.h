// Byte-pair encoding of a word, whatever its symbols and merges are.

#ifndef COGWAY_RUNTIME_TOKENIZER_MERGER_H
#define COGWAY_RUNTIME_TOKENIZER_MERGER_H

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace cogway::runtime {

/// A token, and how many bytes of the text it stands for.
struct Symbol {
  int32_t id;
  int32_t size;
};

/// The key of two neighbouring ids in a table.
inline uint64_t packPair(int32_t left, int32_t right) {
  return uint64_t{static_cast<uint32_t>(left)} << 32 |
         static_cast<uint32_t>(right);
}

/// Joins neighbours until none can be: the lowest rank first, and of equals
/// the leftmost. It remembers recent words, so only one thread may use it.
class Merger {
public:
  struct Merge {
    float rank;
    int32_t id;
  };
  /// Appends the symbols that a word starts as.
  using Split = std::function<void(std::string_view, std::vector<Symbol> &)>;
  /// What two neighbours, which spell `joined`, can become.
  using Find = std::function<std::optional<Merge>(int32_t left, int32_t right,
                                                  std::string_view joined)>;

  Merger(Split split, Find find)
      : split(std::move(split)), find(std::move(find)) {}

  /// Valid until the next call.
  std::span<const Symbol> apply(std::string_view word);

private:
  void merge(std::string_view word);

  Split split;
  Find find;
  std::vector<Symbol> symbols;
  std::unordered_map<std::string, std::vector<Symbol>> cache;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_MERGER_H
