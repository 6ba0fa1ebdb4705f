// The building blocks of models. Included by Ops.td.

class Train_CompositeOp<string mnemonic, list<Trait> traits = []>
    : Train_Op<mnemonic, traits # [HasRule, HasDecomposition]> {
  let results = (outs Train_Floats:$result);
  let hasVerifier = 1;
}

class Train_ActivationOp<string mnemonic, string formula,
                         list<Trait> traits = [Activation]>
    : Train_ElementwiseOp<mnemonic, traits # [SameElements, HasDecomposition]> {
  let summary = formula;
  let description = "```mlir\n%y = train." # mnemonic # " %x : f32[T, 8]\n```";
  let arguments = (ins Train_Floats:$input);
  let results = (outs Train_Floats:$result);
}

def Train_ReluOp : Train_ActivationOp<"relu", "x where it is positive, else 0">;
def Train_SiluOp : Train_ActivationOp<"silu", "x * sigmoid(x)">;
def Train_GeluOp : Train_ActivationOp<"gelu",
    "x/2 * (1 + erf(x / sqrt(2))), or with `tanh` its usual approximation"> {
  let arguments = (ins Train_Floats:$input, UnitAttr:$tanh);
}
def Train_SinOp : Train_ActivationOp<"sin", "The sine, for x within 100,000 of 0",
                                     [FullPrecision, HasGradient]>;
def Train_CosOp : Train_ActivationOp<"cos", "The cosine, for x within 100,000 of 0",
                                     [FullPrecision, HasGradient]>;
def Train_LayerBoundaryOp : Train_ActivationOp<"layer_boundary",
    "x, marked as the value that one layer hands to the next", []>;

def Train_LinearOp : Train_CompositeOp<"linear", [LowPrecision]> {
  let summary = "input * weight + bias";
  let description = [{
    The weight is `[in, out]`, or `[out, in]` with `transposed`. The bias is
    optional.

    ```mlir
    %y = train.linear %x, %w, %b : (f32[T, 8], f32[8, 4], f32[4]) -> f32[T, 4]
    ```
  }];
  let arguments = (ins Train_Floats:$input, Train_Floats:$weight,
                       Optional<Train_Floats>:$bias, UnitAttr:$transposed);
}

def Train_EinsumOp : Train_CompositeOp<"einsum", [LowPrecision]> {
  let summary = "A general contraction of two tensors";
  let description = [{
    Each letter names a dimension, at most once per tensor and in at least two
    of the three. Letters that the result lacks are summed over.

    ```mlir
    %s = train.einsum %q, %k {spec = "bqhd,bkhd->bhqk"}
        : (f32[B, S, 2, 4], f32[B, S, 2, 4]) -> f32[B, 2, S, S]
    ```
  }];
  let arguments = (ins Train_Floats:$lhs, Train_Floats:$rhs, StrAttr:$spec);
}

def Train_SplitOp : Train_Op<"split",
    [SameElements, HasRule, HasDecomposition, HasGradient]> {
  let summary = "Cuts a tensor into consecutive pieces along one dimension";
  let description = [{
    ```mlir
    %a, %b = train.split %x {dim = 1} : (f32[T, 8]) -> (f32[T, 3], f32[T, 5])
    ```
  }];
  let arguments = (ins Train_Tensor:$input, Train_Axis:$dim);
  let results = (outs Variadic<Train_Tensor>:$pieces);
  let hasVerifier = 1;
}

def Train_LayerNormOp : Train_CompositeOp<"layer_norm", [FullPrecision, HasGradient]> {
  let summary = "(x - mean) / sqrt(variance + epsilon) * weight + bias";
  let description = [{
    The statistics are over the last dimension.

    ```mlir
    %y = train.layer_norm %x, %w, %b {epsilon = 1.0e-5}
        : (f32[T, 8], f32[8], f32[8]) -> f32[T, 8]
    ```
  }];
  let arguments = (ins Train_Floats:$input, Train_Floats:$weight,
                       Train_Floats:$bias, Train_Real:$epsilon);
}

