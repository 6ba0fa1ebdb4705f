// The exec dialect.

#ifndef COGWAY_EXEC_OPS_TD
#define COGWAY_EXEC_OPS_TD

include "dialects/Train/Base.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/SymbolInterfaces.td"

def Exec_Dialect : Dialect {
  let name = "exec";
  let cppNamespace = "::cogway::exec";
  let summary = "A program as the runtime sees it";
  let description = [{
    One arena of memory, the state in it, kernels, and entry points that are
    lists of commands. It mirrors the program's flatbuffer. Offsets and sizes are
    in bytes, and memory is planned at the bounds of the dynamic sizes.
  }];
  let dependentDialects = ["::cogway::train::TrainDialect"];
  let useDefaultTypePrinterParser = 1;
}

def Exec_Slice : TypeDef<Exec_Dialect, "Slice"> {
  let mnemonic = "slice";
  let summary = "a buffer in the arena";
}

class Exec_Op<string mnemonic, list<Trait> traits = []>
    : Op<Exec_Dialect, mnemonic, traits>;

defvar InModule = HasParent<"::mlir::ModuleOp">;
defvar InEntry = HasParent<"EntryOp">;
defvar InCommands = ParentOneOf<["EntryOp", "RepeatOp"]>;
defvar Exec_Bytes = Train_Axis;

def Exec_ArenaOp : Exec_Op<"arena", [InModule]> {
  let summary = "The program's memory";
  let description = [{
    State lies below `transient`, and every entry point reuses the rest.
    `lower_bound` is the size that no placement of the same buffers could beat.

    ```mlir
    exec.arena bytes 4096 transient 1024 lower_bound 4096
    ```
  }];
  let arguments = (ins Exec_Bytes:$bytes, Exec_Bytes:$transient,
                       Exec_Bytes:$lower_bound);
  let assemblyFormat = [{
    `bytes` $bytes `transient` $transient `lower_bound` $lower_bound attr-dict
  }];
  let hasVerifier = 1;
}

def Exec_StateOp : Exec_Op<"state", [InModule]> {
  let summary = "A tensor that keeps its value between calls";
  let description = [{
    A cache lies at the start of the transient part of the arena, so it costs
    training nothing, and lasts only through entry points that keep it. State
    that differs between ranks is `per_rank`, or a `shard_of` so many rows. A
    server's may be a `block` of a tensor. It starts as `values`, or as zeros.
    No step changes one that is `frozen`.

    ```mlir
    exec.state "parameter" "w" aliases [] at 0 : !train.tensor<f32[16, 16]>
    ```
  }];
  let arguments = (ins
      Train_Choice<["parameter", "optimizer_state", "accumulator", "cache"]>:$role,
      StrAttr:$state_name, StrArrayAttr:$aliases, Exec_Bytes:$offset,
      TypeAttrOf<Train_Tensor>:$type, OptionalAttr<Train_Count>:$shard_of,
      UnitAttr:$per_rank, UnitAttr:$frozen, OptionalAttr<DictionaryAttr>:$block,
      OptionalAttr<DenseF64ArrayAttr>:$values);
  let assemblyFormat = [{
    $role $state_name `aliases` $aliases `at` $offset attr-dict `:` $type
  }];
}

