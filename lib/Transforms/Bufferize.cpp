// From functions of fusions to entry points over slices of the arena.

#include "dialects/Exec/Ops.h"
#include "lib/Transforms/Support.h"
#include "runtime/ABI/Kernel.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_BUFFERIZE
#include "Transforms/Passes.h.inc"

using States = llvm::StringMap<exec::StateOp>;

namespace {
/// Writes one function's commands.
class EntryWriter {
public:
  EntryWriter(exec::EntryOp entry, const States &states, int64_t transient)
      : end(transient), b(entry.getLoc(), entry.getContext()), states(states) {
    b.setInsertionPointToEnd(&entry.getRegion().emplaceBlock());
  }

  void write(func::FuncOp function) {
    Signature signature(function);
    llvm::StringSet<> updated;
    for (const Port &port : signature.getResults()) {
      if (port.role == kUpdates)
        updated.insert(port.name);
      else if (port.role == kSends)
        sends[port.tensor.get()].push_back(port.name);
    }
    for (const Port &port : signature.getArguments()) {
      Value argument = port.tensor.get();
      if (port.role != kInput) {
        if (!argument.use_empty() || updated.contains(port.name))
          buffers[argument] =
              slice(exec::StateOp(states.at(port.name)).getOffset(), argument);
      } else if (!argument.use_empty()) {
        buffers[argument] = allocate(argument);
        exec::InputOp::create(b, port.name, buffers[argument],
                              argument.getType());
      }
    }
    writeBlock(function.front(), {});
    for (const Port &port : signature.getResults()) {
      Value result = port.tensor.get();
      if (port.role != kUpdates && port.role != kSends)
        exec::OutputOp::create(b, port.name, buffers.at(result),
                               result.getType());
    }
  }

  /// The end of the ranges handed out so far.
  int64_t end;

private:
  /// A buffer that `value` must end up in, and what that holds until then.
  struct Destination {
    Value value, buffer, old;
  };

  Value slice(int64_t offset, Value value) {
    return exec::SliceOp::create(b, b.getType<exec::SliceType>(), offset,
                                 typeOf(value).getBytes());
  }

  Value allocate(Value value) {
    return slice(std::exchange(
                     end, end + abi::getPlannedBytes(typeOf(value).getBytes())),
                 value);
  }

  Value copy(Value value, Value to) {
    auto launch = exec::LaunchOp::create(b, buffers.at(value), to);
    OpBuilder::InsertionGuard guard(b);
    Block *body =
        b.createBlock(&launch.getRegion(), {}, value.getType(), value.getLoc());
    YieldOp::create(b, body->getArgument(0));
    return to;
  }

  /// Whether nothing after `op` reads `value`.
  static bool endsBy(Value value, Operation *op) {
    return llvm::all_of(value.getUsers(), [&](Operation *user) {
      user = op->getBlock()->findAncestorOpInBlock(*user);
      return user && !op->isBeforeInBlock(user);
    });
  }

  static bool isLastUse(OpOperand &use) {
    Operation *op = use.getOwner();
    Value value = use.get();
    return value.getParentBlock() == op->getBlock() && endsBy(value, op) &&
           llvm::count_if(value.getUsers(), [&](Operation *user) {
             return op->isAncestor(user);
           }) == 1;
  }

  /// Whether `use` is the last that anyone needs of its buffer.
  bool canTake(OpOperand &use) const {
    return temporaries.contains(use.get()) && isLastUse(use);
  }

  /// A buffer with the contents of `use`, for its op to overwrite.
  Value takeOrCopy(OpOperand &use) {
    return canTake(use) ? buffers.at(use.get())
                        : copy(use.get(), allocate(use.get()));
  }

  /// Whether `use` is the last of what lies where `result` must end up.
  bool updatesInPlace(OpOperand &use, Value result) const {
    return destinations.lookup(result).buffer == buffers.at(use.get()) &&
           isLastUse(use);
  }

