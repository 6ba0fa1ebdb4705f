#include "runtime/Program/Verifier.h"

#include "runtime/Program/ProductShape.h"
#include "runtime/Program/Program.h"
#include "runtime/Support/Error.h"

#include <algorithm>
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

void verifyStage(const schema::Stage &stage) {
  verifyRange("a stage's block count", stage.blocks(), 1, INT32_MAX);
  verifyRange("a stage's thread count", stage.threads(), 1, 1024);
  // No GPU gives a block more.
  verifyRange("a stage's shared memory", stage.shared_bytes(), 0, 227 << 10);
}

bool isConstant(const schema::Extent &extent) {
  return std::all_of(
      extent.terms()->begin(), extent.terms()->end(),
      [](const schema::Term *term) { return term->dimensions()->size() == 0; });
}

void verifyProduct(const schema::Kernel &kernel,
                   std::span<const int64_t> bounds) {
  using schema::Element;
  const schema::Product &product = *kernel.product();
  Element operand = product.operand_element();
  Element result = product.result_element();
  if (operand > Element::F16 || (result != Element::F32 && result != operand))
    fail("there is no product from {} to {}", schema::EnumNameElement(operand),
         schema::EnumNameElement(result));
  if (std::min({product.lhs(), product.rhs(), product.result()}) < 0)
    fail("its product lacks an operand or a result");

  auto [batch, rows, columns, depth] = evaluateProduct(product, bounds);
  // cuBLASLt holds the bytes of a row in 32 bits.
  for (int64_t extent : {batch, rows, columns, depth})
    verifyRange("an extent of its product", extent, 0, INT32_MAX / 4);
  if (product.bias() >= 0 && (depth == 0 || !isConstant(*product.depth())))
    fail("its product has a bias, but a depth that may be 0");
  bool isDepthOutermost = batch <= 1 &&
                          (product.lhs_transposed() || rows <= 1) &&
                          (!product.rhs_transposed() || columns <= 1);
  if (hasStages(kernel) && !isDepthOutermost)
    fail("its product has stages, but a depth that is not outermost");
}

