// All ops of the train dialect.

#ifndef COGWAY_TRAIN_OPS_TD
#define COGWAY_TRAIN_OPS_TD

include "dialects/Train/Base.td"
include "dialects/Train/Interfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

defvar HasRule = DeclareOpInterfaceMethods<DimensionRuleOp>;
defvar HasGradient = DeclareOpInterfaceMethods<DifferentiableOp>;
defvar HasDecomposition = DeclareOpInterfaceMethods<CompositeOp>;
defvar HasIndices = DeclareOpInterfaceMethods<IndexingOp>;

class Train_Op<string mnemonic, list<Trait> traits = [], code definitions = "">
    : Op<Train_Dialect, mnemonic, traits # [Pure]> {
  let hasCustomAssemblyFormat = 1;
  let extraClassDefinition = [{
    ::mlir::ParseResult $cppClass::parse(::mlir::OpAsmParser &parser,
                                         ::mlir::OperationState &state) {
      return parseOp(parser, state, !hasTrait<::mlir::OpTrait::ZeroRegions>());
    }
    void $cppClass::print(::mlir::OpAsmPrinter &printer) {
      printOp(printer, *this);
    }
  }] # definitions;
}

// An op whose operands and result all have one shape.
class Train_ElementwiseOp<string mnemonic, list<Trait> traits>
    : Train_Op<mnemonic, traits # [HasRule], [{
  DimensionRule $cppClass::getDimensionRule() {
    return DimensionRule::elementwise(*this);
  }
}]>;

include "dialects/Train/Pointwise.td"
include "dialects/Train/Movement.td"
include "dialects/Train/Reductions.td"
include "dialects/Train/Segments.td"
include "dialects/Train/Composites.td"
include "dialects/Train/Sampled.td"
include "dialects/Train/Attention.td"
include "dialects/Train/Sparse.td"
include "dialects/Train/Collectives.td"
include "dialects/Train/Structure.td"

#endif // COGWAY_TRAIN_OPS_TD