def Train_RmsNormOp : Train_CompositeOp<"rms_norm", [FullPrecision, HasGradient]> {
  let summary = "x / sqrt(mean(x * x) + epsilon) * weight";
  let description = [{
    The mean is over the last dimension.

    ```mlir
    %y = train.rms_norm %x, %w {epsilon = 1.0e-6} : (f32[T, 8], f32[8]) -> f32[T, 8]
    ```
  }];
  let arguments = (ins Train_Floats:$input, Train_Floats:$weight, Train_Real:$epsilon);
}

def Train_RotaryOp : Train_CompositeOp<"rotary", [SameElements, HasGradient]> {
  let summary = "Turns each head's pairs of channels by their row's angles";
  let description = [{
    The input is `[rows, heads * D]`, and the angles' cosines and sines are
    `[rows, D / 2]`. A head's halves `a` and `b` become `a * cos - b * sin` and
    `b * cos + a * sin`.

    ```mlir
    %y = train.rotary %x, %cos, %sin : (f32[T, 16], f32[T, 4], f32[T, 4]) -> f32[T, 16]
    ```
  }];
  let arguments = (ins Train_Floats:$input, Train_Floats:$cosines, Train_Floats:$sines);
}

def Train_SoftmaxOp : Train_CompositeOp<"softmax", [FullPrecision, HasGradient]> {
  let summary = "exp(x) / sum(exp(x)) over the last dimension";
  let description = [{
    A row that is minus infinity throughout gives zeros.

    ```mlir
    %p = train.softmax %x : f32[T, 8]
    ```
  }];
  let arguments = (ins Train_Floats:$input);
}

def Train_DropoutOp : Train_CompositeOp<"dropout", [RandomOp]> {
  let summary = "Zeroes elements with probability `rate`, and scales up the rest";
  let description = [{
    `keys` covers the input's leading dimensions. Whether an element is kept
    depends only on its key, the stream and its other indices. A `stream` that is
    left out is assigned.

    ```mlir
    %y = train.dropout %x, %keys {rate = 0.1} : (f32[T, 8], i32[T]) -> f32[T, 8]
    ```
  }];
  let arguments = (ins Train_Floats:$input, Train_Ints:$keys, Train_Real:$rate,
                       OptionalAttr<Train_Axis>:$stream);
  let hasFolder = 1;
  let extraClassDeclaration = "void stopDropping() { setRate(0); }";
}

class Train_ScoreOp<string mnemonic> : Train_Op<mnemonic,
    [FullPrecision, HasRule, HasDecomposition,
     DeclareOpInterfaceMethods<IndexingOp, ["getIgnored"]>], [{
  abi::Ignored $cppClass::getIgnored() { return abi::Ignored::Label; }
  DimensionRule $cppClass::getDimensionRule() {
    int64_t rank = getType().getRank();
    DimensionRule::Labels rows = DimensionRule::range(0, rank);
    return {{DimensionRule::range(0, rank + 1), rows}, {rows}};
  }
  std::pair<::mlir::Value, Dim> $cppClass::getIndexRange() {
    return {getLabels(), getLogits().getType().getShape().back()};
  }
}]> {
  string usage = "A row whose label is -100 gives 0.\n\n```mlir\n%y = train." #
      mnemonic # " %logits, %labels : (f32[T, 256], i32[T]) -> f32[T]\n```";
  dag inputs = (ins Train_Floats:$logits, Train_Ints:$labels);
  let results = (outs Train_Floats:$result);
  let hasVerifier = 1;
}

def Train_CrossEntropyOp : Train_ScoreOp<"cross_entropy"> {
  let summary = "-log(softmax(logits)[label]) for each row";
  let description = "`smoothing` moves that share of the target from the label to all "
      "classes alike,\nas in PyTorch, or with `spares_label` to all the others.\n" # usage;
  let arguments = !con(inputs,
      (ins OptionalAttr<Train_Real>:$smoothing, UnitAttr:$spares_label));
}

def Train_IsTopOp : Train_ScoreOp<"is_top"> {
  let summary = "1 for each row whose first highest logit is at its label, else 0";
  let description = usage;
  let arguments = inputs;
}
