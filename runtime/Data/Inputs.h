// Finds the files that a data option means.

#ifndef COGWAY_RUNTIME_DATA_INPUTS_H
#define COGWAY_RUNTIME_DATA_INPUTS_H

#include "runtime/Data/Rules.h"

#include <span>
#include <string>
#include <vector>

namespace cogway::runtime {

struct Input {
  std::string path;
  /// The file that translates this one line by line, if this is parallel text.
  std::string targetPath{};
};

/// Each of `patterns` is a file or a glob, or several with commas between. If
/// `rules` names languages, it may also be a file's name without their suffix.
std::vector<Input> listInputs(std::span<const std::string> patterns,
                              const DataRules &rules);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_INPUTS_H
