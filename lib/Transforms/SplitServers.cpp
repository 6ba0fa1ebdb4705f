// Splits a step into a trainer's program and each server's.

#include "cogway/Analysis/BlockPlanner.h"
#include "lib/Transforms/FreshWeights.h"
#include "lib/Transforms/Gradients.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_SPLITSERVERS
#include "Transforms/Passes.h.inc"

/// On the trainer's module, and on each parameter that it pulls.
static constexpr StringLiteral kCluster = "cogway.cluster";
static constexpr StringLiteral kPulls = "cogway.pulls";

namespace {
/// A parameter of the step before the split.
struct Parameter {
  bool isTable() const { return attributes.contains(kTable); }

  StringRef name;
  train::TensorType type;
  DictionaryAttr attributes;
  /// Null if the loss does not depend on it.
  train::TensorType gradient{};
  std::vector<PlannedBlock> blocks{};
};

class ServerWriter {
public:
  ServerWriter(ModuleOp trainer, int64_t number,
               const SplitServersOptions &options)
      : options(options),
        module(ModuleOp::create(trainer.getLoc(),
                                "server" + std::to_string(number))),
        init(module, abi::entry::kInit, trainer.getLoc()) {
    trainer.push_back(module);
  }

  /// `stream` is the parameter's place in the model.
  void add(const Parameter &parameter, size_t index, int64_t stream) {
    const PlannedBlock &block = parameter.blocks[index];
    Shape shape = parameter.type.getShape();
    BlockPlace place{parameter.name.str(),
                     shape.empty() ? 1 : shape[0].getBound(),
                     static_cast<int64_t>(index), block.first, block.step};
    if (!shape.empty())
      shape[0] = block.rows;
    train::TensorType type = parameter.type.with(shape);
    NamedAttrList list(parameter.attributes);
    list.set(kBlock, place.write(module.getContext()));
    DictionaryAttr attributes = list.getDictionary(module.getContext());
    addFreshWeight(init, block.name, type, attributes, stream);
    if (!parameter.gradient)
      return;

    if (!update)
      update = std::make_unique<Signature>(module, abi::entry::kUpdate,
                                           module.getLoc());
    update->argument(kParameter, block.name, type, attributes.getValue());
    update->addResult(
        kGradient, block.name,
        attributes.contains(kByRows)
            ? receiveRows(block.name, type,
                          parameter.gradient.getShape()[0].getBound())
            : receive(block.name, type));
  }

private:
  /// With room for each trainer's gradient, of `type`.
  Tensor addInbox(const std::string &block, train::TensorType type) {
    Shape shape = type.getShape();
    shape.insert(shape.begin(), options.trainers);
    return update->argument(kAccumulator, abi::prefix::kInbox + block,
                            type.with(shape));
  }

  Tensor receive(const std::string &block, train::TensorType type) {
    Builder &b = update->getBuilder();
    Tensor inbox = addInbox(block, type);
    train::TensorType number = train::TensorType::get({}, b.getI32Type());
    if (options.asynchronous)
      return gather(inbox, update->argument(kInput, abi::input::kRank, number));
    Tensor total = gather(inbox, constant(b, number, 0));
    for (int64_t trainer = 1; trainer < options.trainers; ++trainer)
      total = total +
              gather(inbox, constant(b, number, static_cast<double>(trainer)));
    return total;
  }

  /// The runtime lists the rows that have come, in order of trainer.
  Tensor receiveRows(const std::string &block, train::TensorType type,
                     int64_t mostRead) {
    Shape shape = type.getShape();
    int64_t rows = shape[0].getBound(), room = std::min(rows, mostRead);
    int64_t most = room * (options.asynchronous ? 1 : options.trainers);
    std::string number = std::to_string(tables++);
    Symbol sent{abi::dimension::kSentTo + number, most};

    shape[0] = room;
    Tensor inbox = addInbox(block, type.with(shape));
    shape[0] = room * options.trainers;
    Tensor received =
        gather(inbox.reshape(shape),
               addIndices(*update, abi::prefix::kSources + block, sent));
    shape[0] = Symbol{abi::dimension::kRowsOf + number, std::min(rows, most)};
    return scatterAdd(constant(update->getBuilder(), type.with(shape), 0),
                      addIndices(*update, abi::prefix::kSlots + block, sent),
                      received);
  }

