// Gradients as rows, for tables of which a batch reads few.

#include "lib/Transforms/Gradients.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_LOOKUPROWS
#define GEN_PASS_DEF_DENSIFYROWS
#include "Transforms/Passes.h.inc"

static std::vector<Port> listTables(const Signature &signature) {
  std::vector<Port> tables = signature.getArguments(kParameter);
  std::erase_if(tables, [](const Port &port) {
    return !port.attributes.contains(kTable);
  });
  return tables;
}

/// Decomposes the ops that index a table, until only gathers read it.
static LogicalResult exposeGathers(func::FuncOp function) {
  for (const Port &table : listTables(Signature(function))) {
    Value value = table.tensor.get();
    for (Operation *user :
         llvm::SetVector<Operation *>(llvm::from_range, value.getUsers())) {
      if (!isa<CompositeOp>(user) || !isa<IndexingOp>(user))
        continue;
      Builder b(user->getLoc(), user);
      user->replaceAllUsesWith(unwrap(decompose(b, cast<CompositeOp>(user))));
      user->erase();
    }
    for (Operation *user : value.getUsers())
      if (!isa<GatherOp>(user))
        return user->emitOpError() << "reads all of the table '" << table.name
                                   << "', whose rows can only be looked up";
    if (!value.use_empty() &&
        typeOf(value).getShape()[0].getBound() > INT32_MAX)
      return emitError(value.getLoc()) << "the table '" << table.name
                                       << "' has over " << INT32_MAX << " rows";
  }
  return success();
}

/// In order of their places, which a copy of the function shares.
static SmallVector<GatherOp> listLookups(func::FuncOp function,
                                         const Port &table) {
  return llvm::filter_to_vector(
      llvm::to_vector(function.getOps<GatherOp>()),
      [&](GatherOp op) { return op.getTable() == table.tensor.get(); });
}

static Dim countIds(GatherOp lookup) {
  return product(lookup.getIndices().getType().getShape());
}

static Dim countAllIds(ArrayRef<GatherOp> lookups) {
  Dim count;
  for (GatherOp lookup : lookups)
    count = count + countIds(lookup);
  return count;
}

FailureOr<Dim> countLookups(func::FuncOp model) {
  Dim count;
  if (listTables(Signature(model)).empty())
    return count;
  OwningOpRef<func::FuncOp> copy = model.clone();
  if (failed(exposeGathers(*copy)))
    return failure();
  for (const Port &table : listTables(Signature(*copy)))
    count = count + countAllIds(listLookups(*copy, table));
  return count;
}

static LogicalResult createLookups(func::FuncOp entry, StringRef name) {
  func::FuncOp function = entry.clone();
  function.setName(name);
  entry->getBlock()->push_back(function);
  {
    Signature signature(function);
    signature.takeResults(kOutput);
    for (const Port &table : listTables(signature)) {
      Tensors ids;
      for (GatherOp lookup : listLookups(function, table))
        ids.push_back(Tensor(signature.getBuilder(), lookup.getIndices())
                          .reshape(countIds(lookup)));
      if (!ids.empty())
        signature.addResult(kOutput, (abi::prefix::kIds + table.name).str(),
                            ids.size() == 1 ? ids.front() : concat(ids, 0));
    }
  }
  eraseDeadOps(function.front());
  for (const Port &table : listTables(Signature(function)))
    for (Operation *user : table.tensor.get().getUsers())
      return user->emitError()
             << "the ids that are looked up in a table cannot "
             << "depend on the table '" << table.name << "'";
  return success();
}

static Tensor readSlots(GatherOp lookup, Tensor rows, Tensor slots) {
  Builder &b = rows.getBuilder();
  Tensor ids(b, lookup.getIndices());
  Tensor picked = gather(rows, slots.reshape(ids.getShape()));
  std::optional<int64_t> frozen = lookup.getFrozenRow();
  return frozen ? select(equal(ids.spread(picked.getShape()), *frozen),
                         stopGradient(picked), picked)
                : picked;
}

static void rewriteLookups(func::FuncOp function, int64_t passes) {
  SmallVector<std::pair<GatherOp, Value>> replacements;
  {
    Signature signature(function);
    Builder &b = signature.getBuilder();
    for (int64_t number = 0; const Port &table : listTables(signature)) {
      SmallVector<GatherOp> lookups = listLookups(function, table);
      if (lookups.empty())
        continue;
      Dim count = countAllIds(lookups), start;
      Symbol distinct{abi::dimension::kRowsOf + std::to_string(number++),
                      std::min((count * passes).getBound(),
                               table.tensor.getShape().front().getBound())};
      signature.annotate(table.tensor, kByRows, b.getUnitAttr());
      Tensor slots =
          addIndices(signature, abi::prefix::kSlots + table.name, count);
      b.setInsertionPoint(lookups.front());
      Tensor rows = gather(
          table.tensor,
          addIndices(signature, abi::prefix::kRowIds + table.name, distinct));
      for (GatherOp lookup : lookups) {
        b.setInsertionPoint(lookup);
        b.setLoc(lookup.getLoc());
        Tensor own = lookups.size() == 1
                         ? slots
                         : slots.slice(0, start, countIds(lookup));
        replacements.emplace_back(lookup, readSlots(lookup, rows, own).get());
        start = start + countIds(lookup);
      }
    }
  }
  for (auto [lookup, replacement] : replacements)
    lookup.replaceAllUsesWith(replacement);
  eraseDeadOps(function.front());
}

static LogicalResult lookUpRows(ModuleOp module, int64_t passes) {
  using namespace abi::entry;
  if (passes < 1)
    return emitError(module.getLoc(), "there must be at least one pass");
  for (auto [entry, lookups] :
       {std::pair(kStep, kStepLookups), std::pair(kEval, kEvalLookups)}) {
    auto function = module.lookupSymbol<func::FuncOp>(entry);
    if (!function || function.isExternal() ||
        listTables(Signature(function)).empty())
      continue;
    if (module.lookupSymbol(lookups) ||
        llvm::any_of(Signature(function).getResults(),
                     [](const Port &port) { return port.role != kOutput; }))
      return emitError(function.getLoc(), "train-look-up-rows must run once, "
                                          "before train-autodiff");
    if (failed(exposeGathers(function)) ||
        failed(createLookups(function, lookups)))
      return failure();
    rewriteLookups(function, passes);
  }
  return success();
}

static LogicalResult densify(Signature &signature, ArrayRef<Weight> weights) {
  for (const Weight &x : weights) {
    Tensor g = x.g;
    if (x.ids && !x.isDistributedTable()) {
      g = scatterAdd(x.parameter.like(0), x.ids, g);
      signature.annotate(x.parameter, kByRows, nullptr);
    }
    signature.addResult(kGradient, x.name, g);
  }
  return success();
}

namespace {
struct LookUpRowsPass : impl::LookUpRowsBase<LookUpRowsPass> {
  using Base::Base;
  void runOnOperation() override {
    if (failed(lookUpRows(getOperation(), passes)))
      signalPassFailure();
  }
};

struct DensifyRowsPass : impl::DensifyRowsBase<DensifyRowsPass> {
  void runOnOperation() override {
    if (failed(rewriteGradients(getOperation(), densify)))
      signalPassFailure();
  }
};
} // namespace

} // namespace cogway
