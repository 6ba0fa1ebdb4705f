#include "runtime/Training/Metrics.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Json.h"
#include "runtime/Support/Text.h"

#include <fcntl.h>

namespace cogway::runtime {

JsonWriter StepMetrics::describe(Task task) const {
  JsonWriter record;
  record.addInteger("step", step)
      .addNumber("loss", scores.loss)
      .addNumber("learning_rate", learningRate)
      .addNumber("grad_norm", gradNorm)
      .addInteger("tokens", tokens)
      .addNumber("seconds", seconds)
      .addBool("skipped", skipped);
  if (lossScale)
    record.addNumber("loss_scale", *lossScale);
  if (bytesSent)
    record.addInteger("bytes_sent", *bytesSent);
  return scores.addDetailsTo(record, task);
}

/// The line's record, unless it comes after that of `step`.
static std::optional<JsonObject> parseThrough(std::string_view line,
                                              int64_t step) {
  try {
    JsonObject record = JsonObject::parse(line);
    int64_t recorded = record.getInteger("step");
    if (recorded < step || (recorded == step && record.has("skipped")))
      return record;
    return std::nullopt;
  } catch (const Error &) {
    // A crash can leave anything after the last synced line.
    return std::nullopt;
  }
}

/// Adds the whole lines up to that of `step` to `curve`, and returns their
/// length.
static size_t replayThrough(const MappedFile &file, int64_t step,
                            LossCurve &curve) {
  std::string_view log = file.getContents();
  Trail trail(file);
  size_t length = 0;
  for (std::string_view rest = log; !rest.empty(); trail.advanceTo(rest)) {
    std::string_view line = takeLine(rest);
    std::optional<JsonObject> record = parseThrough(line, step);
    if (length + line.size() == log.size() || !record)
      break;
    curve.add(*record);
    length += line.size() + 1;
  }
  return length;
}

MetricsLog::MetricsLog(const std::filesystem::path &path,
                       const std::filesystem::path &eventsPath, int64_t step)
    : events(eventsPath, step), file(path, O_WRONLY | O_CREAT | O_APPEND) {
  size_t length = replayThrough(MappedFile(path), step, curve);
  std::filesystem::resize_file(path, length);
}

void MetricsLog::add(const JsonWriter &record) {
  unwritten += record.getLine();
  JsonObject figures = JsonObject::parse(record.getText());
  events.add(figures);
  curve.add(figures);
}

void MetricsLog::flush() {
  file.write(unwritten);
  unwritten.clear();
  events.flush();
}

void MetricsLog::sync() {
  flush();
  file.sync();
  events.sync();
}

} // namespace cogway::runtime
