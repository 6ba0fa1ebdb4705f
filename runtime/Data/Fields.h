// Reads the fields that a model has named.

#ifndef COGWAY_RUNTIME_DATA_FIELDS_H
#define COGWAY_RUNTIME_DATA_FIELDS_H

#include "runtime/Data/Rules.h"
#include "runtime/Support/Json.h"

namespace cogway::runtime {

/// Whether `field` is a sequence that the model takes as `[B, length, ...]`.
bool isDense(const Field &field);
/// The `rows` of such a field.
std::string getDenseRows(std::string_view length);

/// An example of `custom`, checked against `rules.fields`. The row's other
/// members are passed over.
Example readFields(const JsonObject &row, const DataRules &rules);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_FIELDS_H
