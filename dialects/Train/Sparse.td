// Ops that make and read sparse messages. Included by Ops.td.

def Train_TopKOp : Train_Op<"top_k", [FullPrecision, HasDecomposition]> {
  let summary = "The entries of greatest magnitude, as a sparse message";
  let description = [{
    A *message* of `K` entries is an `i32[1, 2, K]`: their row-major indices,
    ascending, and then the bits of their values. Of equal magnitudes, the lower
    index is taken first.

    The selection is exact. It fixes the `K`th magnitude a digit at a time, with
    one `train.count_at_least` for each of three digits.

    ```mlir
    %message = train.top_k %x : (f32[64, 8]) -> i32[1, 2, K:16]
    ```
  }];
  let arguments = (ins Train_F32s:$input);
  let results = (outs Train_Ints:$result);
  let hasVerifier = 1;
}

class Train_SparseOp<string mnemonic, list<string> methods = []>
    : Train_Op<mnemonic, [DeclareOpInterfaceMethods<SkeletonOp, methods>], [{
  Dim $cppClass::getFlops() { return 0; }
}]> {
  let hasVerifier = 1;
}

def Train_CountAtLeastOp : Train_SparseOp<"count_at_least"> {
  let summary = "How many magnitudes reach each of some evenly spaced limits";
  let description = [{
    Magnitudes are compared as the integers that their bits spell. `result[p, j]`
    counts those that are at least `low + j * 2^shift`, among the `part` elements
    from `p * part` on.

    ```mlir
    %counts = train.count_at_least %x, %low {part = 256, shift = 20}
        : (f32[512], i32[]) -> i32[2, 2049]
    ```
  }];
  let arguments = (ins Train_F32s:$input, Train_Ints:$low, Train_Count:$part,
                       ConfinedAttr<Train_Axis, [IntMaxValue<30>]>:$shift);
  let results = (outs Train_Ints:$result);
}

def Train_TakeAtLeastOp : Train_SparseOp<"take_at_least"> {
  let summary = "The last step of `train.top_k`";
  let description = [{
    A message of the entries whose magnitude is above `threshold`, and of as many
    that equal it as there is room for. `counts` tells each part where its entries
    go. It is a `train.count_at_least` with no shift and `2^d + 1` limits, which
    start at `threshold` without its lowest `d` bits.

    ```mlir
    %message = train.take_at_least %x, %threshold, %counts {part = 256}
        : (f32[512], i32[], i32[2, 1025]) -> i32[1, 2, K:16]
    ```
  }];
  let arguments = (ins Train_F32s:$input, Train_Ints:$threshold,
                       Train_Ints:$counts, Train_Count:$part);
  let results = (outs Train_Ints:$result);
}

def Train_EraseOp : Train_SparseOp<"erase", ["getOverwritten"]> {
  let summary = "Zeroes the entries that a message names, if a condition holds";
  let description = [{
    An index out of range is ignored.

    ```mlir
    %y = train.erase %x, %message, %condition
        : (f32[64, 8], i32[1, 2, K:16], i1[]) -> f32[64, 8]
    ```
  }];
  let arguments = (ins Train_F32s:$input, Train_Ints:$message, Train_Bools:$condition);
  let results = (outs Train_F32s:$result);
}

def Train_DensifyOp : Train_SparseOp<"densify"> {
  let summary = "Adds messages, in order, into a tensor of zeros";
  let description = [{
    An index out of range is ignored.

    ```mlir
    %sum = train.densify %messages : (i32[4, 2, K:16]) -> f32[64, 8]
    ```
  }];
  let arguments = (ins Train_Ints:$messages);
  let results = (outs Train_F32s:$result);
}
