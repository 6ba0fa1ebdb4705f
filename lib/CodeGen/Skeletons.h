// The loop nests of kernels. Each emits a whole function body, and leaves the
// arithmetic of pointwise ops and views to the element emitter.

#ifndef COGWAY_LIB_CODEGEN_SKELETONS_H
#define COGWAY_LIB_CODEGEN_SKELETONS_H

#include "lib/CodeGen/Kernel.h"

namespace cogway::codegen {

/// Maps and reductions: any kernel with no skeleton op.
void emitRows(Kernel &kernel);
void emitContraction(Kernel &kernel, train::MatmulOp op);
void emitAttention(Kernel &kernel, train::AttentionOp op);
void emitAttentionGrad(Kernel &kernel, train::AttentionGradOp op);
void emitScatter(Kernel &kernel, train::ScatterAddOp op);

} // namespace cogway::codegen

#endif // COGWAY_LIB_CODEGEN_SKELETONS_H
