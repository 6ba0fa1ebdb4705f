// Every pass, in pipeline order.

#ifndef COGWAY_TRANSFORMS_PASSES_TD
#define COGWAY_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

class ModulePass<string name> : Pass<name, "::mlir::ModuleOp">;
class FunctionPass<string name> : Pass<name, "::mlir::func::FuncOp">;

def NumberStreams : FunctionPass<"train-number-streams"> {
  let summary = "Gives each random op without a stream one of its own";
  let description = [{
    It runs once, on import, so that no later rewrite changes a dropout mask.
  }];
}

def AddAdapters : FunctionPass<"train-add-adapters"> {
  let summary = "Freezes a model, and gives its linear layers low-rank adapters";
  let description = [{
    A layer's result gains `alpha / rank * up(down(dropout(x)))`, where `up` starts
    at zero. The layers are the `train.linear` ops before the last
    `train.layer_boundary` whose weights have no other use. In a model with a
    `logits` output, those after it are its head, which stays trained. Every other
    parameter gets `train.frozen`.
  }];
  let options = [
    Option<"rank", "rank", "int64_t", "8", "The width between the two matrices">,
    Option<"alpha", "alpha", "double", "16", "Their product's scale, times the rank">,
    Option<"dropout", "dropout", "double", "0", "The rate on an adapter's input">,
    ListOption<"only", "only", "std::string", "The weights to adapt; by default all">
  ];
}

def NarrowFrozen : FunctionPass<"train-narrow-frozen"> {
  let summary = "Stores frozen matrices in 16 bits";
  let description = [{
    A weight that is never updated needs no `f32` master. Each is widened where it
    is read, and `train-mixed-precision` then lets matrix products read it as it is.
  }];
  let options = [
    Option<"precision", "precision", "std::string", "\"bf16\"", "bf16 or fp16">
  ];
}

def BindDimensions : ModulePass<"train-bind-dimensions"> {
  let summary = "Sets the upper bounds of dynamic sizes";
  let description = [{
    A given bound replaces one in the IR. A name left with no bound, or with
    two, is an error.
  }];
  let options = [
    ListOption<"bounds", "bounds", "std::string", "Bounds, such as B:16,T:2048">
  ];
}

def CreateEntries : ModulePass<"train-create-entries"> {
  let summary = "Replaces @model with the entry points that derive from it";
  let description = [{
    `@init` draws fresh parameters, `@step` is the loss with any other scalar
    outputs, `@eval` is the same without dropout. A model with the output `logits`
    has it in `@eval` too, and alone in `@predict`. One with `next_logits` gets
    `@decode`, which gives the log of its softmax.
  }];
  let options = [
    Option<"stepOnly", "step-only", "bool", "false", "Create nothing but @step">
  ];
  let dependentDialects = ["::cogway::train::TrainDialect"];
}

def PruneRows : FunctionPass<"train-prune-rows"> {
  let summary = "Computes only the rows that are gathered";
  let description = [{
    Where nothing but gathers reads a result, they move above its op, as far as
    dimension rules say that rows map through. Several gathers become one. BERT's
    last layer, from its attention on, then runs only on the scored tokens and
    each example's first. Row keys are gathered too, so dropout masks stay.
  }];
}

def LookUpRows : ModulePass<"train-look-up-rows"> {
  let summary = "Makes a step read each table through a batch's distinct rows";
  let description = [{
    For parameters with `train.table`. New entry points, `@step_lookups` and
    `@eval_lookups`, give the ids that a micro-batch will read. The runtime pools a
    batch's, and supplies the distinct ones as `row_ids/NAME` and each id's place
    among them as `slots/NAME`. The table is then gathered once, by those ids, and
    `train-autodiff` takes the gradient of these rows in place of the table's.

    Anything but gathering from a table is an error.
  }];
  let options = [
    Option<"passes", "passes", "int64_t", "1",
           "Most micro-batches whose ids are pooled, over all ranks">
  ];
  let dependentDialects = ["::cogway::train::TrainDialect"];
}

def MixedPrecision : FunctionPass<"train-mixed-precision"> {
  let summary = "Runs matrix work in 16 bits, with f32 master weights";
  let description = [{
    Inserts casts by each op's precision class. Arguments and results keep their
    types, and casts differentiate, so weights and gradients stay `f32`.
  }];
  let options = [
    Option<"precision", "precision", "std::string", "\"bf16\"", "bf16 or fp16">
  ];
}

