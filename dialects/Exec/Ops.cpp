#include "dialects/Exec/Ops.h"

#include "dialects/Train/Ops.h"
#include "runtime/ABI/Kernel.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "Exec/Dialect.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "Exec/Types.cpp.inc"
#define GET_OP_CLASSES
#include "Exec/Ops.cpp.inc"

using namespace mlir;

namespace cogway::exec {

void ExecDialect::initialize() {
  addTypes<SliceType>();
  addOperations<
#define GET_OP_LIST
#include "Exec/Ops.cpp.inc"
      >();
}

SliceOp getSlice(Value buffer) {
  if (auto chunk = buffer.getDefiningOp<ChunkOp>())
    buffer = chunk.getWhole();
  return buffer.getDefiningOp<SliceOp>();
}

/// Everything lies inside the arena, and a slice below `transient`, or in a
/// cache that is kept, is exactly one state.
LogicalResult ArenaOp::verify() {
  ModuleOp module = getParentOp();
  DenseSet<std::pair<int64_t, int64_t>> states;
  int64_t end = 0;
  for (StateOp state : module.getOps<StateOp>()) {
    // The state's own verifier may not have run yet.
    if (failed(state.verifyInvariants()))
      return failure();
    int64_t bytes = train::getStorageType(state.getType()).getBytes();
    bool isCache = state.getRole() == "cache";
    if (state.getOffset() < end ||
        state.getOffset() + bytes > (isCache ? getBytes() : getTransient()))
      return state.emitOpError("must lie after the previous state and below ")
             << (isCache ? "the end" : "the transient part") << " of the arena";
    end = state.getOffset() + bytes;
    states.insert({state.getOffset(), bytes});
  }
  WalkResult walk = module.walk([&](SliceOp slice) -> WalkResult {
    // A server's module has an arena of its own.
    if (slice->getParentOfType<ModuleOp>() != module)
      return success();
    if (failed(slice.verifyInvariants()))
      return failure();
    if (slice.getBytes() > getBytes() - slice.getOffset())
      return slice.emitOpError("ends outside the arena");
    auto entry = slice->getParentOfType<EntryOp>();
    int64_t kept = entry ? entry.getKeeps().value_or(0) : 0;
    if (slice.getOffset() < getTransient() + kept &&
        !states.contains({slice.getOffset(), slice.getBytes()}))
      return slice.emitOpError("overlaps state");
    return success();
  });
  return failure(walk.wasInterrupted());
}

LogicalResult SliceOp::verify() {
  if (getOffset() % abi::kAlignment != 0)
    return emitOpError() << "offset must be a multiple of " << abi::kAlignment;
  return success();
}

LogicalResult ChunkOp::verify() {
  if (!getWhole().getDefiningOp<SliceOp>())
    return emitOpError("must divide an exec.slice");
  return success();
}

static LogicalResult verifyYields(Operation *op) {
  Block &body = op->getRegion(0).front();
  if (!isa<train::YieldOp>(body.back()) || body.back().getNumOperands() == 0)
    return op->emitOpError("region must end by yielding a tensor");
  if (!llvm::all_of(body.getArgumentTypes(),
                    llvm::IsaPred<train::TensorType, train::SegmentsType>))
    return op->emitOpError("region must take tensors and segments");
  return success();
}

static LogicalResult verifyRoom(Operation *command, TypeRange tensors) {
  for (auto [buffer, tensor] : llvm::zip(command->getOperands(), tensors))
    if (getSlice(buffer).getBytes() < train::getStorageType(tensor).getBytes())
      return command->emitOpError()
             << "a slice of " << getSlice(buffer).getBytes()
             << " bytes cannot hold " << tensor;
  return success();
}

/// Checks the buffers that `command` passes against the kernel's `body`.
static LogicalResult verifyBuffers(Operation *command, Block &body,
                                   size_t inputs) {
  SmallVector<Value> tensors(body.getArguments());
  llvm::append_range(tensors, body.back().getOperands());
  if (inputs != body.getNumArguments() ||
      command->getNumOperands() != tensors.size())
    return command->emitOpError()
           << "kernel takes " << body.getNumArguments() << " inputs and "
           << body.back().getNumOperands() << " outputs";
  return verifyRoom(command, ValueRange(tensors).getTypes());
}

LogicalResult StartOp::verify() {
  auto types = llvm::to_vector(getInTypes().getAsValueRange<TypeAttr>());
  llvm::append_range(types, getOutTypes().getAsValueRange<TypeAttr>());
  if (getIns().empty() || getInTypes().size() != getIns().size() ||
      types.size() != getNumOperands() ||
      !llvm::all_of(types, llvm::IsaPred<train::TensorType>))
    return emitOpError("needs slices, and a tensor type for each");
  if (isInPlace() && !llvm::equal(getIns(), getOuts()))
    return emitOpError("must reduce in place");
  return verifyRoom(*this, types);
}

SmallVector<Transfer> StartOp::getTransfers() {
  SmallVector<Transfer> transfers;
  // Where a slice would start that continues the last transfer.
  int64_t next = -1;
  for (auto [in, out, inType, outType] :
       llvm::zip_equal(getIns(), getOuts(), getInTypes(), getOutTypes())) {
    auto from = train::getStorageType(cast<TypeAttr>(inType).getValue());
    auto to = train::getStorageType(cast<TypeAttr>(outType).getValue());
    Transfer transfer{from.getElement(), getSlice(in).getOffset(),
                      getSlice(out).getOffset(), train::product(to.getShape()),
                      train::product(from.getShape())};
    if (getKind() == "all_gather")
      std::swap(transfer.part, transfer.whole);
    if (transfer.source == next) {
      Transfer &last = transfers.back();
      last.part = last.whole =
          transfer.whole + (next - last.source) / from.getElementBytes();
    } else {
      transfers.push_back(transfer);
    }
    // What follows a dynamic size would have it travel at its bound.
    next = isInPlace() && transfer.whole.getStatic()
               ? transfer.source + abi::getPlannedBytes(from.getBytes())
               : -1;
  }
  return transfers;
}

LogicalResult LaunchOp::verifyRegions() {
  return success(succeeded(verifyYields(*this)) &&
                 succeeded(verifyBuffers(*this, *getBody(), getIns().size())));
}

LogicalResult KernelOp::verifyRegions() { return verifyYields(*this); }

LogicalResult DispatchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  Operation *callee = symbols.lookupNearestSymbolFrom(*this, getKernelAttr());
  if (auto kernel = dyn_cast_or_null<KernelOp>(callee))
    return verifyBuffers(*this, *kernel.getBody(), getIns().size());
  if (!isa_and_nonnull<CodeOp>(callee))
    return emitOpError() << getKernelAttr() << " is not a kernel";
  return success();
}

LogicalResult DimensionsOp::verify() {
  for (auto attribute : getNames().getAsRange<train::DimAttr>())
    if (!attribute.getValue().getSymbol() || !attribute.getValue().isBounded())
      return emitOpError() << attribute << " is not one name with a bound";
  return success();
}

std::vector<train::Symbol> DimensionsOp::getSymbols() {
  std::vector<train::Symbol> symbols;
  for (auto attribute : getNames().getAsRange<train::DimAttr>())
    symbols.push_back(*attribute.getValue().getSymbol());
  return symbols;
}

} // namespace cogway::exec