def Exec_EntryOp : Exec_Op<"entry",
    [InModule, Symbol, IsolatedFromAbove, SingleBlock, NoTerminator, NoRegionArguments]> {
  let summary = "Commands that the host can call";
  let description = [{
    The verifier checks that slices which are live together never overlap, and
    that no command disturbs a collective.
    `flops` is the matrix work of one call at the bounds. `keeps` is the bytes of
    cache that no other slice may overlap.

    ```mlir
    exec.entry @eval flops 0 {
      %x = exec.slice at 0 bytes 64
      %y = exec.slice at 64 bytes 4
      exec.input "x" %x : !train.tensor<f32[16]>
      exec.dispatch @sum ins(%x) outs(%y) scalars []
      exec.output "loss" %y : !train.tensor<f32[]>
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, Exec_Bytes:$flops,
                       OptionalAttr<Exec_Bytes>:$keeps);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $sym_name `flops` $flops (`keeps` $keeps^)? attr-dict-with-keyword $region
  }];
  let hasRegionVerifier = 1;
}

def Exec_SliceOp : Exec_Op<"slice", [InCommands]> {
  let summary = "A range of the arena";
  let description = [{
    It is live from its first use to its last, or always if it holds state.

    ```mlir
    %x = exec.slice at 128 bytes 64
    ```
  }];
  let arguments = (ins Exec_Bytes:$offset, Exec_Bytes:$bytes);
  let results = (outs Exec_Slice:$result);
  let assemblyFormat = "`at` $offset `bytes` $bytes attr-dict";
  let hasVerifier = 1;
}

def Exec_ChunkOp : Exec_Op<"chunk", [HasParent<"RepeatOp">]> {
  let summary = "The part of a slice that this iteration covers";
  let description = [{
    It starts `stride` bytes further into `whole` with each iteration.

    ```mlir
    %part = exec.chunk %x stride 4096
    ```
  }];
  let arguments = (ins Exec_Slice:$whole, Exec_Bytes:$stride);
  let results = (outs Exec_Slice:$result);
  let assemblyFormat = "$whole `stride` $stride attr-dict";
  let hasVerifier = 1;
}

class Exec_PortOp<string mnemonic> : Exec_Op<mnemonic, [InEntry]> {
  let description =
      "```mlir\nexec." # mnemonic # " \"x\" %x : !train.tensor<f32[T:16]>\n```";
  let arguments = (ins StrAttr:$port_name, Exec_Slice:$slice,
                       TypeAttrOf<Train_Value>:$type);
  let assemblyFormat = "$port_name $slice attr-dict `:` $type";
}

def Exec_InputOp : Exec_PortOp<"input"> {
  let summary = "A slice that the host fills before the call";
}

def Exec_OutputOp : Exec_PortOp<"output"> {
  let summary = "A slice that the host reads after the call";
}

def Exec_SendOp : Exec_PortOp<"send"> {
  let summary = "A slice that the host reads at this point, to push it to servers";
}

def Exec_LaunchOp : Exec_Op<"launch",
    [InCommands, IsolatedFromAbove, SingleBlock, AttrSizedOperandSegments]> {
  let summary = "Runs a kernel that has not been outlined yet";
  let description = [{
    The region takes the contents of `ins` and yields those of `outs`. A slice in
    both is updated in place.

    ```mlir
    exec.launch ins(%x) outs(%x) {
    ^bb0(%a: !train.tensor<f32[16]>):
      %0 = train.exp %a : f32[16]
      train.yield %0 : f32[16]
    }
    ```
  }];
  let arguments = (ins Variadic<Exec_Slice>:$ins, Variadic<Exec_Slice>:$outs);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `ins` `(` $ins `)` `outs` `(` $outs `)` attr-dict-with-keyword $region
  }];
  let hasRegionVerifier = 1;
}