def MergeProjections : FunctionPass<"train-merge-projections"> {
  let summary = "Makes one matrix product of an attention's three projections";
  let description = [{
    Where query, key and value are linear layers on one input, their weights are
    joined. A GPU copies each weight into 16 bits anyway, so that is free, and it
    then runs a third as many products, each large enough to fill it.
  }];
}

def CacheAttention : ModulePass<"train-cache-attention"> {
  let summary = "Lets generation run on each new token alone";
  let description = [{
    `@decode` comes to store the keys and values that later tokens attend to. A
    new `@extend` takes one more token for each hypothesis, and reads them from
    there through a list of rows, so a beam search never moves them.

    That needs a model whose tokens meet only in causal `train.attention`. Any
    other generates by running on the whole context. Either way `@decode` takes
    `N` examples, which are at most as many as the hypotheses.
  }];
  let options = [
    Option<"rows", "rows", "int64_t", "1024", "The tokens that the cache holds">,
    Option<"hypotheses", "hypotheses", "int64_t", "8", "Most that @extend takes">,
    Option<"precision", "precision", "std::string", "\"f32\"", "That of the cache">
  ];
}

def CacheCasts : ModulePass<"train-cache-casts"> {
  let summary = "Lets generation read 16-bit weights";
  let description = [{
    A token's time is that of reading the weights. So `@decode` comes to store each
    one that `@extend` rounds, and `@extend` reads those copies. No result changes.
    It runs after `train-mixed-precision`.
  }];
  let options = [
    Option<"mostBytes", "most-bytes", "int64_t", "INT64_MAX", "Of all the copies">
  ];
}

def SeparateOps : FunctionPass<"train-separate-ops"> {
  let summary = "For eager mode, keeps each op out of the others' kernels";
  let description = [{
    In a function with a loss, a `train.barrier` follows each op that is not a
    view. It carries a *probe*: the result's name, the op and its location, and
    whether the result may rightly be infinite. `train-autodiff` then does the
    same for each op's gradient.
  }];
  let dependentDialects = ["::cogway::train::TrainDialect"];
}

def Autodiff : ModulePass<"train-autodiff"> {
  let summary = "Adds the gradient of the loss for each parameter";
  let description = [{
    Reverse mode, on composites. One with no gradient rule is decomposed afresh
    in the backward pass, so only its operands are kept. Any other op with no
    rule is an error.
  }];
  let options = [
    Option<"entry", "entry", "std::string", "\"step\"", "The function to differentiate">
  ];
}

def Accumulate : ModulePass<"train-accumulate"> {
  let summary = "Splits @step into @accumulate and @update";
  let description = [{
    `@accumulate` adds a micro-batch's gradients to `f32` accumulators. `@update`
    yields them as its gradients, and zeroes them.

    With `keep-step`, `@step` stays in place of `@update`, for a batch's last
    micro-batch. Its collectives can then overlap a backward pass.
  }];
  let options = [
    Option<"keepStep", "keep-step", "bool", "false", "Update in the last micro-batch">
  ];
}

def Distribute : ModulePass<"train-distribute"> {
  let summary = "Sums the gradients over data-parallel ranks";
  let description = [{
    Each gradient gets a `train.all_reduce`, where the backward pass finishes it.
    A *sharded* one gets a `train.reduce_scatter`, so `train-optimize` keeps state
    for only this rank's rows. A *local* one is left to `train-dgc`, as the
    gradient of this rank's own mean loss.

    It may follow `train-clip`, and then sums what each rank has clipped alone.
    `grad_norm` becomes the root of the mean square of theirs.
  }];
  let options = [
    Option<"ranks", "ranks", "int64_t", "2", "How many there are">,
    Option<"transport", "transport", "std::string", "\"f32\"", "f32 or bf16">,
    Option<"shardFrom", "shard-from", "int64_t", "0",
           "Fewest elements of a sharded gradient; 0 for none">,
    Option<"localFrom", "local-from", "int64_t", "0",
           "Fewest elements of a local gradient; 0 for none">,
    Option<"denseStep", "dense-step", "bool", "false",
           "Also create @dense_step, in which none is local">
  ];
}

