// Each run makes one mistake in the model at the end.

// DEFINE: %{refuse} = %s > %t.mlir && not cogway plan --model %t.mlir 2>&1 | FileCheck %s --check-prefix

// RUN: cogway plan --model %s

// RUN: sed 's/@model/@other/' %{refuse} NAME
// NAME: there is no function called @model

// RUN: sed 's/ {train.input = "labels"}//' %{refuse} ROLE
// RUN: sed 's/train.input = "labels"/train.accumulator = "labels"/' %{refuse} ROLE
// RUN: sed 's/train.input = "labels"/&, train.parameter = "p"/' %{refuse} ROLE
// ROLE: .mlir:{{[0-9]+}}:5: argument 2 of @model needs one role

// RUN: sed 's/"labels"/"input_ids"/' %{refuse} TWICE
// TWICE: two arguments are called 'input_ids'

// RUN: sed 's/"labels"/"mask"/' %{refuse} INPUT
// INPUT: there is no input called 'mask'. The inputs are input_ids, labels,

// RUN: sed 's/T:64/N/g' %{refuse} SHAPE
// SHAPE: the input 'input_ids' must be i32[T] or i32[B, S], but is i32[N]

// RUN: sed 's/!train.segments<B, T:64, S:8>/f32/' %{refuse} FOREIGN-TYPE
// FOREIGN-TYPE: the input 'segments' must be segments<B, T, S>, but is f32

// RUN: sed 's/f32\[5, 7\]/f32[S:8, 7]/' %{refuse} PARAMETER
// PARAMETER: the parameter 'table' must be an f32 tensor of fixed shape, but is f32[S, 7]

// RUN: sed 's/"loss"/"cost"/' %{refuse} RESULT
// RESULT: result 1 of @model must be marked

// RUN: sed 's/"loss"/"next_logits"/' %{refuse} LOGITS
// LOGITS: the result 'next_logits' must be f32[B, classes], but is f32[]

// RUN: sed 's/"loss"/"logits"/' %{refuse} TAGS
// TAGS: the result 'logits' must be f32[T, classes], but is f32[]

// RUN: sed 's/^  %%logits/  %%x = arith.constant 1 : i32\n&/' %{refuse} FOREIGN-OP
// FOREIGN-OP: 'arith.constant' op is not an op of the train dialect

// RUN: sed 's/^func.func @init/func.func private @declared()\n&/' %{refuse} DECLARATION
// DECLARATION: @declared needs a body

// RUN: sed 's/train.mul .*/func.call @init(%%x) : (!scalar) -> !scalar/' %{refuse} RECURSION
// RECURSION: cannot be inlined, because it is recursive

// RUN: sed 's/dim<B>/dim<N>/' %{refuse} SIZE
// SIZE: .mlir:[[#@LINE+9]]:{{[0-9]+}}: nothing sets the size 'N'

// RUN: sed 's/, train.init = {constant = 0.0}//' %{refuse} INIT
// INIT: parameter 'table' needs train.init

!scalar = !train.tensor<f32[]>

// A public helper is inlined like any other, whatever its name.
func.func @init(%x: !scalar) -> !scalar {
  %0 = train.size {of = #train.dim<B>} : i32[]
  %1 = train.cast %0 : (i32[]) -> !scalar
  %2 = train.mul %x, %1 : !scalar
  return %2 : !scalar
}

func.func @model(
    %ids: !train.tensor<i32[T:64]> {train.input = "input_ids"},
    %labels: !train.tensor<i32[T:64]> {train.input = "labels"},
    %segments: !train.segments<B, T:64, S:8> {train.input = "segments"},
    %table: !train.tensor<f32[5, 7]> {train.parameter = "table", train.init = {constant = 0.0}})
    -> (!scalar {train.output = "loss"}) {
  %logits = train.gather %table, %ids : (f32[5, 7], i32[T:64]) -> f32[T:64, 7]
  %losses = train.cross_entropy %logits, %labels : (f32[T:64, 7], i32[T:64]) -> f32[T:64]
  %total = train.reduce %losses {kind = "sum", dims = [0]} : (f32[T:64]) -> !scalar
  %loss = func.call @init(%total) : (!scalar) -> !scalar
  return %loss : !scalar
}
