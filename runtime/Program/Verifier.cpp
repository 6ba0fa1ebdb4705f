#include "runtime/Program/Verifier.h"

#include "runtime/Program/Program.h"
#include "runtime/Support/Error.h"

#include <algorithm>
#include <optional>
#include <set>

namespace cogway::runtime {
namespace {

/// Far above any machine's memory, and far enough below 2^63 that sizes can be
/// rounded up, or multiplied by a thread count, without overflow.
constexpr int64_t kMaxBytes = int64_t{1} << 48;

void verifyRange(std::string_view what, int64_t value, int64_t low,
                 int64_t high) {
  if (value < low || value > high)
    fail("{} is {}, outside [{}, {}]", what, value, low, high);
}

/// FlatBuffers checks only that a list starts on a multiple of four bytes.
template <typename T>
void verifyAligned(const flatbuffers::Vector<T> &list) {
  if (list.size() > 0 &&
      reinterpret_cast<uintptr_t>(list.Data()) % alignof(int64_t) != 0)
    fail("a list is misaligned");
}

/// Checks each item, naming it in any error. Names must be unique.
template <typename T, typename Check>
void verifyEach(const TableList<T> &items, std::string_view kind,
                const Check &check) {
  std::set<std::string_view> names;
  for (const T *item : items) {
    std::string_view name = item->name()->string_view();
    atPlace(fmt::format("{} '{}'", kind, name), [&] {
      if (!names.insert(name).second)
        fail("the name is used twice");
      check(*item);
    });
  }
}

class Verifier {
public:
  explicit Verifier(const schema::Program &program) : program(program) {}

  void run() {
    verifyRange("the arena's size", program.arena_bytes(), 0, kMaxBytes);
    verifyEach(*program.dimensions(), "dimension", [&](const auto &dimension) {
      verifyRange("the bound", dimension.bound(), 0, kMaxBytes);
      bounds.push_back(dimension.bound());
    });
    for (const schema::Kernel *kernel : *program.executable()->kernels())
      atPlace(fmt::format("kernel '{}'", kernel->name()->string_view()),
              [&] { verifyKernel(*kernel); });
    verifyEach(*program.states(), "state",
               [&](const auto &state) { verifyState(state); });
    verifyEach(*program.entries(), "entry point",
               [&](const auto &entry) { verifyEntry(entry); });
    if (program.recipe())
      verifyRecipe(*program.recipe());
  }

private:
  void verifySlice(int64_t offset, int64_t bytes) const {
    if (offset < 0 || bytes < 0 ||
        addSizes(offset, bytes) > program.arena_bytes())
      fail("{} bytes at offset {} are outside the arena of {} bytes", bytes,
           offset, program.arena_bytes());
  }

  void verifyKernel(const schema::Kernel &kernel) const {
    int64_t imageBytes = program.executable()->image()->size();
    verifyRange("the offset", kernel.offset(), 0, imageBytes - 1);
    verifyRange("the scratch size", kernel.scratch_bytes(), 0, kMaxBytes);
  }

  void verifyState(const schema::State &state) const {
    if (state.role() > schema::Role::MAX)
      fail("unknown role {}", static_cast<int>(state.role()));
    verifyAligned(*state.shape());
    int64_t bytes =
        getTensorBytes(getShape(state), getElementBytes(state.element()));
    if (state.bytes() != bytes)
      fail("it has {} bytes but its shape needs {}", state.bytes(), bytes);
    verifySlice(state.offset(), state.bytes());
  }

  void verifyEntry(const schema::Entry &entry) const {
    auto verifyPort = [&](const schema::Port &port) {
      int64_t bytes = getPortBytes(port, bounds);
      if (port.bytes() < bytes)
        fail("it has {} bytes but its shape needs {}", port.bytes(), bytes);
      verifySlice(port.offset(), port.bytes());
    };
    verifyEach(*entry.inputs(), "input", verifyPort);
    verifyEach(*entry.outputs(), "output", verifyPort);
    verifyCommands(*entry.commands(), std::nullopt);
  }

  /// `iterations` is the most that the enclosing repeat, if any, can make.
  void verifyCommands(const TableList<schema::Command> &commands,
                      std::optional<int64_t> iterations) const {
    for (const schema::Command *command : commands) {
      if (const schema::Dispatch *dispatch = command->action_as_Dispatch())
        verifyDispatch(*dispatch, iterations.value_or(1));
      else if (!command->action_as_Repeat())
        fail("unknown command {}", static_cast<int>(command->action_type()));
      else if (iterations)
        fail("repeats are nested");
      else
        verifyRepeat(*command->action_as_Repeat());
    }
  }

  void verifyRepeat(const schema::Repeat &repeat) const {
    verifyRange("a repeat's chunk dimension", repeat.chunk(), 0,
                std::ssize(bounds) - 1);
    int64_t chunk = bounds[repeat.chunk()];
    if (chunk == 0)
      fail("a repeat's chunk is empty");
    int64_t rows = std::max<int64_t>(evaluateExtent(*repeat.rows(), bounds), 1);
    verifyCommands(*repeat.commands(), (rows - 1) / chunk + 1);
  }

  void verifyDispatch(const schema::Dispatch &dispatch,
                      int64_t iterations) const {
    int64_t kernels = program.executable()->kernels()->size();
    verifyRange("a dispatch's kernel", dispatch.kernel(), 0, kernels - 1);
    verifyAligned(*dispatch.bindings());
    for (const schema::Binding *binding : *dispatch.bindings()) {
      verifySlice(binding->offset(), binding->bytes());
      // The last chunk may be short, so only its start is certain.
      verifySlice(addSizes(binding->offset(),
                           multiplySizes(binding->stride(), iterations - 1)),
                  0);
    }
  }

  static void verifyRecipe(const schema::Recipe &recipe) {
    verifyRange("the batch size", recipe.batch_size(), 1, INT32_MAX);
    verifyRange("the maximum length", recipe.max_length(), 1, INT32_MAX);
    verifyRange("the vocabulary size", recipe.vocabulary_size(), 1, INT32_MAX);
    verifyRange("the class count", recipe.class_count(), 1, INT32_MAX);
    verifyEach(*recipe.files(), "file", [](const schema::File &file) {
      std::string_view name = file.name()->string_view();
      if (name.empty() || name.starts_with('.') ||
          name.find('/') != std::string_view::npos)
        fail("it is not a plain file name");
    });
  }

  const schema::Program &program;
  std::vector<int64_t> bounds;
};

} // namespace

void verifyProgram(std::span<const uint8_t> bytes) {
  if (bytes.size() < 2 * sizeof(flatbuffers::uoffset_t) ||
      bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE ||
      !schema::ProgramBufferHasIdentifier(bytes.data()))
    fail("it is not in Cogway's format");
  flatbuffers::Verifier structure(bytes.data(), bytes.size());
  if (!schema::VerifyProgramBuffer(structure))
    fail("it is damaged, or from another version of Cogway");
  const schema::Program &program = *schema::GetProgram(bytes.data());
  if (program.version() != schema::Version::Current)
    fail("it has format version {}, but this runtime reads version {}",
         static_cast<uint32_t>(program.version()),
         static_cast<uint32_t>(schema::Version::Current));
  Verifier(program).run();
}

} // namespace cogway::runtime
