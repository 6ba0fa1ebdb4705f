// The one syntax that all train ops share.

#ifndef COGWAY_DIALECTS_TRAIN_SYNTAX_H
#define COGWAY_DIALECTS_TRAIN_SYNTAX_H

#include "mlir/IR/OpImplementation.h"

namespace cogway::train {

mlir::ParseResult parseOp(mlir::OpAsmParser &parser,
                          mlir::OperationState &state, bool hasRegion);
void printOp(mlir::OpAsmPrinter &printer, mlir::Operation *op);

} // namespace cogway::train

#endif // COGWAY_DIALECTS_TRAIN_SYNTAX_H
