// A TensorBoard event file, with a scalar for each figure in metrics.jsonl.

#ifndef COGWAY_RUNTIME_TRAINING_EVENTS_H
#define COGWAY_RUNTIME_TRAINING_EVENTS_H

#include "runtime/Support/Files.h"
#include "runtime/Support/Json.h"

#include <cstdint>
#include <filesystem>
#include <string>

namespace cogway::runtime {

class EventLog {
public:
  /// Continues the file from `step`, and drops what `MetricsLog` drops.
  EventLog(const std::filesystem::path &path, int64_t step);

  /// Adds the numbers in a line of metrics.jsonl.
  void add(const JsonObject &line);

  void flush();
  void sync();

private:
  OpenFile file;
  std::string unwritten;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TRAINING_EVENTS_H
