// Byte-pair encoding of a word, whatever its symbols and merges are.

#ifndef COGWAY_RUNTIME_TOKENIZER_MERGER_H
#define COGWAY_RUNTIME_TOKENIZER_MERGER_H

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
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

struct Merge {
  float rank;
  int32_t id;
};

/// What two neighbours, which spell `joined`, can become.
using FindMerge = std::function<std::optional<Merge>(
    int32_t left, int32_t right, std::string_view joined)>;

/// Joins neighbours among the `symbols` of `word` until none can be: the lowest
/// rank first, and of equals the leftmost.
void mergeSymbols(std::string_view word, std::vector<Symbol> &symbols,
                  const FindMerge &find);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_MERGER_H
