// Finds the classes of training data, before there is a program.

#ifndef COGWAY_RUNTIME_DATA_CLASSES_H
#define COGWAY_RUNTIME_DATA_CLASSES_H

#include "runtime/Data/Rules.h"

#include <span>
#include <string>
#include <vector>

namespace cogway::runtime {

/// The names of the classes of `classify` or `classify-tokens`, in the order of
/// their numbers. `patterns` are those of `--data`. It needs no tokenizer, and
/// prints nothing.
///
/// `known` are the classes that the model has: its `id2label`, or LABEL_0 and
/// so on for a number that was asked for. They are the result if each label is
/// one of them, by name or by number. So they are if the others look like
/// slips, which reading the data for training then reports.
std::vector<std::string> findClasses(std::span<const std::string> patterns,
                                     Task task, const ColumnNames &columns,
                                     std::span<const std::string> known = {},
                                     int threads = 0);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_CLASSES_H
