// Primitives that make or move elements. Included by Ops.td.

def Train_ConstantOp : Train_ElementwiseOp<"constant", [View]> {
  let summary = "A tensor that holds one value everywhere";
  let description = [{
    ```mlir
    %half = train.constant {value = 0.5} : f32[T, 8]
    ```
  }];
  let arguments = (ins AnyAttrOf<[F64Attr, I64Attr]>:$value);
  let results = (outs Train_Numbers:$result);
  let hasVerifier = 1;
  let extraClassDeclaration = "double getNumber();";
}

def Train_LiteralOp : Train_Op<"literal"> {
  let summary = "A tensor of `f32` or `i32` with the listed elements";
  let description = [{
    ```mlir
    %steps = train.literal {values = array<f64: 1.0, 0.5, 0.25>} : f32[3]
    ```
  }];
  let arguments = (ins DenseF64ArrayAttr:$values);
  let results = (outs AnyTypeOf<[Train_F32s, Train_Ints], "tensor of f32 or i32",
                                "::cogway::train::TensorType">:$result);
  let hasVerifier = 1;
}

def Train_SizeOp : Train_ElementwiseOp<"size", [View]> {
  let summary = "A tensor that holds a run-time size everywhere";
  let description = [{
    ```mlir
    %tokens = train.size {of = #train.dim<T>} : i32[]
    ```
  }];
  let arguments = (ins Train_DimAttr:$of);
  let results = (outs Train_Ints:$result);
}

def Train_StreamOp : Train_ElementwiseOp<"stream", [View, RandomOp]> {
  let summary = "A tensor that holds a random stream's number everywhere";
  let description = [{
    Unlike a constant, the number reaches a kernel as an argument, so layers that
    differ only in their streams share kernels. Left out, it is assigned.

    ```mlir
    %id = train.stream {stream = 3} : i32[T]
    ```
  }];
  let arguments = (ins OptionalAttr<Train_Axis>:$stream);
  let extraClassDeclaration = "void stopDropping() {}";
  let results = (outs Train_Ints:$result);
}

def Train_IotaOp : Train_Op<"iota", [View, HasRule]> {
  let summary = "Each element's index along one dimension";
  let description = [{
    ```mlir
    %column = train.iota {dim = 1} : i32[T, 8]
    ```
  }];
  let arguments = (ins Train_Axis:$dim);
  let results = (outs Train_Ints:$result);
  let hasVerifier = 1;
}

class Train_MoveOp<string mnemonic, list<Trait> traits = [View, SameElements]>
    : Train_Op<mnemonic, traits # [HasRule, HasGradient]> {
  let results = (outs Train_Tensor:$result);
  let hasVerifier = 1;
}

def Train_BroadcastOp : Train_MoveOp<"broadcast"> {
  let summary = "Repeats a tensor along new dimensions";
  let description = [{
    Dimension `i` of the input becomes dimension `dims[i]` of the result. `dims`
    ascends.

    ```mlir
    %y = train.broadcast %bias {dims = [1]} : (f32[8]) -> f32[T, 8]
    ```
  }];
  let arguments = (ins Train_Tensor:$input, Train_Axes:$dims);
  let hasCanonicalizeMethod = 1;
}

def Train_TransposeOp : Train_MoveOp<"transpose"> {
  let summary = "Reorders dimensions";
  let description = [{
    Dimension `i` of the result is dimension `dims[i]` of the input.

    ```mlir
    %y = train.transpose %x {dims = [1, 0]} : (f32[T, 8]) -> f32[8, T]
    ```
  }];
  let arguments = (ins Train_Tensor:$input, Train_Axes:$dims);
  let extraClassDeclaration = "bool swapsLastTwo();";
  let hasCanonicalizeMethod = 1;
}

def Train_ReshapeOp : Train_MoveOp<"reshape"> {
  let summary = "The same elements in the same order, with another shape";
  let description = [{
    ```mlir
    %y = train.reshape %x : (f32[B, S, 8]) -> f32[B*S, 2, 4]
    ```
  }];
  let arguments = (ins Train_Tensor:$input);
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
}

def Train_SliceOp : Train_MoveOp<"slice"> {
  let summary = "A consecutive range along one dimension";
  let description = [{
    The range begins at `start` and is as long as the result. It must lie inside
    the input for every value of the dynamic sizes.

    ```mlir
    %y = train.slice %x {dim = 1, start = 1} : (f32[B, S]) -> f32[B, S - 1]
    ```
  }];
  let arguments = (ins Train_Tensor:$input, Train_Axis:$dim,
                       AnyAttrOf<[I64Attr, Train_DimAttr]>:$start);
  let extraClassDeclaration = "Dim getOffset();";
}

def Train_ConcatOp : Train_MoveOp<"concat", [SameElements]> {
  let summary = "Joins tensors along one dimension";
  let description = [{
    ```mlir
    %y = train.concat %a, %b {dim = 1} : (f32[T, 3], f32[T, 5]) -> f32[T, 8]
    ```
  }];
  let arguments = (ins Variadic<Train_Tensor>:$inputs, Train_Axis:$dim);
  let extraClassDeclaration = [{
    /// Whether it only appends zeros to rows of a fixed length.
    bool isPadding();
  }];
}

def Train_GatherOp : Train_MoveOp<"gather", [HasIndices]> {
  let summary = "Picks rows of a table";
  let description = [{
    `result[i..., j...] = table[indices[i...], j...]`. An index out of range is
    clamped into it. The table's `frozen_row`, if any, gets no gradient from this
    op, like the padding row of an embedding.

    ```mlir
    %y = train.gather %table, %ids : (f32[256, 8], i32[T]) -> f32[T, 8]
    ```
  }];
  let arguments = (ins Train_Tensor:$table, Train_Ints:$indices,
                       OptionalAttr<Train_Axis>:$frozen_row);
}
