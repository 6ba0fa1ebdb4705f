// Sets the upper bounds of dynamic sizes.

#include "lib/Transforms/Support.h"

#include "mlir/IR/Verifier.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_BINDDIMENSIONS
#include "Transforms/Passes.h.inc"

static LogicalResult bindDimensions(ModuleOp module,
                                    ArrayRef<std::string> requested) {
  Location location = module.getLoc();
  llvm::StringMap<int64_t> bounds;
  for (const Symbol &symbol : collectSymbols(module))
    if (symbol.bound != Symbol::kUnbounded &&
        !bounds.try_emplace(symbol.name, symbol.bound).second)
      return emitError(location)
             << symbol.name << " has two bounds, " << bounds[symbol.name]
             << " and " << symbol.bound;
  for (StringRef request : requested) {
    auto [name, text] = request.split(':');
    if (text.getAsInteger(10, bounds[name]) || bounds[name] < 1)
      return emitError(location)
             << "'" << request << "' is not a name and a positive bound";
  }

  auto bind = [&](const Dim &dim) {
    return dim.substitute([&](const Symbol &symbol) {
      return Symbol{symbol.name, bounds.lookup(symbol.name)};
    });
  };
  if (failed(replaceDims(module, bind)))
    return failure();
  for (const Symbol &symbol : collectSymbols(module))
    if (symbol.bound == Symbol::kUnbounded)
      return emitError(location) << "size " << symbol.name << " has no bound";
  // Some rules, such as a slice's range, can be settled only now.
  return verify(module);
}

namespace {
struct BindDimensionsPass : impl::BindDimensionsBase<BindDimensionsPass> {
  using Base::Base;
  void runOnOperation() override {
    if (failed(bindDimensions(getOperation(), bounds)))
      signalPassFailure();
  }
};
} // namespace

} // namespace cogway
