#include "lib/CodeGen/Work.h"

#include "cogway/Analysis/Locations.h"
#include "lib/CodeGen/Skeletons.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway::codegen {

static Dim getBytes(Value value) {
  train::TensorType type = getStorageType(value.getType());
  return product(type.getShape()) * type.getElementBytes();
}

/// Of a tensor that is only sliced or gathered from, just the parts taken.
static Dim countBytesRead(Value input) {
  Dim parts;
  for (OpOperand &use : input.getUses()) {
    Operation *user = use.getOwner();
    if (!isa<SliceOp, GatherOp>(user) || use.getOperandNumber() != 0)
      return getBytes(input);
    parts = parts + getBytes(user->getResult(0));
  }
  return parts;
}

static Dim countTraffic(Block &body, SkeletonOp skeleton) {
  // A table that is updated in place is touched only where the updates land.
  OpOperand *table = skeleton ? skeleton.getOverwritten() : nullptr;
  Dim bytes;
  for (Value input : body.getArguments())
    if (!table || input != table->get())
      bytes = bytes + countBytesRead(input);
  if (table)
    return bytes * 3;
  for (Value result : body.back().getOperands())
    bytes = bytes + getBytes(result);
  return bytes;
}

exec::CodeOp createCode(Builder &b, exec::KernelOp kernel) {
  Block &body = *kernel.getBody();
  auto skeleton = cast_or_null<SkeletonOp>(findSkeletonOp(body));
  llvm::SetVector<StringRef> ops, origins;
  for (Operation &op : body.without_terminator()) {
    if (op.hasTrait<View>() || op.getNumOperands() == 0)
      continue;
    ops.insert(op.getName().stripDialect());
    origins.insert(
        b.getStringAttr(describe(op.getLoc(), /*withFolder=*/false)));
  }
  return exec::CodeOp::create(
      b, kernel.getSymName(), 0,
      b.getAttr<DimAttr>(skeleton ? skeleton.getFlops() : Dim()),
      skeleton ? TypeAttr::get(typeOf(skeleton->getOperand(0)).getElement())
               : nullptr,
      b.getAttr<DimAttr>(countTraffic(body, skeleton)),
      b.getStringAttr(llvm::join(ops, " ")),
      b.getStringAttr(llvm::join(origins, " ")));
}

} // namespace cogway::codegen
