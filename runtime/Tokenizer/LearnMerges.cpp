#include "runtime/Tokenizer/LearnMerges.h"

#include "runtime/Tokenizer/Merger.h"
#include "runtime/Tokenizer/Unicode.h"

#include <algorithm>
#include <queue>
#include <set>
#include <utility>

namespace cogway::runtime {
namespace {

class MergeTable {
public:
  explicit MergeTable(WordCounts counts);

  /// Joins the most frequent pair everywhere. False if none occurs twice.
  bool mergeBest();
  const std::vector<std::string> &getSymbols() const { return symbols; }

private:
  struct Word {
    std::vector<int32_t> symbols;
    int64_t count;
  };
  struct Pair {
    int64_t count = 0;
    /// Every word that has it, and some that no longer do.
    std::vector<int32_t> words;
  };

  int32_t intern(std::string_view symbol);
  /// Counts a word's pairs. Those that `isNew` accepts go into `found`.
  void addPairs(int32_t index,
                const std::function<bool(int32_t, int32_t)> &isNew);
  void removePairs(const Word &word);
  void queueFound();
  void merge(int32_t left, int32_t right);

  std::vector<std::string> symbols;
  std::unordered_map<std::string, int32_t> symbolIds;
  std::vector<Word> words;
  std::unordered_map<uint64_t, Pair> pairs;
  std::set<uint64_t> found;
  /// Each pair's count when it was queued, which can only have fallen since,
  /// and its key's complement, so that of equals the oldest symbols win.
  std::priority_queue<std::pair<int64_t, uint64_t>> queue;
};

MergeTable::MergeTable(WordCounts counts) {
  // Ids break ties, so they must not depend on the order of a hash table.
  std::set<std::string_view> characters;
  for (const auto &[text, count] : counts)
    for (std::string_view rest = text; !rest.empty();)
      rest.remove_prefix(
          characters.insert(getFirstCharacter(rest)).first->size());
  for (std::string_view character : characters)
    intern(character);

  words.reserve(counts.size());
  for (auto entry = counts.begin(); entry != counts.end();
       entry = counts.erase(entry)) {
    Word &word = words.emplace_back(Word{{}, entry->second});
    for (std::string_view rest = entry->first; !rest.empty();
         rest.remove_prefix(symbols[word.symbols.back()].size()))
      word.symbols.push_back(intern(getFirstCharacter(rest)));
    addPairs(static_cast<int32_t>(words.size() - 1),
             [](int32_t, int32_t) { return true; });
  }
  queueFound();
}

int32_t MergeTable::intern(std::string_view symbol) {
  auto [entry, isNew] = symbolIds.try_emplace(
      std::string(symbol), static_cast<int32_t>(symbols.size()));
  if (isNew)
    symbols.emplace_back(symbol);
  return entry->second;
}

void MergeTable::addPairs(int32_t index,
                          const std::function<bool(int32_t, int32_t)> &isNew) {
  const Word &word = words[index];
  for (size_t place = 1; place < word.symbols.size(); ++place) {
    int32_t left = word.symbols[place - 1];
    int32_t right = word.symbols[place];
    Pair &pair = pairs[packPair(left, right)];
    pair.count += word.count;
    if (!isNew(left, right))
      continue;
    found.insert(packPair(left, right));
    if (pair.words.empty() || pair.words.back() != index)
      pair.words.push_back(index);
  }
}

void MergeTable::removePairs(const Word &word) {
  for (size_t place = 1; place < word.symbols.size(); ++place) {
    auto pair =
        pairs.find(packPair(word.symbols[place - 1], word.symbols[place]));
    pair->second.count -= word.count;
    if (pair->second.count == 0)
      pairs.erase(pair);
  }
}

void MergeTable::queueFound() {
  for (uint64_t key : std::exchange(found, {}))
    if (auto pair = pairs.find(key);
        pair != pairs.end() && pair->second.count > 1)
      queue.emplace(pair->second.count, ~key);
}

void MergeTable::merge(int32_t left, int32_t right) {
  int32_t joined = intern(symbols[left] + symbols[right]);
  for (int32_t index : std::exchange(pairs[packPair(left, right)].words, {})) {
    Word before = words[index];
    std::vector<int32_t> &after = words[index].symbols;
    after.clear();
    for (int32_t symbol : before.symbols) {
      if (symbol == right && !after.empty() && after.back() == left)
        after.back() = joined;
      else
        after.push_back(symbol);
    }
    // In this order, a pair that stays is never erased with its list of words.
    addPairs(index, [&](int32_t first, int32_t second) {
      return first == joined || second == joined;
    });
    removePairs(before);
  }
  queueFound();
}

bool MergeTable::mergeBest() {
  while (!queue.empty()) {
    auto [count, complement] = queue.top();
    queue.pop();
    uint64_t key = ~complement;
    if (auto pair = pairs.find(key);
        pair != pairs.end() && pair->second.count == count) {
      merge(static_cast<int32_t>(key >> 32), static_cast<int32_t>(key));
      return true;
    }
    found.insert(key);
    queueFound();
  }
  return false;
}

} // namespace

std::vector<std::string> learnMerges(WordCounts words, int64_t most) {
  MergeTable table(std::move(words));
  const std::vector<std::string> &symbols = table.getSymbols();
  int64_t characters = std::ssize(symbols);
  while (std::ssize(symbols) - characters < most && table.mergeBest())
    continue;
  return {symbols.begin() + characters, symbols.end()};
}

} // namespace cogway::runtime
