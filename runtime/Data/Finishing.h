// The last things that are done to an example, whether it is from a file or
// from memory.

#ifndef COGWAY_RUNTIME_DATA_FINISHING_H
#define COGWAY_RUNTIME_DATA_FINISHING_H

#include "runtime/Data/Rows.h"
#include "runtime/Support/Random.h"

namespace cogway::runtime {

class Tokenizer;

/// Gives the row's examples their labels. A class is an index into `census`.
void setLabels(Row &row, const RowReader &reader, const DataRules &rules,
               LabelCensus &census);

/// Draws any masks, for which it needs the `tokenizer`, and turns those indices
/// into classes.
void finishExample(Example &example, const DataRules &rules,
                   const Tokenizer *tokenizer,
                   std::span<const int32_t> classOfLabel, Random &random);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_FINISHING_H