  /// The value whose buffer `value` takes over as a matter of course, or null.
  static Value findForerunner(Value value) {
    if (auto await = value.getDefiningOp<AwaitOp>())
      return await.getOperand(cast<OpResult>(value).getResultNumber());
    auto kernel = value.getDefiningOp<FusionOp>();
    OpOperand *use = kernel ? kernel.getOverwritten() : nullptr;
    return use && use->get().getDefiningOp<FusionOp>() && isLastUse(*use)
               ? use->get()
               : Value();
  }

  static bool canWriteDirectly(FusionOp op, OpResult result, Value old) {
    return !old || (endsBy(old, op) &&
                    llvm::all_of(op->getOpOperands(), [&](OpOperand &use) {
                      return use.get() != old || op.canShareBuffer(use, result);
                    }));
  }

  Value chooseBuffer(FusionOp op, OpResult result) {
    if (auto found = destinations.find(result);
        found != destinations.end() &&
        canWriteDirectly(op, result, found->second.old))
      return found->second.buffer;
    temporaries.insert(result);
    for (OpOperand &use : op->getOpOperands())
      if (canTake(use) && op.canShareBuffer(use, result) &&
          temporaries.erase(use.get()))
        return buffers.at(use.get());
    return allocate(result);
  }

  void write(FusionOp op) {
    SmallVector<Value> ins, outs;
    for (Value input : op.getInputs())
      ins.push_back(buffers.at(input));
    if (OpOperand *overwritten = op.getOverwritten()) {
      bool inPlace = updatesInPlace(*overwritten, op.getResult(0));
      outs.push_back(inPlace ? buffers.at(overwritten->get())
                             : takeOrCopy(*overwritten));
      ins[overwritten->getOperandNumber()] = outs.front();
      if (!inPlace)
        temporaries.insert(op.getResult(0));
    } else {
      for (OpResult result : op.getResults())
        outs.push_back(chooseBuffer(op, result));
    }
    for (auto [result, buffer] : llvm::zip_equal(op.getResults(), outs))
      buffers[result] = buffer;
    auto launch = exec::LaunchOp::create(b, ins, outs);
    launch->setDiscardableAttrs(op->getDiscardableAttrDictionary());
    launch.getRegion().takeBody(op.getRegion());
  }

  void write(ChunkedOp op) {
    Block &body = *op.getBody();
    size_t carried = op.getCarried();
    for (Value result : op.getResults().drop_back(carried))
      buffers[result] = allocate(result);
    for (auto [use, result] :
         llvm::zip_equal(op->getOpOperands().take_back(carried),
                         op.getResults().take_back(carried))) {
      Value buffer = takeOrCopy(use);
      buffers[body.getArgument(use.getOperandNumber())] = buffer;
      buffers[result] = buffer;
    }
    temporaries.insert_range(op.getResults());

    auto repeat = exec::RepeatOp::create(b, op.getRows(), op.getChunk());
    OpBuilder::InsertionGuard guard(b);
    b.createBlock(&repeat.getRegion());
    auto chunkOf = [&](Value whole, Value part) -> Value {
      return exec::ChunkOp::create(b, b.getType<exec::SliceType>(),
                                   buffers.at(whole), typeOf(part).getBytes());
    };
    for (auto [whole, part] :
         llvm::zip(op.getInputs().drop_back(carried), body.getArguments())) {
      Value chunk = chunkOf(whole, part);
      buffers[part] = chunk;
    }
    SmallVector<Destination> stacked;
    for (auto [whole, part] : llvm::zip(op.getResults().drop_back(carried),
                                        body.getTerminator()->getOperands()))
      stacked.push_back({part, chunkOf(whole, part), Value()});
    writeBlock(body, std::move(stacked));
  }

