// Losses over many classes that read only a few rows of their weight. Included by
// Ops.td.

def Train_NceOp : Train_Op<"nce", [FullPrecision, HasDecomposition, HasIndices, RandomOp]> {
  let summary = "Noise-contrastive estimation: each row's labels against sampled classes";
  let description = [{
    A row draws `negatives` classes from a distribution `q`, with replacement, and
    may draw its own labels. They depend only on the row's key and the stream. With
    `o = sigmoid(weight[c] * input + bias[c])` and `k = negatives * q(c)`, a label
    adds `-log(o / (o + k))` to the loss and a negative adds `-log(k / (o + k))`.
    An optional last operand weighs each row's loss.

    | Attribute | `q(c)` for `C` classes |
    |---|---|
    | None | `1 / C` |
    | `log_uniform` | `log((c + 2) / (c + 1)) / log(C + 1)` |
    | `frequencies = [...]` | In proportion to that list |

    `labels` has one class for each row, or several.

    ```mlir
    %loss = train.nce %x, %weight, %bias, %labels, %keys {negatives = 5, log_uniform}
        : (f32[B, 8], f32[1000, 8], f32[1000], i32[B], i32[B]) -> f32[B]
    ```
  }];
  let arguments = (ins Train_Floats:$input, Train_Floats:$weight, Train_Floats:$bias,
                       Train_Ints:$labels, Train_Ints:$keys,
                       Optional<Train_Floats>:$row_weights, Train_Count:$negatives,
                       UnitAttr:$log_uniform, OptionalAttr<F64ArrayAttr>:$frequencies,
                       OptionalAttr<Train_Axis>:$stream);
  let results = (outs Train_Floats:$result);
  let hasVerifier = 1;
  let extraClassDeclaration = "void stopDropping() {}";
}

def Train_HsigmoidOp : Train_Op<"hsigmoid", [FullPrecision, HasDecomposition,
    DeclareOpInterfaceMethods<IndexingOp, ["getIgnored"]>]> {
  let summary = "Hierarchical sigmoid: the loss of each row's path through a tree";
  let description = [{
    Each node `n` on a path has a bit `t`, and adds `log(1 + exp(z)) - t * z`, where
    `z = weight[n] * input + bias[n]`. `z` is clamped to 40 either way, which does
    not stop its gradient.

    Given labels, the tree is complete, and has a class more than `weight` has rows.
    With `c = label + classes`, node `j` is `(c >> (j + 1)) - 1`, with bit `j` of `c`.

    ```mlir
    %loss = train.hsigmoid %x, %weight, %bias, %labels
        : (f32[B, 8], f32[999, 8], f32[999], i32[B]) -> f32[B]
    ```

    Any other tree is given as each row's nodes and bits. A path ends at its first
    negative node.

    ```mlir
    %loss = train.hsigmoid %x, %weight, %bias, %nodes, %bits
        : (f32[B, 8], f32[999, 8], f32[999], i32[B, 12], i32[B, 12]) -> f32[B]
    ```
  }];
  let arguments = (ins Train_Floats:$input, Train_Floats:$weight, Train_Floats:$bias,
                       Train_Ints:$targets, Optional<Train_Ints>:$bits);
  let results = (outs Train_Floats:$result);
  let hasVerifier = 1;
}
