// The training of byte-pair encoding, after Sennrich, Haddow and Birch.

#ifndef COGWAY_RUNTIME_TOKENIZER_LEARNMERGES_H
#define COGWAY_RUNTIME_TOKENIZER_LEARNMERGES_H

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

namespace cogway::runtime {

using WordCounts = std::unordered_map<std::string, int64_t>;

/// Starts from the characters of the words, and joins the most frequent
/// neighbours until there are `most` new pieces or no pair occurs twice.
/// Returns those pieces in that order, which depends on the counts alone.
std::vector<std::string> learnMerges(WordCounts words, int64_t most);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_LEARNMERGES_H
