// DEFINE: %{split} = cogway-opt %s --train-create-entries --train-autodiff --train-split-servers
// DEFINE: %{blocks} = grep -o 'module @server[0-9]\|train.updates = "[^"]*"' | tr -d '"' | cut -d' ' -f2,3 | xargs \
// DEFINE:   | FileCheck %s --match-full-lines --check-prefix

// One cursor runs over the parameters in order of name.
// RUN: %{split} | %{blocks} TURNS
// TURNS: @server0 = fc_w.block1 = fc_b @server1 = fc_w.block0

// RUN: %{split}=slices=false | %{blocks} UNSPLIT
// UNSPLIT: @server0 = fc_b @server1 = fc_w

// FNV-1a leaves 0, 2, 1 for the blocks and 2 for fc_b, modulo 3.
// RUN: %{split}='servers=3 placement=hash' | %{blocks} HASH
// HASH: @server0 = fc_w.block0 @server1 = fc_w.block2 @server2 = fc_w.block1 = fc_b

// A server with no block still has a program, in which nothing is updated.
// RUN: %{split}='servers=3 slices=false' | FileCheck %s --check-prefix EMPTY
// EMPTY:      module @server2 {
// EMPTY-NEXT:   func.func @init() {
// EMPTY-NEXT:     return
// EMPTY-NEXT:   }
// EMPTY-NEXT: }

// A block draws the values of its own rows, and the trainer draws none.
// RUN: %{split} | FileCheck %s --check-prefix INIT
// INIT:      func.func @init
// INIT-SAME:   cogway.pulls = [{rows = 500 : i64, server = 1 : i64}, {rows = 500 : i64, server = 0 : i64}]
// INIT-NEXT:   return{{$}}
// INIT:      module @server0
// INIT-NEXT:   train.block = {first = 500 : i64, index = 1 : i64, of = "fc_w", rows = 1000 : i64, step = 1 : i64}
// INIT:        train.constant {value = 500} : i32[500, 1000]

// RUN: not %{split}=placement=random 2>&1 | FileCheck %s --check-prefix UNKNOWN
// UNKNOWN: unknown placement 'random'

!w = !train.tensor<f32[1000, 1000]>
!b = !train.tensor<f32[1000]>
!loss = !train.tensor<f32[]>
func.func @model(%x: !train.tensor<f32[4, 1000]> {train.input = "data/x"},
    %w: !w {train.parameter = "fc_w", train.init = {uniform = 0.05}},
    %b: !b {train.parameter = "fc_b", train.init = {constant = 0.0}}) -> (!loss {train.output = "loss"}) {
  %0 = train.linear %x, %w, %b : (f32[4, 1000], !w, !b) -> f32[4, 1000]
  %1 = train.reduce %0 {kind = "sum", dims = [0, 1]} : (f32[4, 1000]) -> !loss
  return %1 : !loss
}
