#include "runtime/Training/Events.h"

#include "runtime/Records/RecordFile.h"
#include "runtime/Support/Error.h"

#include <fcntl.h>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include <chrono>

namespace cogway::runtime {
namespace {

// The fields of TensorFlow's `Event`, `Summary` and `Summary.Value`.
constexpr uint32_t kWallTime = 1;
constexpr uint32_t kStep = 2;
constexpr uint32_t kFileVersion = 3;
constexpr uint32_t kEventSummary = 5;
constexpr uint32_t kValue = 1;
constexpr uint32_t kTag = 1;
constexpr uint32_t kSimpleValue = 2;

std::string startEvent(int64_t step) {
  std::string event;
  protozero::pbf_writer writer(event);
  std::chrono::duration<double> now =
      std::chrono::system_clock::now().time_since_epoch();
  writer.add_double(kWallTime, now.count());
  writer.add_int64(kStep, step);
  return event;
}

/// The length of the events up to the first of `step`, which is that step's own
/// or, for step 0, the file's version.
size_t measureThrough(const std::filesystem::path &path, int64_t step) {
  size_t length = 0;
  try {
    RecordReader reader(path);
    for (std::string event; reader.read(event);) {
      protozero::pbf_reader fields(event);
      int64_t recorded = fields.next(kStep, protozero::pbf_wire_type::varint)
                             ? fields.get_int64()
                             : 0;
      if (recorded <= step)
        length += frameRecord(event).size();
      if (recorded >= step)
        break;
    }
  } catch (const Error &) {
    // A crash can leave anything after the last synced event.
    return length;
  }
  return length;
}

} // namespace

EventLog::EventLog(const std::filesystem::path &path, int64_t step)
    : file(path, O_WRONLY | O_CREAT | O_APPEND) {
  size_t length = measureThrough(path, step);
  std::filesystem::resize_file(path, length);
  if (length > 0)
    return;
  std::string event = startEvent(0);
  protozero::pbf_writer(event).add_string(kFileVersion, "brain.Event:2");
  unwritten = frameRecord(event);
}

void EventLog::add(const JsonObject &line) {
  std::string summary;
  for (const std::string &name : line.getNames()) {
    if (name == "step" || !line.isNumber(name))
      continue;
    std::string value;
    protozero::pbf_writer writer(value);
    writer.add_string(kTag, name);
    writer.add_float(kSimpleValue, static_cast<float>(line.getNumber(name)));
    protozero::pbf_writer(summary).add_message(kValue, value);
  }
  std::string event = startEvent(line.getInteger("step"));
  protozero::pbf_writer(event).add_message(kEventSummary, summary);
  unwritten += frameRecord(event);
}

void EventLog::flush() {
  file.write(unwritten);
  unwritten.clear();
}

void EventLog::sync() {
  flush();
  file.sync();
}

} // namespace cogway::runtime