  const SplitServersOptions &options;
  ModuleOp module;
  Signature init;
  /// A server with no gradients has none.
  std::unique_ptr<Signature> update;
  int64_t tables = 0;
};
} // namespace

static FailureOr<std::vector<Parameter>> readParameters(func::FuncOp step) {
  Signature signature(step);
  if (step->hasAttr(kRanks))
    return emitError(step.getLoc(),
                     "train-split-servers does not go with train-distribute");
  if (signature.findResult(kOutput, abi::output::kGradNorm))
    return emitError(step.getLoc(),
                     "train-split-servers must run before train-clip");
  FailureOr<std::vector<Port>> taken = takeGradients(signature);
  if (failed(taken))
    return failure();
  llvm::StringMap<train::TensorType> gradients;
  for (const Port &gradient : *taken) {
    gradients[gradient.name] = gradient.tensor.getType();
    signature.addResult(kSends, gradient.name, gradient.tensor);
  }

  std::vector<Parameter> parameters;
  for (const Port &port : signature.getArguments(kParameter)) {
    Value value = port.tensor.get();
    if (!port.attributes.contains(kInit))
      return emitError(value.getLoc())
             << "parameter '" << port.name << "' needs " << kInit;
    if (port.attributes.contains(kTable) && !value.use_empty() &&
        !port.attributes.contains(kByRows))
      return emitError(value.getLoc(), "run train-look-up-rows first");
    parameters.push_back({port.name, port.tensor.getType(), port.attributes,
                          gradients.lookup(port.name)});
  }
  return parameters;
}

static LogicalResult placeBlocks(ModuleOp module,
                                 std::vector<Parameter> &parameters,
                                 const SplitServersOptions &options) {
  OpBuilder b(module.getContext());
  NamedAttrList cluster;
  cluster.set("trainers", b.getI64IntegerAttr(options.trainers));
  cluster.set("servers", b.getI64IntegerAttr(options.servers));
  cluster.set("synchronous", b.getBoolAttr(!options.asynchronous));
  std::vector<BlockRequest> requests;
  for (const Parameter &parameter : parameters) {
    ArrayRef<Dim> shape = parameter.type.getShape();
    int64_t rows = shape.empty() ? 1 : shape[0].getBound();
    bool isDistributed =
        parameter.attributes.get(kTable) == b.getStringAttr(kDistributedTable);
    requests.push_back({parameter.name.str(), rows,
                        product(shape).getBound() / rows, isDistributed});
    if (!isDistributed)
      continue;
    if (Attribute other =
            cluster.set("distributed_table", b.getStringAttr(parameter.name)))
      return emitError(module.getLoc())
             << "only one table can be distributed, but both '"
             << cast<StringAttr>(other).getValue() << "' and '"
             << parameter.name << "' are";
  }
  module->setAttr(kCluster, cluster.getDictionary(b.getContext()));

  std::vector<std::vector<PlannedBlock>> plan =
      planBlocks(requests, {options.servers, options.slices,
                            options.minBlockSize, options.placement == "hash"});
  llvm::StringSet<> names;
  for (auto [parameter, blocks] : llvm::zip_equal(parameters, plan)) {
    for (const PlannedBlock &block : blocks)
      if (!names.insert(block.name).second)
        return emitError(module.getLoc())
               << "a parameter has the name of another's block, '" << block.name
               << "'";
    parameter.blocks = std::move(blocks);
  }
  return success();
}

