// Ops in which all ranks take part. Included by Ops.td.

class Train_CollectiveOp<string mnemonic, Type type>
    : Train_Op<mnemonic, [Collective, SameElements]> {
  let arguments = (ins Variadic<type>:$inputs);
  let results = (outs Variadic<type>:$outputs);
  let hasVerifier = 1;
}

def Train_AllReduceOp : Train_CollectiveOp<"all_reduce", Train_Floats> {
  let summary = "Each operand's sum over all ranks";
  let description = [{
    Every rank gets the same bits. Several operands are a *bucket*, which travels
    as one message.

    ```mlir
    %sum = train.all_reduce %g : f32[16, 8]
    ```
  }];
}

def Train_ReduceScatterOp : Train_CollectiveOp<"reduce_scatter", Train_Floats> {
  let summary = "This rank's rows of each operand's sum over all ranks";
  let description = [{
    If a result has `R` rows, rank `r` gets those from `r * R` on. Where the
    operand ends first, the other rows are undefined.

    ```mlir
    %own = train.reduce_scatter %g : (f32[16, 8]) -> f32[4, 8]
    ```
  }];
}

def Train_AllGatherOp : Train_CollectiveOp<"all_gather", Train_Numbers> {
  let summary = "The rows of each operand on all ranks, in order of rank";
  let description = [{
    Rows that a result has no room for are left out.

    ```mlir
    %whole = train.all_gather %own : (f32[4, 8]) -> f32[16, 8]
    ```
  }];
}

def Train_AwaitOp : Train_Op<"await", []> {
  let summary = "The results of a collective, once they have arrived";
  let description = [{
    The kernels between the collective and this op run while it is under way.

    ```mlir
    %started = train.all_reduce %g : f32[16, 8]
    %sum = train.await %started : f32[16, 8]
    ```
  }];
  let arguments = (ins Variadic<Train_Tensor>:$inputs);
  let results = (outs Variadic<Train_Tensor>:$outputs);
  let hasVerifier = 1;
}
