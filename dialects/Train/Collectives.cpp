// The rules of the ops in which all ranks take part.

#include "dialects/Train/Ops.h"

using namespace mlir;

namespace cogway::train {

static LogicalResult verifyPairs(Operation *op) {
  if (op->getNumOperands() == 0 || op->getNumOperands() != op->getNumResults())
    return op->emitOpError("needs an operand, and one result for each");
  return success();
}

static LogicalResult verifySameTypes(Operation *op) {
  if (failed(verifyPairs(op)))
    return failure();
  if (!llvm::equal(op->getOperandTypes(), op->getResultTypes()))
    return op->emitOpError("results must have the types of the operands");
  return success();
}

/// Each of `parts` must be some rows of its whole.
static LogicalResult verifyParts(Operation *op, ValueRange parts,
                                 ValueRange wholes) {
  if (failed(verifyPairs(op)))
    return failure();
  for (auto [part, whole] : llvm::zip_equal(parts, wholes)) {
    ArrayRef<Dim> some = typeOf(part).getShape(),
                  all = typeOf(whole).getShape();
    if (some.empty() || all.empty() || some.drop_front() != all.drop_front() ||
        (all.front() - some.front()).canBeNegative())
      return op->emitOpError()
             << part.getType() << " is not some rows of " << whole.getType();
  }
  return success();
}

LogicalResult AllReduceOp::verify() { return verifySameTypes(*this); }

LogicalResult ReduceScatterOp::verify() {
  return verifyParts(*this, getOutputs(), getInputs());
}

LogicalResult AllGatherOp::verify() {
  return verifyParts(*this, getInputs(), getOutputs());
}

LogicalResult AwaitOp::verify() {
  if (failed(verifySameTypes(*this)))
    return failure();
  Operation *started = getOperand(0).getDefiningOp();
  if (!isCollective(started) ||
      !llvm::equal(started->getResults(), getOperands()) ||
      !llvm::all_equal(started->getUsers()))
    return emitOpError("must take all results of one collective, in order, and "
                       "be their only use");
  return success();
}

static TensorType withRows(Tensor x, const Dim &rows) {
  Shape shape = x.getShape();
  shape.front() = rows;
  return x.getType().with(shape);
}

Tensor allReduce(Tensor x) {
  return build<AllReduceOp>(x.getBuilder(), x.getType(), x);
}

Tensor reduceScatter(Tensor x, const Dim &rows) {
  return build<ReduceScatterOp>(x.getBuilder(), withRows(x, rows), x);
}

Tensor allGather(Tensor x, const Dim &rows) {
  return build<AllGatherOp>(x.getBuilder(), withRows(x, rows), x);
}

} // namespace cogway::train
