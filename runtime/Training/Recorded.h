// What the compiler needs to know about a run that it is about to resume.

#ifndef COGWAY_RUNTIME_TRAINING_RECORDED_H
#define COGWAY_RUNTIME_TRAINING_RECORDED_H

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace cogway::runtime {

/// What the defaults that depend on the machine resolved to. Each is empty if
/// no checkpoint holds it.
struct Recorded {
  std::string precision;
  bool isCompressed = false;
  /// The next two are for this many ranks.
  int64_t ranks = 1;
  std::optional<int64_t> microBatchSize;
  /// Only under `--batch-tokens`.
  std::optional<int64_t> maxTokens;
};

/// Reads the newest checkpoint of the run in the folder `output`.
Recorded readRecorded(const std::filesystem::path &output);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TRAINING_RECORDED_H