def LossScale : ModulePass<"train-loss-scale"> {
  let summary = "Scales the backward pass, and unscales the gradients";
  let description = [{
    The backward pass starts from the input `loss_scale` in place of 1, and the
    gradients are divided by it after any accumulation. `train-clip` folds that
    division into its own arithmetic, so it costs no pass over memory, and an
    overflow shows in its `grad_norm`.
  }];
}

def SplitServers : ModulePass<"train-split-servers"> {
  let summary = "Splits a step into a trainer's program and each server's";
  let description = [{
    Parameters are cut into blocks of rows, which are dealt out to the servers. A
    distributed table gives row `i` to server `i` modulo their number.

    The trainer's gradients become results that it *sends*. Each of its parameters
    lists the blocks that it is pulled from, and `@init` no longer draws any. In
    place of a table it has only the rows that it has fetched.

    A nested module for each server has an `@init` that draws its blocks, and an
    `@update` that yields their gradients from what the trainers have sent. The
    passes from `train-clip` to `train-optimize` then run on that, as on any step.
    A synchronous server adds up the trainers in order. It does not divide, since
    each has divided its loss by the counts of all.
  }];
  let options = [
    Option<"trainers", "trainers", "int64_t", "2", "How many there are">,
    Option<"servers", "servers", "int64_t", "2", "How many there are">,
    Option<"asynchronous", "asynchronous", "bool", "false",
           "Update on one trainer's gradient at a time">,
    Option<"slices", "slices", "bool", "true", "Cut parameters into blocks">,
    Option<"minBlockSize", "min-block-size", "int64_t", "8192",
           "Fewest elements for each block of a parameter">,
    Option<"placement", "placement", "std::string", "\"round-robin\"",
           "round-robin or hash">
  ];
}

def Clip : FunctionPass<"train-clip"> {
  let summary = "Measures the gradients, and limits them";
  let description = [{
    Adds the output `grad_norm`, over all gradients before clipping, which is not
    finite if any element is not. The norms' limit is the input `clip_norm`, where
    0 means none. Values lie between the inputs `clip_low` and `clip_high`.

    A local gradient adds its mean square over the ranks to `grad_norm`. It is
    clipped as a tensor, to the limit times the root of the number of ranks.
  }];
  let options = [
    Option<"kind", "kind", "std::string", "\"global-norm\"",
           "global-norm, tensor-norm or value">,
    ListOption<"only", "only", "std::string", "The parameters to clip; by default all">
  ];
}

def DensifyRows : FunctionPass<"train-densify-rows"> {
  let summary = "Gives a sparse table's other rows a gradient of zero";
  let description = [{
    The optimizer then moves every row, as it would in a dense table. Without this
    pass it touches only the rows that were read. A distributed table stays as it is.
  }];
}

def Regularize : FunctionPass<"train-regularize"> {
  let summary = "Adds L1 or L2 weight decay to the gradients";
  let description = [{
    The strength is a parameter's own `train.decay`, if that is a number, or else
    the input `weight_decay`.
  }];
  let options = [Option<"kind", "kind", "std::string", "\"l2\"", "l1 or l2">];
}

defvar OptimizerOptions = [
  Option<"optimizer", "optimizer", "std::string", "\"adamw\"",
         "As for cogway --optimizer">,
  Option<"adamForm", "adam-form", "std::string", "\"pytorch\"",
         "pytorch adds epsilon after the bias correction, tensorflow before it">,
  Option<"adamEpsilon", "adam-epsilon", "double", "1e-8", "For adamw, adam and lamb">,
  Option<"nesterov", "nesterov", "bool", "false", "For momentum">
];

def Optimize : FunctionPass<"train-optimize"> {
  let summary = "Turns gradients into updates of the parameters";
  let description = [{
    Adds the optimizer's state, and inputs for `learning_rate` and its other
    numbers. Unless `train-regularize` has run, it applies `weight_decay` to the
    weights directly. When `grad_norm` is not finite, every update keeps its old
    value.
  }];
  let options = OptimizerOptions # [
    Option<"centered", "centered", "bool", "false", "For rmsprop">
  ];
}

