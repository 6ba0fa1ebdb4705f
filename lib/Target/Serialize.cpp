#include "cogway/Target/Serialize.h"

#include "cogway/Transforms/Probe.h"
#include "dialects/Train/Signature.h"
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
  if (element.isF16())
    return schema::Element::F16;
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
                   .Case("accumulator", schema::Role::Accumulator)
                   .Case("cache", schema::Role::Cache);
  state.element = translate(type.getElement());
  for (const train::Dim &dim : type.getShape())
    state.shape.push_back(dim.getBound());
  state.offset = op.getOffset();
  state.bytes = type.getBytes();
  state.shard_of = op.getShardOf().value_or(0);
  state.per_rank = op.getPerRank();
  state.frozen = op.getFrozen();
  if (auto place = train::BlockPlace::read(op.getBlockAttr())) {
    state.block = std::make_unique<schema::BlockT>();
    state.block->of = place->of;
    state.block->rows = place->rows;
    state.block->index = place->index;
    state.block->first = place->first;
    state.block->step = place->step;
  }
  using Word = std::array<uint8_t, 4>;
  for (double value : op.getValues().value_or(ArrayRef<double>()))
    llvm::append_range(state.contents,
                       type.isFloat()
                           ? std::bit_cast<Word>(static_cast<float>(value))
                           : std::bit_cast<Word>(static_cast<int32_t>(value)));
}

/// An object or a PTX module for each kernel. A bare product has neither.
static FailureOr<std::vector<std::string>>
compileAll(ArrayRef<exec::CodeOp> kernels, const Machine &machine) {
  std::vector<std::string> compiled(kernels.size());
  auto compile = [&](size_t index) {
    exec::CodeOp code = kernels[index];
    if (machine.gpu && code.getOps<exec::StageOp>().empty())
      return success();
    FailureOr<std::string> object = compileKernel(code, machine);
    compiled[index] = object.value_or("");
    return LogicalResult(object);
  };
  if (!kernels.empty() &&
      failed(failableParallelForEachN(kernels.front()->getContext(), 0,
                                      kernels.size(), compile)))
    return failure();
  return compiled;
}

static LogicalResult linkImage(ModuleOp module, ArrayRef<std::string> objects,
                               schema::ExecutableT &executable) {
  llvm::Expected<Image> image = link(objects);
  if (!image)
    return emitError(module.getLoc(), llvm::toString(image.takeError()));
  executable.image = std::move(image->bytes);
  for (const auto &kernel : executable.kernels)
    kernel->offset = image->offsets.at(kernel->name);
  return success();
}

/// The comment of runtime/ABI/Kernel.h.
static std::string describeBuffers(exec::StageOp stage) {
  std::string line = "// buffers:";
  for (int64_t bytes : stage.getReads())
    line += " r" + std::to_string(bytes);
  for (int64_t bytes : stage.getWrites())
    line += " w" + std::to_string(bytes);
  return line + "\n";
}

namespace {
class Translator {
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

  LogicalResult translate(ModuleOp module, const Machine &machine,
                          schema::ExecutableT &executable) {
    executable.target = machine.name;
    executable.architecture = machine.architecture;
    executable.features = machine.features;
    SmallVector<exec::CodeOp> all(module.getOps<exec::CodeOp>());
    FailureOr<std::vector<std::string>> compiled = compileAll(all, machine);
    if (failed(compiled))
      return failure();
    for (auto [index, code] : llvm::enumerate(all)) {
      schema::KernelT &kernel = append(executable.kernels);
      kernel.name = code.getSymName();
      kernel.scratch_bytes = code.getScratch();
      kernels[kernel.name] = index;
      kernel.work = translateWork(code);
      if (machine.gpu)
        translate(code, (*compiled)[index], kernel);
    }
    if (!machine.gpu)
      return linkImage(module, *compiled, executable);
    executable.compute_capability =
        static_cast<int32_t>(machine.gpu->computeCapability);
    return success();
  }

private:
  std::unique_ptr<schema::WorkT> translateWork(exec::CodeOp code) const {
    if (!code.getFlops() || !code.getTraffic())
      return nullptr;
    auto work = std::make_unique<schema::WorkT>();
    work->flops = translate(code.getFlopsAttr().getValue());
    if (std::optional<Type> element = code.getOperandsElement())
      work->element = cogway::translate(*element);
    work->bytes = translate(code.getTrafficAttr().getValue());
    work->ops = code.getSourceOps().value_or("");
    work->origin = code.getOrigin().value_or("");
    return work;
  }

  void translate(exec::CodeOp code, const std::string &ptx,
                 schema::KernelT &kernel) const {
    for (auto op : code.getOps<exec::StageOp>()) {
      schema::StageT &stage = append(kernel.stages);
      stage.function = op.getFunction();
      stage.blocks = static_cast<int32_t>(op.getBlocks());
      stage.threads = static_cast<int32_t>(op.getThreads());
      stage.shared_bytes = static_cast<int32_t>(op.getShared());
      kernel.ptx = describeBuffers(op) + ptx;
    }
    for (auto op : code.getOps<exec::ProductOp>()) {
      kernel.product = std::make_unique<schema::ProductT>();
      translate(op, *kernel.product);
    }
  }

