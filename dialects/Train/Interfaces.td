// What passes may know about an op. Each fact is written once, beside the op.

#ifndef COGWAY_TRAIN_INTERFACES_TD
#define COGWAY_TRAIN_INTERFACES_TD

include "mlir/IR/OpBase.td"

class Train_Interface<string name> : OpInterface<name> {
  let cppNamespace = "::cogway::train";
}

def DimensionRuleOp : Train_Interface<"DimensionRuleOp"> {
  let description = "An op that says which of its dimensions correspond.";
  let methods = [
    InterfaceMethod<"", "::cogway::train::DimensionRule", "getDimensionRule">
  ];
  // After the op's own verifier, since the rule trusts the attributes.
  let verifyWithRegions = 1;
  let verify = [{
    return ::llvm::cast<ConcreteOp>($_op).getDimensionRule().verify($_op);
  }];
}

def DifferentiableOp : Train_Interface<"DifferentiableOp"> {
  let description = "An op with a gradient rule.";
  let methods = [
    InterfaceMethod<[{
        Given the gradient of each result (null where it is zero), builds that
        of each operand. Null or left out means zero. Any float type will do.
      }], "::cogway::train::Tensors", "buildGradient",
      (ins "::cogway::train::Builder &":$b,
           "::llvm::ArrayRef<::cogway::train::Tensor>":$dy)>
  ];
}

def PointwiseOp : Train_Interface<"PointwiseOp"> {
  let description = "A primitive that computes each element on its own.";
  let methods = [
    InterfaceMethod<"The element formula, which every kernel on every target uses.",
      "::cogway::train::Lanes", "buildElement",
      (ins "::llvm::ArrayRef<::cogway::train::Lanes>":$x)>
  ];
}

def CompositeOp : Train_Interface<"CompositeOp"> {
  let description = "An op that is defined in terms of simpler ones.";
  let methods = [
    InterfaceMethod<"Builds the results from `x`, which are the operands.",
      "::cogway::train::Tensors", "decompose",
      (ins "::llvm::ArrayRef<::cogway::train::Tensor>":$x)>
  ];
}

def SkeletonOp : Train_Interface<"SkeletonOp"> {
  let description = "An op with a loop skeleton of its own: one to a kernel.";
  let methods = [
    InterfaceMethod<"Its matrix work.", "::cogway::train::Dim", "getFlops">,
    InterfaceMethod<"Whether pointwise consumers can run inside it.",
      "bool", "takesEpilogue", (ins), "", "return false;">,
    InterfaceMethod<"Whether it can write its results as pieces of one concat.",
      "bool", "takesConcat", (ins), "", "return false;">,
    InterfaceMethod<"The operand whose buffer becomes the result, if any.",
      "::mlir::OpOperand *", "getOverwritten", (ins), "", "return nullptr;">
  ];
}

def RandomOp : Train_Interface<"RandomOp"> {
  let description = "An op that draws from a numbered random stream.";
  let methods = [
    InterfaceMethod<"", "::mlir::IntegerAttr", "getStreamAttr">,
    InterfaceMethod<"", "void", "setStreamAttr", (ins "::mlir::IntegerAttr":$stream)>,
    InterfaceMethod<"Makes the op behave as it does outside training.",
      "void", "stopDropping">
  ];
}

def IndexingOp : Train_Interface<"IndexingOp"> {
  let description = "An op that treats an integer operand as indices.";
  let methods = [
    InterfaceMethod<"The indices, and the size that they must stay below.",
      "std::pair<::mlir::Value, ::cogway::train::Dim>", "getIndexRange">,
    InterfaceMethod<"The other values that may stand among them.",
      "::cogway::abi::Ignored", "getIgnored", (ins), "",
      "return ::cogway::abi::Ignored::None;">
  ];
}

class Train_Trait<string name> : NativeOpTrait<name> {
  let cppNamespace = "::cogway::train";
}

// Precision classes. An op with neither follows its operands.
def LowPrecision : Train_Trait<"LowPrecision">;
def FullPrecision : Train_Trait<"FullPrecision">;
def View : Train_Trait<"View">;
def Activation : Train_Trait<"Activation">;
def Collective : Train_Trait<"Collective">;
def SameElements : Train_Trait<"SameElements">;

#endif // COGWAY_TRAIN_INTERFACES_TD
