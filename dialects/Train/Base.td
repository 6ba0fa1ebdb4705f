// The train dialect, its types and its constraints.

#ifndef COGWAY_TRAIN_BASE_TD
#define COGWAY_TRAIN_BASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Train_Dialect : Dialect {
  let name = "train";
  let cppNamespace = "::cogway::train";
  let summary = "Models and training steps as pure tensor programs";
  let description = [{
    Every op is written the same way:

    ```mlir
    %y = train.gelu %x {tanh} : f32[T, 768]
    %z = train.matmul %y, %w : (f32[T, 768], f32[768, 10]) -> f32[T, 10]
    ```

    A single type stands for every operand and result. Nothing broadcasts
    implicitly. *Primitives* are what kernels compute; *composites* are defined
    by their decomposition into primitives. Arithmetic on `bf16` and `f16`
    tensors is done in `f32` and rounded once per op.
  }];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
}

def Train_DimAttr : AttrDef<Train_Dialect, "Dim"> {
  let mnemonic = "dim";
  let summary = "a size, such as `#train.dim<S - 1>`";
  let parameters = (ins "::cogway::train::Dim":$value);
  let hasCustomAssemblyFormat = 1;
}

def Train_Tensor : TypeDef<Train_Dialect, "Tensor"> {
  let mnemonic = "tensor";
  let summary = "tensor";
  let description = [{
    A dense row-major tensor of `f32`, `bf16`, `f16`, `i32` or `i1`, such as
    `!train.tensor<f32[T, 768]>`. Inside an op it is just `f32[T, 768]`.

    A size is a sum of products of integers and names: `768`, `T`, `S - 1`,
    `B*S`. A name is a size that is known at run time; `T:2048` gives it an
    upper bound. Equal types mean equal shapes.
  }];
  let parameters = (ins
    TypeParameter<"::cogway::train::Shape", "sizes",
                  "::llvm::ArrayRef<::cogway::train::Dim>">:$shape,
    "::mlir::Type":$element);
  let builders = [
    TypeBuilderWithInferredContext<(ins
        "::llvm::ArrayRef<Dim>":$shape, "::mlir::Type":$element), [{
      return $_get(element.getContext(), shape.vec(), element);
    }]>
  ];
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    int64_t getRank() const { return std::ssize(getShape()); }
    bool isFloat() const { return ::llvm::isa<::mlir::FloatType>(getElement()); }
    TensorType with(::mlir::Type element) const { return get(getShape(), element); }
    TensorType with(::llvm::ArrayRef<Dim> shape) const { return get(shape, getElement()); }
    int64_t getElementBytes() const;
    /// The size in memory at the bounds.
    int64_t getBytes() const;
  }];
}

def Train_Segments : TypeDef<Train_Dialect, "Segments"> {
  let mnemonic = "segments";
  let summary = "segments";
  let description = [{
    How the rows of a ragged batch divide into examples.
    `!train.segments<B, T, S>`, or `segments<B, T, S>` inside an op, is `B`
    consecutive runs that cover `T` rows, none longer than `S`.
  }];
  let parameters = (ins "::cogway::train::Dim":$count,
                        "::cogway::train::Dim":$rows,
                        "::cogway::train::Dim":$longest);
  let hasCustomAssemblyFormat = 1;
}

class Train_TensorOf<string predicate, string summary> : Type<
    And<[Train_Tensor.predicate,
         CPred<"::llvm::cast<::cogway::train::TensorType>($_self)." # predicate>]>,
    summary, "::cogway::train::TensorType">;

def Train_Floats : Train_TensorOf<"isFloat()", "tensor of f32, bf16 or f16">;
def Train_F32s : Train_TensorOf<"getElement().isF32()", "tensor of f32">;
def Train_Ints : Train_TensorOf<"getElement().isInteger(32)", "tensor of i32">;
def Train_Bools : Train_TensorOf<"getElement().isInteger(1)", "tensor of i1">;
def Train_Numbers : AnyTypeOf<[Train_Floats, Train_Ints], "tensor of numbers",
                              "::cogway::train::TensorType">;
def Train_Value : AnyTypeOf<[Train_Tensor, Train_Segments]>;

class Train_Choice<list<string> choices> : StringBasedAttr<
    Or<!foreach(choice, choices,
        CPred<"::llvm::isa<::mlir::StringAttr>($_self) && "
              "::llvm::cast<::mlir::StringAttr>($_self) == \"" # choice # "\"">)>,
    "one of " # !interleave(choices, ", ")>;

def Train_Axis : ConfinedAttr<I64Attr, [IntNonNegative]> {
  let returnType = "int64_t";
}
def Train_Count : ConfinedAttr<I64Attr, [IntPositive]> {
  let returnType = "int64_t";
}
def Train_Axes : TypedArrayAttrBase<I64Attr, "list of dimensions"> {
  let returnType = "::llvm::SmallVector<int64_t>";
  let convertFromStorage = "::cogway::train::toIntegers($_self)";
  let constBuilderCall = "$_builder.getI64ArrayAttr($0)";
}
def Train_Real : FloatAttrBase<F64, "number with a decimal point"> {
  let returnType = "double";
  let convertFromStorage = "$_self.getValueAsDouble()";
}

#endif // COGWAY_TRAIN_BASE_TD