  void translate(exec::ProductOp op, schema::ProductT &product) const {
    ArrayRef<train::Dim> shape = op.getResultType().getShape();
    product.batch = translate(train::product(shape.drop_back(2)));
    product.rows = translate(shape.end()[-2]);
    product.columns = translate(shape.back());
    product.depth = translate(op.getLhsType().getShape().back());
    product.operand_element = cogway::translate(op.getLhsType().getElement());
    product.result_element = cogway::translate(op.getResultType().getElement());
    product.lhs = static_cast<int32_t>(op.getLhs());
    product.rhs = static_cast<int32_t>(op.getRhs());
    product.addend = static_cast<int32_t>(op.getAddend().value_or(-1));
    product.bias = static_cast<int32_t>(op.getBias().value_or(-1));
    product.result = static_cast<int32_t>(op.getResult());
    product.lhs_transposed = op.getLhsTransposed();
    product.rhs_transposed = op.getRhsTransposed();
  }

  std::unique_ptr<schema::ExtentT> translate(const train::Dim &dim) const {
    auto extent = std::make_unique<schema::ExtentT>();
    for (const train::Dim::Term &source : dim.getTerms()) {
      schema::TermT &term = append(extent->terms);
      term.coefficient = source.coefficient;
      for (const train::Symbol &symbol : source.symbols)
        term.dimensions.push_back(dimensions.at(symbol.name));
    }
    return extent;
  }

  void translate(StringRef name, Type contents, Value buffer,
                 schema::PortT &port) const {
    train::TensorType type = train::getStorageType(contents);
    port.name = name;
    port.element = cogway::translate(type.getElement());
    for (const train::Dim &dim : type.getShape())
      port.shape.push_back(translate(dim));
    port.offset = exec::getSlice(buffer).getOffset();
    port.bytes = type.getBytes();
  }

  template <typename Op>
  void translatePort(Op op, schema::PortT &port) const {
    translate(op.getPortName(), op.getType(), op.getSlice(), port);
  }

  void translateProbes(exec::DispatchOp op, schema::DispatchT &dispatch) const {
    auto list = op->getAttrOfType<ArrayAttr>(kProbes);
    if (!list)
      return;
    for (auto item : list.getAsRange<ArrayAttr>()) {
      Probe source = Probe::read(item[2]);
      schema::ProbeT &probe = append(dispatch.probes);
      probe.tensor = std::make_unique<schema::PortT>();
      translate(source.name, cast<TypeAttr>(item[1]).getValue(),
                op.getOuts()[cast<IntegerAttr>(item[0]).getInt()],
                *probe.tensor);
      probe.source = source.source;
      probe.is_gradient = source.isGradient;
      probe.may_be_infinite = source.mayBeInfinite;
    }
  }

  schema::StartT translate(exec::StartOp op) const {
    using Kind = schema::CollectiveKind;
    schema::StartT start;
    start.kind = llvm::StringSwitch<Kind>(op.getKind())
                     .Case("all_reduce", Kind::AllReduce)
                     .Case("reduce_scatter", Kind::ReduceScatter)
                     .Case("all_gather", Kind::AllGather);
    for (const exec::Transfer &transfer : op.getTransfers()) {
      start.element = cogway::translate(transfer.element);
      schema::TransferT &added = append(start.transfers);
      added.source = transfer.source;
      added.destination = transfer.destination;
      added.part = translate(transfer.part);
      added.whole = translate(transfer.whole);
    }
    return start;
  }

  void
  translate(Block &block,
            std::vector<std::unique_ptr<schema::CommandT>> &commands) const {
    for (Operation &op : block) {
      if (auto source = dyn_cast<exec::DispatchOp>(op)) {
        schema::DispatchT dispatch;
        dispatch.kernel = kernels.at(source.getKernel());
        dispatch.reads = source.getIns().size();
        dispatch.scalars = source.getScalars().vec();
        for (Value buffer : op.getOperands()) {
          exec::SliceOp slice = exec::getSlice(buffer);
          auto chunk = buffer.getDefiningOp<exec::ChunkOp>();
          dispatch.bindings.emplace_back(slice.getOffset(), slice.getBytes(),
                                         chunk ? chunk.getStride() : 0);
        }
        translateProbes(source, dispatch);
        append(commands).action.Set(std::move(dispatch));
      } else if (auto loop = dyn_cast<exec::RepeatOp>(op)) {
        schema::RepeatT repeat;
        repeat.rows = translate(loop.getRows().getValue());
        repeat.chunk =
            dimensions.at(loop.getChunk().getValue().getSymbol()->name);
        translate(*loop.getBody(), repeat.commands);
        append(commands).action.Set(std::move(repeat));
      } else if (auto start = dyn_cast<exec::StartOp>(op)) {
        append(commands).action.Set(translate(start));
      } else if (isa<exec::WaitOp>(op)) {
        append(commands).action.Set(schema::WaitT());
      } else if (auto port = dyn_cast<exec::SendOp>(op)) {
        schema::SendT send;
        send.tensor = std::make_unique<schema::PortT>();
        translatePort(port, *send.tensor);
        append(commands).action.Set(std::move(send));
      }
    }
  }
};
} // namespace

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

  Translator translator;
  for (auto [index, symbol] : llvm::enumerate(dimensions.getSymbols())) {
    translator.dimensions[symbol.name] = index;
    schema::DimensionT &dimension = append(program->dimensions);
    dimension.name = symbol.name;
    dimension.bound = symbol.bound;
  }
  program->executable = std::make_unique<schema::ExecutableT>();
  if (failed(translator.translate(module, machine, *program->executable)))
    return nullptr;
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