  void start(Operation *op) {
    SmallVector<Value> ins, outs;
    for (auto [use, result] :
         llvm::zip_equal(op->getOpOperands(), op->getResults())) {
      Value operand = use.get();
      Destination wanted = destinations.lookup(result);
      if (isa<AllReduceOp>(op)) {
        ins.push_back(takeOrCopy(use));
        outs.push_back(ins.back());
      } else {
        // Nothing may overwrite an operand while it is being sent.
        ins.push_back(temporaries.erase(operand)
                          ? buffers.at(operand)
                          : copy(operand, allocate(operand)));
        bool isFree = wanted.buffer && (!wanted.old || endsBy(wanted.old, op));
        outs.push_back(isFree ? wanted.buffer : allocate(result));
      }
      buffers[result] = outs.back();
      if (outs.back() != wanted.buffer)
        temporaries.insert(result);
    }
    starts[op] =
        exec::StartOp::create(b, op->getName().stripDialect(), ins, outs,
                              b.getTypeArrayAttr(op->getOperandTypes()),
                              b.getTypeArrayAttr(op->getResultTypes()));
  }

  void write(AwaitOp op) {
    exec::WaitOp::create(
        b, starts.at(op.getOperand(0).getDefiningOp())->getOperands());
    for (auto [started, arrived] :
         llvm::zip_equal(op.getInputs(), op.getResults())) {
      Value buffer = buffers.at(started);
      buffers[arrived] = buffer;
      if (temporaries.contains(started))
        temporaries.insert(arrived);
    }
  }

  void writeBlock(Block &block, SmallVector<Destination> wanted) {
    for (auto [old, next] : getUpdates(block))
      wanted.push_back({next, buffers.at(old), old});
    for (const Destination &destination : wanted)
      for (Value value = destination.value;
           value && destinations.try_emplace(value, destination).second;)
        value = findForerunner(value);
    for (Operation &op : block.without_terminator()) {
      b.setLoc(op.getLoc());
      if (auto fusion = dyn_cast<FusionOp>(op))
        write(fusion);
      else if (auto await = dyn_cast<AwaitOp>(op))
        write(await);
      else if (isCollective(&op))
        start(&op);
      else
        write(cast<ChunkedOp>(op));
      for (Value result : op.getResults())
        for (StringRef name : sends.lookup(result))
          exec::SendOp::create(b, name, buffers.at(result), result.getType());
    }

    // An argument that is passed on must be saved before it is replaced.
    for (const Destination &destination : wanted) {
      Value old = destination.old;
      if (old && old != destination.value &&
          llvm::is_contained(old.getUsers(), block.getTerminator())) {
        Value saved = copy(old, allocate(old));
        buffers[old] = saved;
      }
    }
    for (const Destination &destination : wanted)
      if (buffers.at(destination.value) != destination.buffer)
        copy(destination.value, destination.buffer);
  }

  Builder b;
  const States &states;
  DenseMap<Value, Value> buffers;
  DenseMap<Value, Destination> destinations;
  DenseMap<Operation *, exec::StartOp> starts;
  DenseMap<Value, SmallVector<StringRef, 1>> sends;
  /// Values whose buffers are free for reuse once they are dead.
  DenseSet<Value> temporaries;
};
} // namespace

static LogicalResult checkFunction(func::FuncOp function) {
  auto error = [&] {
    return emitError(function.getLoc()) << "@" << function.getName() << " ";
  };
  if (!function.getBody().hasOneBlock())
    return error() << "must have one block";
  WalkResult walk = function.getBody().walk<WalkOrder::PreOrder>(
      [&](Operation *op) -> WalkResult {
        if (isa<FusionOp>(op))
          return WalkResult::skip();
        if (isCollective(op) &&
            llvm::none_of(op->getUsers(), llvm::IsaPred<AwaitOp>))
          return op->emitOpError("is not awaited; run train-schedule first");
        bool isCommand = isa<ChunkedOp, AwaitOp>(op) || isCollective(op);
        if (isa<YieldOp, func::ReturnOp>(op) ||
            (isCommand && op->getParentOp() == function))
          return success();
        return op->emitOpError("is not in a kernel; run train-fuse first");
      });
  if (walk.wasInterrupted())
    return failure();
  Signature signature(function);
  for (const Port &port : llvm::concat<const Port>(signature.getArguments(),
                                                   signature.getResults()))
    if (port.role.empty() ||
        !isa<train::TensorType, SegmentsType>(port.tensor.get().getType()))
      return error() << "has an argument or result that is not a named tensor";
  for (const Port &port : signature.getResults())
    if (port.role == kSends && !port.tensor.get().getDefiningOp())
      return error() << "sends one of its arguments";
  for (auto [old, next] : getUpdates(function.front()))
    if (!old || old.getType() != next.getType())
      return error() << "has an update that matches no state";
  return success();
}

