#include "runtime/Data/Sentences.h"

#include "runtime/Support/Error.h"

#include <algorithm>
#include <cmath>

namespace cogway::runtime {

Example joinSentences(const Tokenizer &tokenizer, TokenSpan first,
                      TokenSpan second, int64_t tokenTypeCount) {
  const Template &form = getTemplate(tokenizer, !second.empty());
  Example example;
  example.ids.reserve(form.size() + first.size() + second.size());
  auto append = [&](TokenSpan tokens, int32_t type) {
    example.ids.insert(example.ids.end(), tokens.begin(), tokens.end());
    if (tokenTypeCount < 2 || (type == 0 && example.types.empty()))
      return;
    if (type >= tokenTypeCount)
      fail("the tokenizer gives the token type {}, but the model's "
           "type_vocab_size is {}",
           type, tokenTypeCount);
    example.types.resize(example.ids.size() - tokens.size());
    example.types.resize(example.ids.size(), type);
  };
  auto mark = [&](std::span<const Template::Marker> markers) {
    for (const Template::Marker &marker : markers)
      append({&marker.id, 1}, marker.type);
  };
  mark(form.before);
  append(first, form.firstType);
  mark(form.between);
  if (!second.empty())
    append(second, form.secondType);
  mark(form.after);
  return example;
}

bool truncateLongestFirst(TokenSpan &first, TokenSpan &second, size_t limit) {
  if (first.size() + second.size() <= limit)
    return false;
  // Of two equals the second keeps the odd token, as in `tokenizers`.
  TokenSpan &shorter = first.size() <= second.size() ? first : second;
  TokenSpan &longer = &shorter == &first ? second : first;
  shorter = shorter.first(std::min(shorter.size(), limit / 2));
  longer = longer.first(limit - shorter.size());
  return true;
}

void drawMasks(Example &example, const Tokenizer &tokenizer, int64_t limit,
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

  int32_t mask = *tokenizer.getRoles().mask;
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