static ArrayAttr describePulls(OpBuilder &b, const Parameter &parameter) {
  return b.getArrayAttr(
      llvm::map_to_vector(parameter.blocks, [&](const PlannedBlock &block) {
        return Attribute(b.getDictionaryAttr(
            {b.getNamedAttr("rows", b.getI64IntegerAttr(block.rows)),
             b.getNamedAttr("server", b.getI64IntegerAttr(block.server))}));
      }));
}

/// The runtime fetches a table's rows, and pulls every other parameter.
static void rewriteTrainer(func::FuncOp function,
                           const llvm::StringMap<const Parameter *> &byName) {
  SmallVector<std::pair<Operation *, Value>> fetched;
  SmallVector<unsigned> tables;
  {
    Signature signature(function);
    Builder &b = signature.getBuilder();
    if (function.getName() == abi::entry::kInit)
      signature.takeResults(kUpdates);
    for (const Port &port : signature.getArguments(kParameter)) {
      const Parameter &parameter = *byName.at(port.name);
      auto argument = cast<BlockArgument>(port.tensor.get());
      if (!parameter.isTable()) {
        signature.annotate(port.tensor, kPulls, describePulls(b, parameter));
        continue;
      }
      tables.push_back(argument.getArgNumber());
      for (Operation *lookup : argument.getUsers())
        fetched.emplace_back(
            lookup,
            signature
                .argument(kAccumulator, (abi::prefix::kRows + port.name).str(),
                          lookup->getResult(0).getType(),
                          b.getNamedAttr(kPulls, describePulls(b, parameter)))
                .get());
    }
  }
  for (auto [lookup, rows] : fetched)
    lookup->getResult(0).replaceAllUsesWith(rows);
  eraseDeadOps(function.front());
  llvm::BitVector erased(function.getNumArguments());
  for (unsigned table : tables)
    erased.set(table);
  std::ignore = function.eraseArguments(erased);
}

static LogicalResult splitServers(ModuleOp module,
                                  const SplitServersOptions &options) {
  auto error = [&] { return emitError(module.getLoc()); };
  if (options.trainers < 1 || options.servers < 1)
    return error() << "there must be a trainer and a server";
  if (options.minBlockSize < kSmallestBlock)
    return error() << "min-block-size must be at least " << kSmallestBlock;
  if (options.placement != "round-robin" && options.placement != "hash")
    return error() << "unknown placement '" << options.placement << "'";
  func::FuncOp step = findFunction(module, abi::entry::kStep,
                                   "run train-accumulate with keep-step");
  if (!step)
    return failure();
  // The gradient passes leave reads of tables that nothing uses.
  eraseDeadOps(step.front());
  FailureOr<std::vector<Parameter>> parameters = readParameters(step);
  if (failed(parameters) || failed(placeBlocks(module, *parameters, options)))
    return failure();

  // A trainer cannot predict or generate by itself.
  for (StringRef name :
       {abi::entry::kPredict, abi::entry::kDecode, abi::entry::kExtend})
    if (Operation *entry = module.lookupSymbol(name))
      entry->erase();
  llvm::StringMap<const Parameter *> byName;
  for (const Parameter &parameter : *parameters)
    byName[parameter.name] = &parameter;
  for (auto function : module.getOps<func::FuncOp>())
    rewriteTrainer(function, byName);

  for (int64_t server : llvm::seq(options.servers)) {
    ServerWriter writer(module, server, options);
    for (auto [stream, parameter] : llvm::enumerate(*parameters))
      for (auto [index, block] : llvm::enumerate(parameter.blocks))
        if (block.server == server)
          writer.add(parameter, index, static_cast<int64_t>(stream));
  }
  return success();
}

namespace {
struct SplitServersPass : impl::SplitServersBase<SplitServersPass> {
  using Base::Base;
  void runOnOperation() override {
    if (failed(splitServers(getOperation(), {trainers, servers, asynchronous,
                                             slices, minBlockSize, placement})))
      signalPassFailure();
  }
};
} // namespace

} // namespace cogway