/// Lays out the states of each role in turn, and returns where they end.
static FailureOr<int64_t> layOutStates(ArrayRef<func::FuncOp> functions,
                                       ArrayRef<StringRef> roles, int64_t end,
                                       Builder &b, States &states) {
  for (StringRef role : roles) {
    for (func::FuncOp function : functions) {
      for (const Port &port : Signature(function).getArguments(role)) {
        Type type = port.tensor.get().getType();
        exec::StateOp &state = states[port.name];
        if (state && state.getType() != type)
          return emitError(function.getLoc())
                 << "state '" << port.name << "' has two types";
        if (!state) {
          auto aliases = port.attributes.getAs<ArrayAttr>(kAliases);
          state = exec::StateOp::create(
              b, role.split('.').second, port.name,
              aliases ? aliases : b.getArrayAttr({}), end, getStorageType(type),
              port.attributes.getAs<IntegerAttr>(kShardOf), /*per_rank=*/false,
              port.attributes.contains(kFrozen),
              port.attributes.getAs<DictionaryAttr>(kBlock),
              port.attributes.getAs<DenseF64ArrayAttr>(kValues));
          end += abi::getPlannedBytes(getStorageType(type).getBytes());
        }
        // It takes only one entry point to make the ranks differ.
        if (port.attributes.contains(kPerRank))
          state.setPerRank(true);
      }
    }
  }
  return end;
}

static LogicalResult bufferize(ModuleOp module) {
  SmallVector<func::FuncOp> functions(module.getOps<func::FuncOp>());
  if (!llvm::all_of(functions, [](func::FuncOp function) {
        return succeeded(checkFunction(function));
      }))
    return failure();

  auto b = Builder::atBlockBegin(module.getLoc(), module.getBody());
  SmallVector<Attribute> names;
  llvm::StringSet<> seen;
  for (const Symbol &symbol : collectSymbols(module)) {
    if (symbol.bound == Symbol::kUnbounded || !seen.insert(symbol.name).second)
      return emitError(module.getLoc())
             << "size " << symbol.name
             << " needs one bound; run train-bind-dimensions first";
    names.push_back(DimAttr::get(b.getContext(), symbol));
  }
  exec::DimensionsOp::create(b, b.getArrayAttr(names));
  auto arena = exec::ArenaOp::create(b, 0, 0, 0);
  States states;
  // Parameters go first, so that evaluation never touches the rest.
  FailureOr<int64_t> transient = layOutStates(
      functions, {kParameter, kOptimizerState, kAccumulator}, 0, b, states);
  if (failed(transient))
    return failure();
  FailureOr<int64_t> cacheEnd =
      layOutStates(functions, {kCache}, *transient, b, states);
  if (failed(cacheEnd))
    return failure();

  int64_t bytes = *transient;
  for (func::FuncOp function : functions) {
    b.setInsertionPoint(function);
    bool keeps = !Signature(function).getArguments(kCache).empty();
    auto entry = exec::EntryOp::create(
        b, function.getName(), countFlops(function.front()),
        keeps ? b.getI64IntegerAttr(*cacheEnd - *transient) : nullptr);
    EntryWriter writer(entry, states, keeps ? *cacheEnd : *transient);
    writer.write(function);
    bytes = std::max(bytes, writer.end);
    function.erase();
  }
  arena.setBytes(bytes);
  arena.setTransient(*transient);
  arena.setLowerBound(*transient);
  return success();
}

namespace {
struct BufferizePass : impl::BufferizeBase<BufferizePass> {
  void runOnOperation() override {
    if (failed(bufferize(getOperation())))
      signalPassFailure();
  }
};
} // namespace

} // namespace cogway
