// Runs a program's entry points on a device. It knows nothing about models.

#ifndef COGWAY_RUNTIME_EXECUTOR_EXECUTOR_H
#define COGWAY_RUNTIME_EXECUTOR_EXECUTOR_H

#include "runtime/Executor/Device.h"
#include "runtime/Executor/StateStore.h"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace cogway::runtime {

/// To use an entry point: set the dimensions, write its inputs, call it and
/// read its outputs. After the first few times, none of these allocates. An
/// unknown name or a wrong size is an `Error`.
///
/// A call may still be running when it returns. Only `wait`, and the functions
/// that are named `read`, wait for the device.
class Executor final : public StateStore {
public:
  Executor(Program program, std::unique_ptr<Device> device, Group &group);

  const Program &getProgram() const override { return program; }
  Device &getDevice() { return *device; }
  /// The ranks that take part in the program's collectives.
  Group &getGroup() { return *group; }
  /// For a program with no collectives, whose ranks need not keep in step.
  void setGroup(Group &next) { group = &next; }
  /// What this rank has sent in them so far.
  int64_t getBytesSent() const { return bytesSent; }

  /// A dimension starts at its bound, and keeps its value between calls.
  void setDimension(std::string_view name, int64_t value);

  /// The same, if the program has that dimension.
  void offerDimension(std::string_view name, int64_t value);

  /// A port's size in bytes, at the dimensions' current values.
  int64_t getInputBytes(std::string_view entry, std::string_view name) const;
  int64_t getOutputBytes(std::string_view entry, std::string_view name) const;

  /// `bytes` must have exactly the port's current size.
  void writeInput(std::string_view entry, std::string_view name,
                  std::span<const std::byte> bytes);
  void readOutput(std::string_view entry, std::string_view name,
                  std::span<std::byte> bytes);

  /// Like `readOutput`, but `bytes` must last until `wait` has filled them.
  /// Other calls may come between the two.
  void requestOutput(std::string_view entry, std::string_view name,
                     std::span<std::byte> bytes);
  void wait() { device->wait(); }

  void writeState(std::string_view name, std::span<const std::byte> bytes,
                  int64_t start = 0) override;
  void readState(std::string_view name, std::span<std::byte> bytes,
                 int64_t start = 0) override;

  std::span<const std::byte> viewState(std::string_view name) override;

  void call(std::string_view entry);

  /// Receives each probe of an eager program, as soon as its dispatch has run.
  /// If it throws, the call ends there.
  using Observer =
      std::function<void(const schema::Entry &, const schema::Probe &)>;
  void setObserver(Observer next) { observer = std::move(next); }

  /// For the observer: a probe's shape at the dimensions' current values, and
  /// its contents from byte `start` on.
  std::vector<int64_t> getShape(const schema::Probe &probe) const;
  void readProbe(const schema::Probe &probe, std::span<std::byte> bytes,
                 int64_t start);

  /// Receives each tensor that the program sends, in the middle of the call. It
  /// may read so many bytes from the port's offset, through the device.
  using Sender = std::function<void(const schema::Port &, int64_t bytes)>;
  void setSender(Sender next) { sender = std::move(next); }

  /// While this is on, every dispatch is timed.
  void setProfiling(bool enabled) { profiling = enabled; }
  Profile &getProfile() { return profile; }

private:
  void begin(const schema::Entry &entry);
  void observe(const schema::Entry &entry, const schema::Dispatch &dispatch);
  void send(const schema::Entry &entry, const schema::Port &tensor);
  void repeat(const schema::Repeat &repeat);
  void start(const schema::Start &start);

  Program program;
  std::unique_ptr<Device> device;
  Group *group;
  std::vector<int64_t> dimensions;
  /// Kept between collectives only so that its memory is.
  std::vector<Transfer> transfers;
  int64_t bytesSent = 0;
  Profile profile;
  bool profiling = false;
  Observer observer;
  Sender sender;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_EXECUTOR_EXECUTOR_H
