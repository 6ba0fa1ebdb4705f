// What the compiler needs to know about a run that it is about to resume.

#ifndef COGWAY_RUNTIME_TRAINING_RECORDED_H
#define COGWAY_RUNTIME_TRAINING_RECORDED_H

#include <filesystem>
#include <optional>
#include <string>

namespace cogway::runtime {

/// The `Recipe.precision` of the run in the folder `output`, if there is one.
std::optional<std::string>
readRecordedPrecision(const std::filesystem::path &output);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TRAINING_RECORDED_H
