// Reads the rows that have token ids in place of text.

#ifndef COGWAY_RUNTIME_DATA_TOKENROWS_H
#define COGWAY_RUNTIME_DATA_TOKENROWS_H

#include "runtime/Data/Rules.h"
#include "runtime/Support/Json.h"

#include <optional>

namespace cogway::runtime {

/// Nothing if the row has no tokens. It leaves a class or a value to the
/// caller, and gives each token of `classify-tokens` its place in the row.
std::optional<Example> readTokens(const JsonObject &row,
                                  const DataRules &rules);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_TOKENROWS_H
