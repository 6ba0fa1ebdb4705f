#include "runtime/Tokenizer/Merger.h"

#include <queue>
#include <tuple>
#include <utility>

namespace cogway::runtime {
namespace {

/// A symbol's place in its word. One that was joined to its left has no `next`.
struct Link {
  int32_t start;
  int32_t previous;
  int32_t next;
};
constexpr int32_t kNone = -1;

struct Candidate {
  Merge merge;
  int32_t left;
  /// Of both symbols. It differs once either has been joined to another.
  int32_t size;

  bool operator<(const Candidate &other) const {
    return std::tie(other.merge.rank, other.left) < std::tie(merge.rank, left);
  }
};

} // namespace

void mergeSymbols(std::string_view word, std::vector<Symbol> &symbols,
                  const FindMerge &find) {
  auto count = static_cast<int32_t>(symbols.size());
  std::vector<Link> links;
  links.reserve(count);
  for (int32_t index = 0, start = 0; index < count;
       start += symbols[index++].size)
    links.push_back({start, index - 1, index + 1 < count ? index + 1 : kNone});

  std::priority_queue<Candidate> candidates;
  auto consider = [&](int32_t left) {
    if (left == kNone || links[left].next == kNone)
      return;
    Symbol right = symbols[links[left].next];
    int32_t size = symbols[left].size + right.size;
    if (std::optional<Merge> merge = find(symbols[left].id, right.id,
                                          word.substr(links[left].start, size)))
      candidates.push({*merge, left, size});
  };
  for (int32_t index = 0; index < count; ++index)
    consider(index);

  while (!candidates.empty()) {
    auto [merge, left, size] = candidates.top();
    candidates.pop();
    int32_t right = links[left].next;
    if (right == kNone || symbols[left].size + symbols[right].size != size)
      continue;
    symbols[left] = {merge.id, size};
    symbols[right].size = 0;
    links[left].next = std::exchange(links[right].next, kNone);
    if (links[left].next != kNone)
      links[links[left].next].previous = left;
    consider(links[left].previous);
    consider(left);
  }
  std::erase_if(symbols, [](Symbol symbol) { return symbol.size == 0; });
}

} // namespace cogway::runtime
