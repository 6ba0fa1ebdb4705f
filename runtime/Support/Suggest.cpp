#include "runtime/Support/Suggest.h"

#include "runtime/Support/Text.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace cogway::runtime {

/// The fewest letters to add, remove, change or swap with their neighbour.
static size_t countEdits(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1), above = row, twoAbove = row;
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= from.size(); ++i) {
    twoAbove = std::exchange(above, row);
    row[0] = i;
    for (size_t j = 1; j <= to.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1,
                         above[j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] &&
          from[i - 2] == to[j - 1])
        row[j] = std::min(row[j], twoAbove[j - 2] + 1);
    }
  }
  return row.back();
}

static std::string normalize(std::string_view name) {
  std::string plain = toLower(name);
  std::ranges::replace(plain, '_', '-');
  return plain;
}

std::string findClosest(std::string_view given,
                        std::span<const std::string> names) {
  constexpr size_t kMostEdits = 3, kShortestPart = 4;
  std::string word = normalize(given), closest;
  size_t allowed = std::min((word.size() + 1) / 3, kMostEdits);
  size_t fewest = SIZE_MAX;
  for (const std::string &name : names) {
    std::string other = normalize(name);
    // Such as "warmup" for "warmup-steps", or "regression" for "regress".
    bool isPart = std::min(word.size(), other.size()) >= kShortestPart &&
                  (other.starts_with(word) || word.starts_with(other));
    if (!isPart && word.size() > other.size() + allowed)
      continue;
    size_t edits = countEdits(word, other);
    if ((isPart || edits <= allowed) && edits < fewest) {
      fewest = edits;
      closest = name;
    }
  }
  return closest;
}

std::string suggest(std::string_view name) {
  return name.empty() ? "" : fmt::format(". Did you mean {}?", name);
}

std::string describeBadChoice(std::string_view option, std::string_view given,
                              std::span<const std::string> choices) {
  std::string closest = findClosest(given, choices);
  return fmt::format("{} {} is not supported{} Choose from: {}", option, given,
                     closest.empty() ? "." : suggest(closest),
                     fmt::join(choices, ", "));
}

} // namespace cogway::runtime