def Exec_DispatchOp : Exec_Op<"dispatch", [InCommands, AttrSizedOperandSegments,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Runs every workgroup of a kernel, and waits for them";
  let description = [{
    ```mlir
    exec.dispatch @dropout ins(%x, %keys) outs(%y) scalars [3]
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Variadic<Exec_Slice>:$ins,
                       Variadic<Exec_Slice>:$outs, DenseI32ArrayAttr:$scalars);
  let assemblyFormat = [{
    $kernel `ins` `(` $ins `)` `outs` `(` $outs `)` `scalars` $scalars attr-dict
  }];
}

def Exec_StartOp : Exec_Op<"start", [InEntry, SameVariadicOperandSize]> {
  let summary = "Starts the `train` collective of that name";
  let description = [{
    Until its `exec.wait`, nothing may write `ins` or touch `outs`. An all-reduce
    is in place, and the planner puts its slices side by side.

    ```mlir
    exec.start "all_gather" ins(%own) outs(%whole)
        : [!train.tensor<f32[4]>] -> [!train.tensor<f32[16]>]
    ```
  }];
  let arguments = (ins
      Train_Choice<["all_reduce", "reduce_scatter", "all_gather"]>:$kind,
      Variadic<Exec_Slice>:$ins, Variadic<Exec_Slice>:$outs,
      TypeArrayAttr:$in_types, TypeArrayAttr:$out_types);
  let assemblyFormat = [{
    $kind `ins` `(` $ins `)` `outs` `(` $outs `)` attr-dict `:` $in_types `->` $out_types
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    bool isInPlace() { return getKind() == "all_reduce"; }
    /// Slices that are reduced side by side are one transfer, gaps included.
    ::llvm::SmallVector<Transfer> getTransfers();
  }];
}

def Exec_WaitOp : Exec_Op<"wait", [InEntry]> {
  let summary = "Waits for the oldest collective that is under way";
  let description = [{
    It repeats that one's `ins` and `outs`, which keeps them live.

    ```mlir
    exec.wait %own, %whole
    ```
  }];
  let arguments = (ins Variadic<Exec_Slice>:$buffers);
  let assemblyFormat = "$buffers attr-dict";
}

def Exec_RepeatOp : Exec_Op<"repeat",
    [InEntry, SingleBlock, NoTerminator, NoRegionArguments]> {
  let summary = "Repeats commands for each chunk of rows";
  let description = [{
    Each iteration sets the size `chunk` to its bound or to the rows left,
    whichever is less.

    ```mlir
    exec.repeat <T:4096> by <C:512> {
      %part = exec.chunk %x stride 2048
      exec.dispatch @exp ins(%part) outs(%part) scalars []
    }
    ```
  }];
  let arguments = (ins Train_DimAttr:$rows, Train_DimAttr:$chunk);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$rows `by` $chunk attr-dict-with-keyword $region";
}

def Exec_KernelOp : Exec_Op<"kernel",
    [InModule, Symbol, IsolatedFromAbove, SingleBlock]> {
  let summary = "A kernel, as the `train` ops that it computes";
  let description = [{
    A random op's `stream` here is an index into the dispatch's scalars.

    ```mlir
    exec.kernel @exp {
    ^bb0(%a: !train.tensor<f32[16]>):
      %0 = train.exp %a : f32[16]
      train.yield %0 : f32[16]
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$sym_name attr-dict-with-keyword $region";
  let hasRegionVerifier = 1;
}

def Exec_CodeOp : Exec_Op<"code",
    [InModule, Symbol, SymbolTable, IsolatedFromAbove, SingleBlock, NoTerminator]> {
  let summary = "A kernel, as loops for one target";
  let description = [{
    For a CPU, the region holds a function with the kernel's name and the kernel
    ABI's signature, and each worker needs `scratch` bytes of its own. For a GPU
    it holds stages with their functions, a product, or both, and they share
    `scratch`.

    The other attributes are for `--profile`: the kernel's matrix work and the
    type of those operands, the bytes that it reads and writes, the `train` ops
    that it came from, and where they stand in the model.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, Exec_Bytes:$scratch,
                       OptionalAttr<Train_DimAttr>:$flops,
                       OptionalAttr<TypeAttr>:$operands_element,
                       OptionalAttr<Train_DimAttr>:$traffic,
                       OptionalAttr<StrAttr>:$source_ops,
                       OptionalAttr<StrAttr>:$origin);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$sym_name `scratch` $scratch attr-dict-with-keyword $region";
}

def Exec_StageOp : Exec_Op<"stage", [HasParent<"CodeOp">]> {
  let summary = "One launch of a CUDA function";
  let description = [{
    A kernel's stages run in order. `reads` and `writes` give the bytes of its
    buffers at the bounds.

    ```mlir
    exec.stage @exp blocks 16 threads 256 shared 0 reads [4096] writes [4096]
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$function, Train_Count:$blocks,
                       Train_Count:$threads, Exec_Bytes:$shared,
                       DenseI64ArrayAttr:$reads, DenseI64ArrayAttr:$writes);
  let assemblyFormat = [{
    $function `blocks` $blocks `threads` $threads `shared` $shared
    `reads` $reads `writes` $writes attr-dict
  }];
}

def Exec_ProductOp : Exec_Op<"product", [HasParent<"CodeOp">]> {
  let summary = "A matrix product for the device's library";
  let description = [{
    `result = lhs * rhs + addend + bias`, where each is the number of one of the
    kernel's buffers. The types are those of the operands after any transpose. Stages
    beside it zero the operands' rows up to a padded depth.

    ```mlir
    exec.product {lhs = 0, rhs = 1, bias = 2, result = 3, rhs_transposed}
        : !train.tensor<bf16[T:64, 16]>, !train.tensor<bf16[16, 8]>
        -> !train.tensor<bf16[T:64, 8]>
    ```
  }];
  let arguments = (ins Train_Axis:$lhs, Train_Axis:$rhs, Train_Axis:$result,
                       OptionalAttr<Train_Axis>:$addend, OptionalAttr<Train_Axis>:$bias,
                       UnitAttr:$lhs_transposed, UnitAttr:$rhs_transposed,
                       TypeAttrOf<Train_Tensor>:$lhs_type,
                       TypeAttrOf<Train_Tensor>:$rhs_type,
                       TypeAttrOf<Train_Tensor>:$result_type);
  let assemblyFormat = "attr-dict `:` $lhs_type `,` $rhs_type `->` $result_type";
}

def Exec_DimensionsOp : Exec_Op<"dimensions", [InModule]> {
  let summary = "The dynamic sizes, in the order in which kernels receive them";
  let description = [{
    ```mlir
    exec.dimensions [#train.dim<B:16>, #train.dim<T:2048>]
    ```
  }];
  let arguments = (ins TypedArrayAttrBase<Train_DimAttr, "list of sizes">:$names);
  let assemblyFormat = "$names attr-dict";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    std::vector<::cogway::train::Symbol> getSymbols();
  }];
}

#endif // COGWAY_EXEC_OPS_TD
