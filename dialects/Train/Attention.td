// Ragged attention and its gradient. Included by Ops.td.

class Train_AttentionBase<string mnemonic, list<Trait> traits = []>
    : Train_Op<mnemonic, traits # [HasDecomposition, RandomOp,
                                   DeclareOpInterfaceMethods<SkeletonOp, ["takesConcat"]>]> {
  dag inputs = (ins Train_Floats:$query, Train_Floats:$key, Train_Floats:$value,
                    Train_Segments:$query_segments, Train_Segments:$key_segments);
  dag options = (ins Variadic<AnyTypeOf<[Train_F32s, Train_Bools, Train_Ints]>>:$extras,
                     Train_Count:$heads,
                     UnitAttr:$causal, OptionalAttr<Train_Real>:$scale,
                     OptionalAttr<Train_Real>:$rate, OptionalAttr<Train_Axis>:$stream);
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    AttentionSpec getSpec();
    /// These three are the `extras`. Any may be null.
    ::mlir::Value getBias() { return findExtra(getExtras(), /*bits=*/0); }
    ::mlir::Value getKeyMask() { return findExtra(getExtras(), /*bits=*/1); }
    ::mlir::Value getRowKeys() { return findExtra(getExtras(), /*bits=*/32); }
    void stopDropping() {
      removeRateAttr();
      if (getRowKeys())
        getExtrasMutable().erase(getExtras().size() - 1);
    }
  }];
}

def Train_AttentionOp : Train_AttentionBase<"attention", [LowPrecision, HasGradient]> {
  let summary = "dropout(softmax(scale * query * key + bias)) * value, per example and head";
  let description = [{
    The query is `[rows, heads * D]`. The key and value are `[rows, groups * D]`,
    where `groups` divides `heads` and consecutive heads share a group. A query
    sees the keys of the example with its own number; with `causal`, only those
    up to its own position. With none to see, its output is zero.

    `scale` defaults to `1 / sqrt(D)`. The second result is the log of each
    softmax's denominator, as `[heads, rows]`, and is a constant to autodiff.

    The extras are a bias, a key mask, and the `i32` row keys that a dropout
    `rate` needs. Any may be left out. The bias is `f32[heads * (2 * R + 1)]`, and
    a key that lies `d` positions before its query gets entry `R + d` of the
    head's, or the nearest that there is. For this, an example's last query and
    last key count as one position. The mask is an `i1` for each row of the key,
    and no query sees a key for which it is false.

    ```mlir
    %y, %lse = train.attention %q, %k, %v, %segments, %segments, %keys
        {heads = 2, causal, rate = 0.1}
        : (f32[T, 8], f32[T, 8], f32[T, 8], segments<B, T, S>, segments<B, T, S>,
           i32[T]) -> (f32[T, 8], f32[2, T])
    ```
  }];
  let arguments = !con(inputs, options);
  let results = (outs Train_Floats:$output, Train_F32s:$log_sum);
}

def Train_AttentionGradOp : Train_AttentionBase<"attention_grad"> {
  let summary = "The gradients of attention's query, key, value and bias";
  let description = [{
    Takes the operands and attributes of `train.attention`, with its two results
    and the gradient of its output before the extras. The probabilities and the
    dropout mask are rebuilt, never stored. An optional last result has the
    gradient of the bias, in a row for each example.
  }];
  let arguments = !con(inputs,
      (ins Train_Floats:$output, Train_F32s:$log_sum, Train_Floats:$output_grad),
      options);
  let results = (outs Train_Floats:$query_grad, Train_Floats:$key_grad,
                      Train_Floats:$value_grad, Optional<Train_F32s>:$bias_grad);
  let hasCanonicalizeMethod = 1;
}
