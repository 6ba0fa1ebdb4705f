#include "runtime/Data/Sentences.h"

#include <algorithm>
#include <cmath>

namespace cogway::runtime {

Example joinSentences(const WordPiece &tokenizer, Tokens first, Tokens second) {
  Example example;
  example.ids.push_back(tokenizer.getStartId());
  auto append = [&](Tokens sentence, int32_t type) {
    example.ids.insert(example.ids.end(), sentence.begin(), sentence.end());
    example.ids.push_back(tokenizer.getSeparatorId());
    example.types.resize(example.ids.size(), type);
  };
  append(first, 0);
  if (!second.empty())
    append(second, 1);
  return example;
}

bool truncateLongestFirst(Tokens &first, Tokens &second, size_t limit) {
  if (first.size() + second.size() <= limit)
    return false;
  // Of two equals the second keeps the odd token, as in `tokenizers`.
  Tokens &shorter = first.size() <= second.size() ? first : second;
  Tokens &longer = &shorter == &first ? second : first;
  shorter = shorter.first(std::min(shorter.size(), limit / 2));
  longer = longer.first(limit - shorter.size());
  return true;
}

void drawMasks(Example &example, const WordPiece &tokenizer, int64_t limit,
               Random &random) {
  constexpr double kScoredShare = 0.15;
  constexpr double kMaskedShare = 0.8;
  constexpr double kReplacedShare = 0.1;

  std::vector<int32_t> positions;
  for (int32_t position = 0; position < std::ssize(example.ids); ++position)
    if (!tokenizer.isSpecial(example.ids[position]))
      positions.push_back(position);
  int64_t wanted = std::max<int64_t>(
      std::llround(kScoredShare * static_cast<double>(positions.size())), 1);
  random.shuffle(positions);
  positions.resize(std::min({wanted, limit, std::ssize(positions)}));
  std::ranges::sort(positions);

  int32_t mask = tokenizer.getMaskId();
  for (int32_t position : positions) {
    int32_t &id = example.ids[position];
    example.predictions.push_back({position, id});
    double draw = random.nextFraction();
    if (draw < kMaskedShare)
      id = mask;
    else if (draw < kMaskedShare + kReplacedShare)
      id = static_cast<int32_t>(random.nextBelow(tokenizer.size()));
  }
  example.needsMasking = false;
}

} // namespace cogway::runtime
