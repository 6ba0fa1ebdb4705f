#include "runtime/Executor/Executor.h"

#include "runtime/ABI/Exchange.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"

#include <algorithm>
#include <utility>

namespace cogway::runtime {

static const schema::Port &getInput(const Program &program,
                                    std::string_view entry,
                                    std::string_view name) {
  return getByName(program.getEntry(entry).inputs(), "input", name);
}

static const schema::Port &getOutput(const Program &program,
                                     std::string_view entry,
                                     std::string_view name) {
  return getByName(program.getEntry(entry).outputs(), "output", name);
}

/// The arena offset of `port`, whose current size must be `bytes`.
static int64_t locatePort(const schema::Port &port,
                          std::span<const int64_t> dimensions, int64_t bytes) {
  int64_t expected = std::min(getPortBytes(port, dimensions), port.bytes());
  if (bytes != expected)
    fail("'{}' holds {} bytes, not {}", port.name()->string_view(), expected,
         bytes);
  return port.offset();
}

/// The arena offset of a part of a state.
static int64_t locateState(const Program &program, std::string_view name,
                           int64_t start, int64_t bytes) {
  const schema::State &state = getByName(program->states(), "state", name);
  if (start < 0 || start > state.bytes() - bytes)
    fail("{} bytes from byte {} are outside '{}', which has {}", bytes, start,
         name, state.bytes());
  return state.offset() + start;
}

Executor::Executor(Program program, std::unique_ptr<Device> device,
                   Group &group)
    : program(std::move(program)), device(std::move(device)), group(&group),
      dimensions(this->program.getBounds()), profile(this->program) {
  for (const schema::State *state : *this->program->states())
    if (state->contents())
      this->device->write(state->offset(),
                          std::as_bytes(asSpan(*state->contents())));
}

void Executor::offerDimension(std::string_view name, int64_t value) {
  if (program.findDimension(name))
    setDimension(name, value);
}

void Executor::setDimension(std::string_view name, int64_t value) {
  std::optional<size_t> index = program.findDimension(name);
  if (!index)
    fail("the program has no dimension '{}'", name);
  int64_t bound = program.getBound(name);
  if (value < 0 || value > bound)
    fail("dimension '{}' cannot be {}: its bound is {}", name, value, bound);
  dimensions[*index] = value;
}

int64_t Executor::getInputBytes(std::string_view entry,
                                std::string_view name) const {
  return getPortBytes(getInput(program, entry, name), dimensions);
}

int64_t Executor::getOutputBytes(std::string_view entry,
                                 std::string_view name) const {
  return getPortBytes(getOutput(program, entry, name), dimensions);
}

void Executor::writeInput(std::string_view entry, std::string_view name,
                          std::span<const std::byte> bytes) {
  const schema::Port &port = getInput(program, entry, name);
  device->write(locatePort(port, dimensions, std::ssize(bytes)), bytes);
}

void Executor::readOutput(std::string_view entry, std::string_view name,
                          std::span<std::byte> bytes) {
  requestOutput(entry, name, bytes);
  wait();
}

void Executor::requestOutput(std::string_view entry, std::string_view name,
                             std::span<std::byte> bytes) {
  const schema::Port &port = getOutput(program, entry, name);
  device->startRead(locatePort(port, dimensions, std::ssize(bytes)), bytes);
}

void Executor::writeState(std::string_view name,
                          std::span<const std::byte> bytes, int64_t start) {
  device->write(locateState(program, name, start, std::ssize(bytes)), bytes);
}

void Executor::readState(std::string_view name, std::span<std::byte> bytes,
                         int64_t start) {
  device->startRead(locateState(program, name, start, std::ssize(bytes)),
                    bytes);
  wait();
}

std::span<const std::byte> Executor::viewState(std::string_view name) {
  if (isForGpu(*program->executable()))
    return {};
  const schema::State &state = getByName(program->states(), "state", name);
  return device->getArena().subspan(state.offset(), state.bytes());
}

std::vector<int64_t> Executor::getShape(const schema::Probe &probe) const {
  std::vector<int64_t> shape;
  for (const schema::Extent *extent : *probe.tensor()->shape())
    shape.push_back(evaluateExtent(*extent, dimensions));
  return shape;
}

void Executor::readProbe(const schema::Probe &probe, std::span<std::byte> bytes,
                         int64_t start) {
  const schema::Port &tensor = *probe.tensor();
  if (start < 0 || start > tensor.bytes() - std::ssize(bytes))
    fail("{} bytes from byte {} are outside the result of {}", bytes.size(),
         start, probe.source()->string_view());
  device->startRead(tensor.offset() + start, bytes);
  wait();
}

void Executor::call(std::string_view entry) {
  const schema::Entry &called = program.getEntry(entry);
  begin(called);
  for (const schema::Command *command : *called.commands()) {
    if (const schema::Dispatch *dispatch = command->action_as_Dispatch()) {
      device->launch({dispatch, 0, dimensions});
      if (observer && dispatch->probes())
        observe(called, *dispatch);
    } else if (const schema::Repeat *loop = command->action_as_Repeat()) {
      repeat(*loop);
    } else if (const schema::Start *collective = command->action_as_Start()) {
      start(*collective);
    } else if (const schema::Send *sent = command->action_as_Send()) {
      send(called, *sent->tensor());
    } else {
      device->awaitCollective();
    }
  }
  device->finish();
}

void Executor::begin(const schema::Entry &entry) {
  device->begin(entry, profiling ? &profile : nullptr);
}

/// To the device, the call ends here and another starts.
void Executor::observe(const schema::Entry &entry,
                       const schema::Dispatch &dispatch) {
  device->finish();
  for (const schema::Probe *probe : *dispatch.probes())
    observer(entry, *probe);
  begin(entry);
}

void Executor::send(const schema::Entry &entry, const schema::Port &tensor) {
  if (!sender)
    fail("the program sends gradients, but has no servers");
  device->finish();
  sender(tensor, getPortBytes(tensor, dimensions));
  begin(entry);
}

void Executor::start(const schema::Start &start) {
  bool reduces = start.kind() != schema::CollectiveKind::AllGather;
  bool gathers = start.kind() != schema::CollectiveKind::ReduceScatter;
  std::byte *arena = device->getArena().data();
  transfers.clear();
  for (const schema::Transfer *transfer : *start.transfers()) {
    int64_t part = evaluateExtent(*transfer->part(), dimensions);
    int64_t whole = evaluateExtent(*transfer->whole(), dimensions);
    if (multiplySizes(part, group->getSize()) < whole)
      fail("the program is for more than {}",
           formatCount(group->getSize(), "rank"));
    transfers.push_back({arena + transfer->source(),
                         arena + transfer->destination(), part, whole});
    bytesSent += getElementBytes(start.element()) *
                 abi::countTraffic(reduces, gathers, whole, part,
                                   group->getRank(), group->getSize());
  }
  device->start({start.kind(), start.element(), transfers});
}

void Executor::repeat(const schema::Repeat &repeat) {
  uint32_t chunk = repeat.chunk();
  int64_t bound = program->dimensions()->Get(chunk)->bound();
  int64_t rows = evaluateExtent(*repeat.rows(), dimensions);
  int64_t outerValue = dimensions[chunk];
  for (int64_t iteration = 0; rows > 0; ++iteration, rows -= bound) {
    dimensions[chunk] = std::min(rows, bound);
    for (const schema::Command *command : *repeat.commands())
      device->launch({command->action_as_Dispatch(), iteration, dimensions});
  }
  dimensions[chunk] = outerValue;
}

} // namespace cogway::runtime
