#include "runtime/Executor/Executor.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Stopwatch.h"

#include <algorithm>
#include <utility>

namespace cogway::runtime {

/// A dispatch with room for its buffers' addresses, or a repeat with its body.
struct Executor::Command {
  const schema::Dispatch *dispatch = nullptr;
  std::vector<void *> buffers;

  const schema::Repeat *repeat = nullptr;
  std::vector<Command> body;
};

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

Executor::Executor(Program program, std::unique_ptr<Device> device)
    : program(std::move(program)), device(std::move(device)),
      arena(this->device->getArena().data()) {
  for (const schema::Dimension *dimension : *this->program->dimensions())
    dimensions.push_back(dimension->bound());
  for (const schema::Entry *entry : *this->program->entries())
    entries.emplace(entry, resolve(*entry->commands()));
  for (const schema::Kernel *kernel : *this->program->executable()->kernels())
    profile.push_back({.name = kernel->name()->str()});
}

Executor::Executor(Executor &&) noexcept = default;
Executor::~Executor() = default;

std::vector<Executor::Command>
Executor::resolve(const TableList<schema::Command> &list) {
  std::vector<Command> commands;
  for (const schema::Command *source : list) {
    Command &command = commands.emplace_back();
    command.dispatch = source->action_as_Dispatch();
    command.repeat = source->action_as_Repeat();
    if (command.dispatch)
      command.buffers.resize(command.dispatch->bindings()->size());
    else
      command.body = resolve(*command.repeat->commands());
  }
  return commands;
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
  const schema::Port &port = getOutput(program, entry, name);
  device->read(locatePort(port, dimensions, std::ssize(bytes)), bytes);
}

void Executor::writeState(std::string_view name,
                          std::span<const std::byte> bytes, int64_t start) {
  device->write(locateState(program, name, start, std::ssize(bytes)), bytes);
}

void Executor::readState(std::string_view name, std::span<std::byte> bytes,
                         int64_t start) {
  device->read(locateState(program, name, start, std::ssize(bytes)), bytes);
}

void Executor::call(std::string_view entry) {
  std::vector<Command> &commands = entries.at(&program.getEntry(entry));
  device->begin();
  for (Command &command : commands) {
    if (command.dispatch)
      dispatch(command, 0);
    else
      repeat(command);
  }
  device->finish();
}

void Executor::dispatch(Command &command, int64_t iteration) {
  const schema::Dispatch &source = *command.dispatch;
  void **buffer = command.buffers.data();
  for (const schema::Binding *binding : *source.bindings())
    *buffer++ = arena + binding->offset() + iteration * binding->stride();
  Launch launch{source.kernel(), command.buffers.data(), dimensions.data(),
                source.scalars()->data()};
  if (!profiling) {
    device->launch(launch);
    return;
  }
  Stopwatch stopwatch;
  device->launch(launch);
  device->finish();
  profile[launch.kernel].seconds += stopwatch.getSeconds();
  ++profile[launch.kernel].calls;
  device->begin();
}

void Executor::repeat(Command &command) {
  uint32_t chunk = command.repeat->chunk();
  int64_t bound = program->dimensions()->Get(chunk)->bound();
  int64_t rows = evaluateExtent(*command.repeat->rows(), dimensions);
  int64_t outerValue = dimensions[chunk];
  for (int64_t iteration = 0; rows > 0; ++iteration, rows -= bound) {
    dimensions[chunk] = std::min(rows, bound);
    for (Command &inner : command.body)
      dispatch(inner, iteration);
  }
  dimensions[chunk] = outerValue;
}

} // namespace cogway::runtime
