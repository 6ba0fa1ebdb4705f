#include "test/runtime/ProgramBuilder.h"

#include <algorithm>
#include <array>
#include <bit>

namespace cogway::runtime {

/// Code that jumps to the address in the eight bytes after it.
#ifdef __x86_64__
static constexpr const char *kArchitecture = "x86_64";
// jmp [rip + 2]
static constexpr std::array<uint8_t, 8> kJump{0xff, 0x25, 2, 0, 0, 0, 0, 0};
#else
static constexpr const char *kArchitecture = "aarch64";
// ldr x16, .+8; br x16
static constexpr std::array<uint8_t, 8> kJump{0x50, 0, 0,    0x58,
                                              0,    2, 0x1f, 0xd6};
#endif

template <typename T>
static T &append(std::vector<std::unique_ptr<T>> &list) {
  return *list.emplace_back(std::make_unique<T>());
}

ProgramBuilder::ProgramBuilder() {
  program.version = schema::Version::Current;
  program.executable = std::make_unique<schema::ExecutableT>();
  program.executable->target = "test";
  program.executable->architecture = kArchitecture;
}

void ProgramBuilder::addDimension(const std::string &name, int64_t bound) {
  schema::DimensionT &dimension = append(program.dimensions);
  dimension.name = name;
  dimension.bound = bound;
}

schema::Binding ProgramBuilder::addState(const std::string &name,
                                         schema::Role role,
                                         const std::vector<int64_t> &shape) {
  schema::Binding slice = allocate(getTensorBytes(shape, sizeof(float)));
  schema::StateT &state = append(program.states);
  state.name = name;
  state.role = role;
  state.shape = shape;
  state.offset = slice.offset();
  state.bytes = slice.bytes();
  return slice;
}

schema::EntryT &ProgramBuilder::addEntry(const std::string &name) {
  schema::EntryT &entry = append(program.entries);
  entry.name = name;
  return entry;
}

schema::Binding
ProgramBuilder::addPort(std::vector<std::unique_ptr<schema::PortT>> &ports,
                        const std::string &name,
                        const std::vector<Size> &shape) {
  schema::PortT &port = append(ports);
  port.name = name;
  port.bytes = sizeof(float);
  for (const Size &size : shape) {
    port.shape.push_back(makeExtent(size));
    port.bytes *=
        size.constant +
        (size.dimension.empty()
             ? 0
             : program.dimensions[getDimensionIndex(size.dimension)]->bound);
  }
  schema::Binding slice = allocate(port.bytes);
  port.offset = slice.offset();
  return slice;
}

void ProgramBuilder::addDispatch(CommandList &commands, abi::Kernel kernel,
                                 const std::vector<schema::Binding> &bindings,
                                 const std::vector<int32_t> &scalars) {
  schema::ExecutableT &executable = *program.executable;
  schema::DispatchT dispatch;
  dispatch.kernel = executable.kernels.size();
  dispatch.bindings = bindings;
  dispatch.scalars = scalars;

  schema::KernelT &entry = append(executable.kernels);
  entry.name = fmt::format("kernel{}", dispatch.kernel);
  entry.offset = std::ssize(executable.image);
  entry.scratch_bytes = 100;
  for (const auto &bytes : {kJump, std::bit_cast<decltype(kJump)>(kernel)})
    executable.image.insert(executable.image.end(), bytes.begin(), bytes.end());
  append(commands).action.Set(std::move(dispatch));
}

CommandList &ProgramBuilder::addRepeat(CommandList &commands, const Size &rows,
                                       const std::string &chunk) {
  schema::RepeatT repeat;
  repeat.rows = makeExtent(rows);
  repeat.chunk = getDimensionIndex(chunk);
  schema::ActionUnion &action = append(commands).action;
  action.Set(std::move(repeat));
  return action.AsRepeat()->commands;
}

std::vector<uint8_t> ProgramBuilder::serialize() const {
  flatbuffers::FlatBufferBuilder builder;
  schema::FinishProgramBuffer(builder,
                              schema::CreateProgram(builder, &program));
  return {builder.GetBufferPointer(),
          builder.GetBufferPointer() + builder.GetSize()};
}

schema::Binding ProgramBuilder::allocate(int64_t bytes) {
  int64_t offset = program.arena_bytes;
  program.arena_bytes +=
      (bytes + abi::kAlignment - 1) / abi::kAlignment * abi::kAlignment;
  return {offset, bytes, 0};
}

uint32_t ProgramBuilder::getDimensionIndex(const std::string &name) const {
  return std::ranges::find(program.dimensions, name,
                           &schema::DimensionT::name) -
         program.dimensions.begin();
}

std::unique_ptr<schema::ExtentT>
ProgramBuilder::makeExtent(const Size &size) const {
  auto extent = std::make_unique<schema::ExtentT>();
  append(extent->terms).coefficient = size.constant;
  if (!size.dimension.empty()) {
    schema::TermT &term = append(extent->terms);
    term.coefficient = 1;
    term.dimensions = {getDimensionIndex(size.dimension)};
  }
  return extent;
}

} // namespace cogway::runtime
