#include "cogway/Target/Serialize.h"

#include "lib/Target/ObjectCode.h"

#include "mlir/IR/Threading.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace cogway {

/// Appends an empty table to a list of them.
template <typename T>
static T &append(std::vector<std::unique_ptr<T>> &list) {
  return *list.emplace_back(std::make_unique<T>());
}

static schema::Element translate(Type element) {
  if (element.isF32())
    return schema::Element::F32;
  if (element.isBF16())
    return schema::Element::BF16;
  return element.isInteger(1) ? schema::Element::Bool : schema::Element::I32;
}

static void translate(exec::StateOp op, schema::StateT &state) {
  train::TensorType type = op.getType();
  state.name = op.getStateName();
  for (StringRef alias : op.getAliases().getAsValueRange<StringAttr>())
    state.aliases.emplace_back(alias);
  state.role = llvm::StringSwitch<schema::Role>(op.getRole())
                   .Case("parameter", schema::Role::Parameter)
                   .Case("optimizer_state", schema::Role::Optimizer)
                   .Case("accumulator", schema::Role::Accumulator);
  state.element = translate(type.getElement());
  for (const train::Dim &dim : type.getShape())
    state.shape.push_back(dim.getBound());
  state.offset = op.getOffset();
  state.bytes = type.getBytes();
}

namespace {
class EntryTranslator {
public:
  llvm::StringMap<uint32_t> dimensions, kernels;

  void translate(exec::EntryOp op, schema::EntryT &entry) const {
    entry.name = op.getSymName();
    entry.flops = op.getFlops();
    for (auto input : op.getOps<exec::InputOp>())
      translatePort(input, append(entry.inputs));
    for (auto output : op.getOps<exec::OutputOp>())
      translatePort(output, append(entry.outputs));
    translate(*op.getBody(), entry.commands);
  }

private:
  void translate(const train::Dim &dim, schema::ExtentT &extent) const {
    for (const train::Dim::Term &source : dim.getTerms()) {
      schema::TermT &term = append(extent.terms);
      term.coefficient = source.coefficient;
      for (const train::Symbol &symbol : source.symbols)
        term.dimensions.push_back(dimensions.at(symbol.name));
    }
  }

  template <typename Op>
  void translatePort(Op op, schema::PortT &port) const {
    train::TensorType type = train::getStorageType(op.getType());
    port.name = op.getPortName();
    port.element = cogway::translate(type.getElement());
    for (const train::Dim &dim : type.getShape())
      translate(dim, append(port.shape));
    port.offset = exec::getSlice(op.getSlice()).getOffset();
    port.bytes = type.getBytes();
  }

  void
  translate(Block &block,
            std::vector<std::unique_ptr<schema::CommandT>> &commands) const {
    for (Operation &op : block) {
      if (auto source = dyn_cast<exec::DispatchOp>(op)) {
        schema::DispatchT dispatch;
        dispatch.kernel = kernels.at(source.getKernel());
        dispatch.scalars = source.getScalars().vec();
        for (Value buffer : op.getOperands()) {
          exec::SliceOp slice = exec::getSlice(buffer);
          auto chunk = buffer.getDefiningOp<exec::ChunkOp>();
          dispatch.bindings.emplace_back(slice.getOffset(), slice.getBytes(),
                                         chunk ? chunk.getStride() : 0);
        }
        append(commands).action.Set(std::move(dispatch));
      } else if (auto loop = dyn_cast<exec::RepeatOp>(op)) {
        schema::RepeatT repeat;
        repeat.rows = std::make_unique<schema::ExtentT>();
        translate(loop.getRows().getValue(), *repeat.rows);
        repeat.chunk =
            dimensions.at(loop.getChunk().getValue().getSymbol()->name);
        translate(*loop.getBody(), repeat.commands);
        append(commands).action.Set(std::move(repeat));
      }
    }
  }
};
} // namespace

static std::unique_ptr<schema::ExecutableT>
buildExecutable(ModuleOp module, const Machine &machine) {
  SmallVector<exec::CodeOp> kernels(module.getOps<exec::CodeOp>());
  std::vector<std::string> objects(kernels.size());
  if (failed(failableParallelForEachN(
          module.getContext(), 0, kernels.size(), [&](size_t index) {
            FailureOr<std::string> object =
                compileKernel(kernels[index], machine);
            objects[index] = object.value_or("");
            return LogicalResult(object);
          })))
    return nullptr;
  llvm::Expected<Image> image = link(objects);
  if (!image) {
    emitError(module.getLoc(), llvm::toString(image.takeError()));
    return nullptr;
  }

  auto executable = std::make_unique<schema::ExecutableT>();
  executable->target = machine.name;
  executable->architecture = machine.architecture;
  executable->features = machine.features;
  executable->image = std::move(image->bytes);
  for (exec::CodeOp code : kernels) {
    schema::KernelT &kernel = append(executable->kernels);
    kernel.name = code.getSymName();
    kernel.offset = image->offsets.at(kernel.name);
    kernel.scratch_bytes = code.getScratch();
  }
  return executable;
}

std::unique_ptr<schema::ProgramT> translateToProgram(ModuleOp module,
                                                     const Machine &machine) {
  auto arena = exec::findOnly<exec::ArenaOp>(module);
  auto dimensions = exec::findOnly<exec::DimensionsOp>(module);
  if (!arena || !dimensions || !module.getOps<exec::KernelOp>().empty()) {
    emitError(module.getLoc(), "run cogway-plan and cogway-codegen first");
    return nullptr;
  }
  auto program = std::make_unique<schema::ProgramT>();
  program->version = schema::Version::Current;
  program->arena_bytes = arena.getBytes();
  program->executable = buildExecutable(module, machine);
  if (!program->executable)
    return nullptr;

  EntryTranslator translator;
  for (auto [index, kernel] : llvm::enumerate(program->executable->kernels))
    translator.kernels[kernel->name] = index;
  for (auto [index, symbol] : llvm::enumerate(dimensions.getSymbols())) {
    translator.dimensions[symbol.name] = index;
    schema::DimensionT &dimension = append(program->dimensions);
    dimension.name = symbol.name;
    dimension.bound = symbol.bound;
  }
  for (auto state : module.getOps<exec::StateOp>())
    translate(state, append(program->states));
  for (auto entry : module.getOps<exec::EntryOp>())
    translator.translate(entry, append(program->entries));
  return program;
}

std::vector<uint8_t> serialize(const schema::ProgramT &program) {
  flatbuffers::FlatBufferBuilder builder;
  FinishProgramBuffer(builder, schema::Program::Pack(builder, &program));
  return {builder.GetBufferPointer(),
          builder.GetBufferPointer() + builder.GetSize()};
}

} // namespace cogway