/// Checks that the product's tensors fit their bindings in one iteration.
void verifyProductBindings(const schema::Product &product,
                           const schema::Dispatch &dispatch,
                           std::span<const int64_t> dimensions,
                           int64_t iteration) {
  for (const ProductTensor &tensor :
       getProductTensors(product, evaluateProduct(product, dimensions))) {
    if (tensor.binding < 0)
      continue;
    atPlace(fmt::format("a product's {}", tensor.name), [&] {
      verifyRange("the binding", tensor.binding, 0,
                  int64_t{dispatch.bindings()->size()} - 1);
      const schema::Binding &binding =
          *dispatch.bindings()->Get(tensor.binding);
      int64_t bytes = getBytesLeft(binding, iteration);
      if (tensor.bytes > bytes)
        fail("it has {} bytes but its shape needs {}", bytes, tensor.bytes);
      if ((binding.offset() | binding.stride()) %
              getElementBytes(tensor.element) !=
          0)
        fail("it is misaligned");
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
    verifyRange("the compute capability",
                program.executable()->compute_capability(), 0, INT32_MAX);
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
    verifyRange("the scratch size", kernel.scratch_bytes(), 0, kMaxBytes);
    if (!isForGpu(*program.executable())) {
      int64_t imageBytes = program.executable()->image()->size();
      verifyRange("the offset", kernel.offset(), 0, imageBytes - 1);
      return;
    }
    if (kernel.product())
      verifyProduct(kernel, bounds);
    else if (!hasStages(kernel))
      fail("it has neither stages nor a product");
    if (!hasStages(kernel))
      return;
    if (!kernel.ptx())
      fail("it has stages but no PTX");
    for (const schema::Stage *stage : *kernel.stages())
      verifyStage(*stage);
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
    verifyRange("the row count of its whole", state.shard_of(), 0,
                state.shape()->size() > 0 ? kMaxBytes : 0);
    if (state.per_rank() && state.element() != schema::Element::F32)
      fail("it differs between ranks, but is not f32");
    if (state.contents() && state.contents()->size() != bytes)
      fail("it has {} bytes but its contents {}", bytes,
           state.contents()->size());
    if (const schema::Block *block = state.block()) {
      int64_t rows = state.shape()->size() > 0 ? state.shape()->Get(0) : 1;
      verifyRange("its row count", rows, 1, block->rows());
      verifyRange("its step", block->step(), 1, INT32_MAX);
      verifyRange("its first row", block->first(), 0,
                  block->rows() - 1 - multiplySizes(rows - 1, block->step()));
      verifyRange("the size of a row", bytes / rows, 1,
                  kMaxBytes / block->rows());
    }
  }

  void verifyPort(const schema::Port &port) const {
    int64_t bytes = getPortBytes(port, bounds);
    if (port.bytes() < bytes)
      fail("it has {} bytes but its shape needs {}", port.bytes(), bytes);
    verifySlice(port.offset(), port.bytes());
  }

  void verifyEntry(const schema::Entry &entry) const {
    auto verify = [&](const schema::Port &port) { verifyPort(port); };
    verifyEach(*entry.inputs(), "input", verify);
    verifyEach(*entry.outputs(), "output", verify);
    verifyCommands(*entry.commands(), nullptr);
  }

  /// A repeat, at the bounds.
  struct Loop {
    uint32_t chunk;
    int64_t rows;
    int64_t iterations;
  };

  /// `loop` is the enclosing repeat, if any.
  void verifyCommands(const TableList<schema::Command> &commands,
                      const Loop *loop) const {
    int64_t underWay = 0;
    for (const schema::Command *command : commands) {
      if (const schema::Dispatch *dispatch = command->action_as_Dispatch()) {
        verifyDispatch(*dispatch, loop);
      } else if (const schema::Repeat *repeat = command->action_as_Repeat()) {
        if (loop)
          fail("repeats are nested");
        verifyRepeat(*repeat);
      } else if (const schema::Start *start = command->action_as_Start()) {
        if (loop)
          fail("a collective is in a repeat");
        verifyStart(*start);
        ++underWay;
      } else if (const schema::Send *send = command->action_as_Send()) {
        if (loop)
          fail("a send is in a repeat");
        atPlace("a send", [&] { verifyPort(*send->tensor()); });
      } else if (!command->action_as_Wait()) {
        fail("unknown command {}", static_cast<int>(command->action_type()));
      } else if (underWay-- == 0) {
        fail("it waits for a collective that it has not started");
      }
    }
    if (underWay > 0)
      fail("it does not wait for all of its collectives");
  }

  void verifyStart(const schema::Start &start) const {
    using Kind = schema::CollectiveKind;
    if (start.kind() > Kind::MAX || start.element() > schema::Element::I32)
      fail("a collective is of an unknown kind, or of truth values");
    auto verify = [&](int64_t offset, const schema::Extent &elements) {
      verifySlice(offset, multiplySizes(evaluateExtent(elements, bounds),
                                        getElementBytes(start.element())));
    };
    for (const schema::Transfer *transfer : *start.transfers()) {
      verify(transfer->source(), start.kind() == Kind::AllGather
                                     ? *transfer->part()
                                     : *transfer->whole());
      verify(transfer->destination(), start.kind() == Kind::ReduceScatter
                                          ? *transfer->part()
                                          : *transfer->whole());
    }
  }

  void verifyRepeat(const schema::Repeat &repeat) const {
    verifyRange("a repeat's chunk dimension", repeat.chunk(), 0,
                std::ssize(bounds) - 1);
    int64_t chunk = bounds[repeat.chunk()];
    if (chunk == 0)
      fail("a repeat's chunk is empty");
    int64_t rows = evaluateExtent(*repeat.rows(), bounds);
    Loop loop{repeat.chunk(), rows, std::max<int64_t>(rows - 1, 0) / chunk + 1};
    verifyCommands(*repeat.commands(), &loop);
  }

  void verifyDispatch(const schema::Dispatch &dispatch,
                      const Loop *loop) const {
    const TableList<schema::Kernel> &kernels = *program.executable()->kernels();
    verifyRange("a dispatch's kernel", dispatch.kernel(), 0,
                int64_t{kernels.size()} - 1);
    verifyAligned(*dispatch.bindings());
    int64_t last = loop ? loop->iterations - 1 : 0;
    for (const schema::Binding *binding : *dispatch.bindings()) {
      verifySlice(binding->offset(), binding->bytes());
      verifyRange("a binding's stride", binding->stride(), 0, kMaxBytes);
      // The last chunk may be short, so only its start is certain.
      verifySlice(
          addSizes(binding->offset(), multiplySizes(binding->stride(), last)),
          0);
    }
    if (dispatch.probes())
      for (const schema::Probe *probe : *dispatch.probes())
        atPlace("a probe", [&] { verifyPort(*probe->tensor()); });

    const schema::Product *product = kernels[dispatch.kernel()]->product();
    if (!product)
      return;
    // The chunks before the last whole one have more room.
    std::vector<int64_t> dimensions = bounds;
    for (int64_t iteration = std::max<int64_t>(last - 1, 0); iteration <= last;
         ++iteration) {
      if (loop)
        dimensions[loop->chunk] = std::min(
            bounds[loop->chunk], loop->rows - iteration * bounds[loop->chunk]);
      verifyProductBindings(*product, dispatch, dimensions, iteration);
    }
  }

  static void verifyRecipe(const schema::Recipe &recipe) {
    verifyRange("the batch size", recipe.batch_size(), 1, INT32_MAX);
    verifyRange("the maximum length", recipe.max_length(), 1, INT32_MAX);
    verifyRange("the vocabulary size", recipe.vocabulary_size(), 1, INT32_MAX);
    verifyRange("the class count", recipe.class_count(), 1, INT32_MAX);
    verifyRange("the rank count", recipe.ranks(), 1, INT32_MAX);
    if (const schema::Compression *compression = recipe.compression()) {
      verifyAligned(*compression->sparsity());
      verifyRange("the number of sparsities", compression->sparsity()->size(),
                  1, INT32_MAX);
      verifyRange("the ramp's length", compression->ramp_steps(), 1, INT64_MAX);
      for (double sparsity : *compression->sparsity())
        if (bool isInRange = sparsity >= 0 && sparsity < 1; !isInRange)
          fail("a sparsity is {}", sparsity);
    }
    if (recipe.fields())
      verifyEach(*recipe.fields(), "field", [](const schema::Field &field) {
        verifyAligned(*field.shape());
        verifyRange("the width", getTensorBytes(asSpan(*field.shape()), 1), 1,
                    INT32_MAX);
      });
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
