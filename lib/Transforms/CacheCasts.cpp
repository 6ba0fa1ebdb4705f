// Rounds the weights once for a generation, rather than once for each token.

#include "lib/Transforms/Support.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_CACHECASTS
#include "Transforms/Passes.h.inc"

static SmallVector<CastOp> findNarrowings(Value weight) {
  SmallVector<CastOp> casts;
  for (Operation *user : weight.getUsers())
    if (auto cast = dyn_cast<CastOp>(user);
        cast && !cast.isWidening() && isHalf(cast.getType().getElement()) &&
        (casts.empty() || cast.getType() == casts.front().getType()))
      casts.push_back(cast);
  return casts;
}

static void cacheCasts(func::FuncOp first, func::FuncOp later, int64_t room) {
  Signature decode(first), extend(later);
  for (const Port &weight : extend.getArguments(kParameter)) {
    SmallVector<CastOp> casts = findNarrowings(weight.tensor.get());
    if (casts.empty() || casts.front().getType().getBytes() > room)
      continue;
    train::TensorType type = casts.front().getType();
    room -= type.getBytes();

    std::string name = (abi::prefix::kRounded + weight.name).str();
    decode.argument(kCache, name, type);
    decode.addResult(
        kUpdates, name,
        decode.argument(kParameter, weight.name, weight.tensor.getType())
            .cast(type.getElement()));
    for (CastOp cast : casts) {
      cast.replaceAllUsesWith(extend.argument(kCache, name, type).get());
      cast.erase();
    }
  }
}

namespace {
struct CacheCastsPass : impl::CacheCastsBase<CacheCastsPass> {
  using Base::Base;
  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto decode = module.lookupSymbol<func::FuncOp>(abi::entry::kDecode);
    auto extend = module.lookupSymbol<func::FuncOp>(abi::entry::kExtend);
    if (decode && extend)
      cacheCasts(decode, extend, mostBytes);
  }
};
} // namespace

} // namespace cogway