def Dgc : FunctionPass<"train-dgc"> {
  let summary = "Updates the parameters through Deep Gradient Compression";
  let description = [{
    It takes the place of `train-optimize`. For a local gradient, each rank runs the
    optimizer on state of its own, and adds the direction to a residual. It sends
    the residual's largest entries, and zeroes them there and in its momentum. The
    weight descends along the mean of the messages.

    A tensor of `n` elements sends `sent_of_n`, a size that the runtime sets from
    the step's sparsity. When `grad_norm` is not finite, no buffer changes.
  }];
  let options = OptimizerOptions # [
    Option<"sparsity", "sparsity", "double", "0.999", "The lowest of any step">
  ];
}

def StageSums : ModulePass<"train-stage-sums"> {
  let summary = "Moves a server's parts of sums out of its update";
  let description = [{
    A norm that spans servers leaves `@update` as an output `part/NAME`, and comes
    back as an input `total/NAME`. The parts that need no total go to `@measure0`,
    those that need only these to `@measure1`, and so on. The trainers add up the
    parts between the calls.
  }];
}

def SeparateResults : FunctionPass<"train-separate-results"> {
  let summary = "For eager mode, gives each gradient or update a probe";
  let description = [{
    It runs after each stage of the update, which then has kernels of its own.
  }];
  let options = [
    Option<"prefix", "prefix", "std::string", "\"gradient\"", "What the names start with">,
    Option<"source", "source", "std::string", "\"the gradient\"", "The stage, in words">,
    Option<"updates", "updates", "bool", "false", "Probe the updates, not the gradients">
  ];
  let dependentDialects = ["::cogway::train::TrainDialect"];
}

def Bucket : FunctionPass<"train-bucket"> {
  let summary = "Joins collectives of one kind into buckets";
  let description = [{
    Neighbours in the order of the backward pass share a bucket. The pass runs
    before recompute and scheduling, because an element's place in its bucket
    decides the order in which a ring adds it up.
  }];
  let options = [
    Option<"bytes", "bytes", "int64_t", "0",
           "Most in a bucket; 0 for a sixteenth of all, from 1 to 32 MiB">
  ];
}

def MarkActivations : FunctionPass<"train-mark-activations"> {
  let summary = "Marks the values that the recompute policies name";
  let description = [{
    In a function with a backward pass, a `train.mark` follows each layer
    boundary, each activation that feeds a matrix product, and each dropout that
    feeds a product of two activations. The marks are the same for every policy.
  }];
  let dependentDialects = ["::cogway::train::TrainDialect"];
}

def Decompose : FunctionPass<"train-decompose"> {
  let summary = "Replaces composites with primitives";
  let options = [
    Option<"skeletons", "skeletons", "bool", "false",
           "Also decompose ops that have a kernel skeleton of their own">
  ];
}

def HoistLiterals : FunctionPass<"train-hoist-literals"> {
  let summary = "Turns each train.literal into state that starts with its values";
}

def PadProducts : FunctionPass<"train-pad-products"> {
  let summary = "Pads the rows of large matrix products to aligned lengths";
  let description = [{
    A matrix library's fast kernels need rows that start on aligned addresses,
    which a vocabulary of 50,257 rules out. Operands get zeros, and consumers
    read a slice of the result. `train-fuse` lets the kernel that computes an
    operand write its padding, so the pass adds no trip through memory.
  }];
}

def ChunkRows : FunctionPass<"train-chunk-rows"> {
  let summary = "Computes the largest matrix product a chunk of rows at a time";
  let description = [{
    If the product is over the limit, everything that makes or uses a tensor of
    its size moves into a `train.chunked` loop, provided that all of it treats
    rows alike or sums over them. For a language model that is the output
    projection, the cross-entropy and their gradients, so full logits never
    exist and none are computed twice.
  }];
  let options = [
    Option<"limit", "limit", "int64_t", "128 << 20", "Most bytes in a chunk">,
    Option<"multiple", "multiple", "int64_t", "1",
           "A chunk's rows are rounded up to a multiple of this">
  ];
}

