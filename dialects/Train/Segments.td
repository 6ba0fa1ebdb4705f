// Ops that read how a ragged batch divides into examples. Included by Ops.td.

class Train_SegmentsOp<string mnemonic, list<Trait> traits = [HasDecomposition]>
    : Train_Op<mnemonic, traits> {
  let arguments = (ins Train_Segments:$segments);
  let results = (outs Train_Ints:$result);
  let hasVerifier = 1;
}

def Train_EvenSegmentsOp : Train_Op<"even_segments", [View]> {
  let summary = "Examples that are all equally long";
  let description = [{
    With these, the rows of a dense batch can go wherever ragged ones can.

    ```mlir
    %segments = train.even_segments : segments<B, B*S, S>
    ```
  }];
  let results = (outs Train_Segments:$result);
  let hasVerifier = 1;
}

def Train_OffsetsOp : Train_SegmentsOp<"offsets", [View]> {
  let summary = "The row where each example starts, then the number of rows";
  let description = [{
    ```mlir
    %starts = train.offsets %segments : (segments<B, T, S>) -> i32[B + 1]
    ```
  }];
}

def Train_SegmentIdsOp : Train_SegmentsOp<"segment_ids"> {
  let summary = "The example that each row belongs to";
  let description = [{
    ```mlir
    %example = train.segment_ids %segments : (segments<B, T, S>) -> i32[T]
    ```
  }];
}

def Train_PositionsOp : Train_SegmentsOp<"positions"> {
  let summary = "Each row's position in its example, from 0";
  let description = [{
    ```mlir
    %position = train.positions %segments : (segments<B, T, S>) -> i32[T]
    ```
  }];
}

def Train_ShiftLabelsOp : Train_SegmentsOp<"shift_labels"> {
  let summary = "Each row's next label, and -100 for the last row of an example";
  let description = [{
    ```mlir
    %next = train.shift_labels %labels, %segments
        : (i32[T], segments<B, T, S>) -> i32[T]
    ```
  }];
  let arguments = (ins Train_Ints:$labels, Train_Segments:$segments);
}

class Train_RowPerExampleOp<string which> : Train_SegmentsOp<which # "_rows"> {
  let summary = "The " # which # " row of each example";
  let description = "```mlir\n%y = train." # which # "_rows %x, %segments\n"
                    "    : (f32[T, 8], segments<B, T, S>) -> f32[B, 8]\n```";
  let arguments = (ins Train_Tensor:$input, Train_Segments:$segments);
  let results = (outs Train_Tensor:$result);
}

def Train_FirstRowsOp : Train_RowPerExampleOp<"first">;
def Train_LastRowsOp : Train_RowPerExampleOp<"last">;

def Train_SequencePoolOp : Train_SegmentsOp<"sequence_pool",
    [FullPrecision, HasDecomposition]> {
  let summary = "The average of each example's rows";
  let description = [{
    With `kind = "sum"` it is their sum, and with `"sqrt"` that over the root of
    their number. An example with no rows gives `pad`, or 0.

    ```mlir
    %y = train.sequence_pool %x, %segments
        : (f32[T, 8], segments<B, T, S>) -> f32[B, 8]
    ```
  }];
  let arguments = (ins Train_Floats:$input, Train_Segments:$segments,
                       OptionalAttr<Train_Choice<["average", "sum", "sqrt"]>>:$kind,
                       OptionalAttr<Train_Real>:$pad);
  let results = (outs Train_Floats:$result);
}