def SplitReductions : FunctionPass<"train-split-reductions"> {
  let summary = "Rewrites reductions into forms that run in parallel";
  let description = [{
    The last dimension is reduced first, and a sum over many rows becomes
    `train.partial_sum` and a short sum. The order of additions then depends on
    the program alone, and not on the thread count. A scatter of many rows into a
    table of a few becomes one such sum for each.
  }];
  let options = [
    Option<"mostParts", "most-parts", "int64_t", "64", "Most parts of a sum">,
    Option<"rowsPerPart", "rows-per-part", "int64_t", "32", "Fewest rows in a part">
  ];
}

def IsolateProducts : FunctionPass<"train-isolate-products"> {
  let summary = "Makes each matrix product a kernel that a library can run";
  let description = [{
    The `train.fusion` takes transposes of the operands, and as its epilogue a
    bias, another matrix to add, and a cast. The bias of a 16-bit result is
    rounded to match, as the library requires. Any other view of an operand is
    stored, once for all products that read it.

    Activations stay outside. The backward pass rebuilds them, and a library's
    would not have the same bits.
  }];
}

def Recompute : FunctionPass<"train-recompute"> {
  let summary = "Rebuilds forward values in the backward pass, to store fewer";
  let description = [{
    Copies of the forward ops go right before the backward op that needs them,
    behind a `train.barrier`. The pass runs after all that decides a rounding or
    an order of addition, and copies a library's product with its epilogue, so a
    rebuilt value has the bits of the original. It removes every `train.mark`.

    `auto` ranks the stored values by the time that rebuilding one costs for each
    byte that it saves. It rebuilds those that are nearly free, and then the
    first `effort` of the rest.
  }];
  let options = [
    Option<"policy", "policy", "std::string", "\"auto\"", "As for cogway --recompute">,
    Option<"effort", "effort", "int64_t", "0", "How far auto goes down its ranking">,
    Option<"byteCost", "byte-cost", "double", "12",
           "The time to move a byte, in flops of matrix work">,
    Option<"elementCost", "element-cost", "double", "4",
           "The time of a pointwise op on one element, in the same unit">
  ];
  let dependentDialects = ["::cogway::train::TrainDialect"];
}

def Fuse : FunctionPass<"train-fuse"> {
  let summary = "Groups primitives into kernels";
  let description = [{
    Ops that walk the same rows in step join one `train.fusion`, as far as that
    makes no cycle. A matrix product takes such a group as its epilogue. Views
    are copied into every kernel that reads them. No cast or order of reduction
    changes.
  }];
  let options = [
    Option<"longestRow", "longest-row", "int64_t", "INT64_MAX",
           "A kernel that reduces longer rows than this sums no columns">
  ];
}

def AttachProbes : FunctionPass<"train-attach-probes"> {
  let summary = "For eager mode, moves probes to the kernels that they follow";
  let description = [{
    From there they reach the dispatches, and the runtime.
  }];
  let dependentDialects = ["::cogway::train::TrainDialect"];
}

def Schedule : FunctionPass<"train-schedule"> {
  let summary = "Orders kernels to keep memory low";
  let description = [{
    A kernel that frees about as much as it allocates runs as soon as it can,
    while its operands are still in cache. One that updates state waits for the
    state's other readers. One that reads a `train.barrier` never runs early, and
    the barriers are removed. A kernel waits for its first reader where that
    holds less memory. What is sent to servers counts as freed at once.

    A collective starts as soon as it can. Its readers, behind a `train.await`,
    run only when nothing else can, or when too many collectives hold memory.
  }];
}

def Bufferize : ModulePass<"exec-bufferize"> {
  let summary = "Turns functions of fusions into entry points over slices";
  let description = [{
    State gets its place in the arena, and results reuse the buffers of dying
    operands. Other slices get a range each, for `exec-plan-memory` to overlap.
  }];
  let dependentDialects = ["::cogway::exec::ExecDialect"];
}

def PlanMemory : ModulePass<"exec-plan-memory"> {
  let summary = "Overlaps slices that are never live together";
  let description = [{
    The slices of an all-reduce lie side by side, so a bucket needs no copy.
  }];
}

def Outline : ModulePass<"exec-outline"> {
  let summary = "Moves launch regions into kernels, sharing equal ones";
  let description = [{
    Random streams become scalar arguments, so identical layers share kernels.
  }];
}

#endif // COGWAY_TRANSFORMS_PASSES_TD
