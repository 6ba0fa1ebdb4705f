// What is printed parses back to itself, in the custom and the generic form.
// RUN: cogway-opt %s | cogway-opt | FileCheck %s
// RUN: cogway-opt %s --mlir-print-op-generic | cogway-opt | FileCheck %s

!rows = !train.tensor<f32[T, 8]>
!ids = !train.tensor<i32[T]>
!segments = !train.segments<B, T, S>

// CHECK-LABEL: @sizes_have_one_normal_form
// CHECK-SAME: !train.tensor<f32[]>
// CHECK-SAME: !train.tensor<bf16[T:2048, 768]>
// CHECK-SAME: !train.tensor<i32[B*S, S - 1]>
// CHECK-SAME: !train.tensor<i1[2*T + 6]>
// CHECK-SAME: !train.segments<B:4, T:64, S:16>
func.func private @sizes_have_one_normal_form(
    !train.tensor<f32[]>, !train.tensor<bf16[T:2048, 768]>,
    !train.tensor<i32[S*B, 1 + S - 2]>, !train.tensor<i1[T + 2*3 + T]>,
    !train.segments<B:4, T:64, S:16>)

// CHECK-LABEL: @ports
// CHECK-SAME: {train.input = "input_ids"}
// CHECK-SAME: {train.aliases = ["v"], train.decay = false, train.init = {normal = 5.000000e-01 : f64}, train.parameter = "w"}
// CHECK-SAME: {train.updates = "w"}
func.func private @ports(!ids {train.input = "input_ids"},
    !train.tensor<f32[8]> {train.parameter = "w", train.init = {normal = 0.5},
                           train.aliases = ["v"], train.decay = false})
    -> (!train.tensor<f32[8]> {train.updates = "w"})

// CHECK-LABEL: @pointwise
func.func @pointwise(%x: !rows, %ids: !ids) {
  // CHECK-NEXT: train.exp %arg0 : f32[T, 8]
  %0 = train.exp %x : (!rows) -> f32[T, 8]
  // CHECK-NEXT: train.hash %arg1, %arg1 : i32[T]
  %1 = train.hash %ids, %ids : !ids
  // CHECK-NEXT: train.compare %arg0, %0 {relation = "<="} : (f32[T, 8], f32[T, 8]) -> i1[T, 8]
  %2 = train.compare %x, %0 {relation = "<="} : (!rows, !rows) -> i1[T, 8]
  // CHECK-NEXT: train.select %2, %arg0, %0 : (i1[T, 8], f32[T, 8], f32[T, 8]) -> f32[T, 8]
  %3 = train.select %2, %x, %0 : (i1[T, 8], !rows, !rows) -> !rows
  // CHECK-NEXT: train.cast %arg0 : (f32[T, 8]) -> bf16[T, 8]
  %4 = train.cast %x : (!rows) -> bf16[T, 8]
  return
}

// CHECK-LABEL: @movement
func.func @movement(%x: !rows, %ids: !ids) {
  // CHECK-NEXT: train.constant {value = 0xFFF0000000000000 : f64} : f32[8]
  %0 = train.constant {value = 0xFFF0000000000000 : f64} : f32[8]
  // CHECK-NEXT: train.size {of = #train.dim<T - 1>} : i32[]
  %1 = train.size {of = #train.dim<T - 1>} : i32[]
  // CHECK-NEXT: train.stream {stream = 3} : i32[T]
  %2 = train.stream {stream = 3} : i32[T]
  // CHECK-NEXT: train.iota {dim = 1} : i32[T, 8]
  %3 = train.iota {dim = 1} : i32[T, 8]
  // CHECK-NEXT: train.broadcast %0 {dims = [1]} : (f32[8]) -> f32[T, 8]
  %4 = train.broadcast %0 {dims = [1]} : (f32[8]) -> !rows
  // CHECK-NEXT: train.transpose %arg0 {dims = [1, 0]} : (f32[T, 8]) -> f32[8, T]
  %5 = train.transpose %x {dims = [1, 0]} : (!rows) -> f32[8, T]
  // CHECK-NEXT: train.reshape %arg0 : (f32[T, 8]) -> f32[2*T, 4]
  %6 = train.reshape %x : (!rows) -> f32[T*2, 4]
  // CHECK-NEXT: train.slice %arg0 {dim = 0, start = #train.dim<T - 1>} : (f32[T, 8]) -> f32[1, 8]
  %7 = train.slice %x {dim = 0, start = #train.dim<T - 1>} : (!rows) -> f32[1, 8]
  // CHECK-NEXT: train.concat %arg0, %7 {dim = 0} : (f32[T, 8], f32[1, 8]) -> f32[T + 1, 8]
  %8 = train.concat %x, %7 {dim = 0} : (!rows, f32[1, 8]) -> f32[T + 1, 8]
  // CHECK-NEXT: train.gather %arg0, %arg1 : (f32[T, 8], i32[T]) -> f32[T, 8]
  %9 = train.gather %x, %ids : (!rows, !ids) -> !rows
  return
}

// CHECK-LABEL: @reductions
func.func @reductions(%x: !rows, %ids: !ids, %w: !train.tensor<f32[8, 8]>) {
  // CHECK-NEXT: train.reduce %arg0 {dims = [0, 1], kind = "max"} : (f32[T, 8]) -> f32[]
  %0 = train.reduce %x {kind = "max", dims = [0, 1]} : (!rows) -> f32[]
  // CHECK-NEXT: train.partial_sum %arg0 : (f32[T, 8]) -> f32[4, 8]
  %1 = train.partial_sum %x : (!rows) -> f32[4, 8]
  // CHECK-NEXT: train.matmul %arg0, %arg2 : (f32[T, 8], f32[8, 8]) -> f32[T, 8]
  %2 = train.matmul %x, %w : (!rows, f32[8, 8]) -> !rows
  // CHECK-NEXT: train.scatter_add %arg2, %arg1, %arg0 : (f32[8, 8], i32[T], f32[T, 8]) -> f32[8, 8]
  %3 = train.scatter_add %w, %ids, %x : (f32[8, 8], !ids, !rows) -> f32[8, 8]
  return
}

// CHECK-LABEL: @segments
func.func @segments(%x: !rows, %s: !segments, %ids: !ids) {
  // CHECK-NEXT: train.offsets %arg1 : (segments<B, T, S>) -> i32[B + 1]
  %0 = train.offsets %s : (!segments) -> i32[B + 1]
  // CHECK-NEXT: train.shift_labels %arg2, %arg1 : (i32[T], segments<B, T, S>) -> i32[T]
  %1 = train.shift_labels %ids, %s : (!ids, segments<B, T, S>) -> !ids
  // CHECK-NEXT: train.attention %arg0, %arg0, %arg0, %arg1, %arg1, %arg2
  // CHECK-SAME: {causal, heads = 2, rate = 5.000000e-01}
  // CHECK-SAME: -> (f32[T, 8], f32[2, T])
  %y, %log_sum = train.attention %x, %x, %x, %s, %s, %ids {heads = 2, causal, rate = 0.5}
      : (!rows, !rows, !rows, !segments, !segments, !ids) -> (!rows, f32[2, T])
  return
}

// CHECK-LABEL: @composites
func.func @composites(%x: !rows, %w: !train.tensor<f32[4, 8]>) {
  // CHECK-NEXT: train.gelu %arg0 {tanh} : f32[T, 8]
  %0 = train.gelu %x {tanh} : !rows
  // CHECK-NEXT: train.linear %arg0, %arg1 {transposed} : (f32[T, 8], f32[4, 8]) -> f32[T, 4]
  %1 = train.linear %x, %w {transposed} : (!rows, f32[4, 8]) -> f32[T, 4]
  // CHECK-NEXT: train.einsum %arg0, %arg1 {spec = "ti,oi->ot"} : (f32[T, 8], f32[4, 8]) -> f32[4, T]
  %2 = train.einsum %x, %w {spec = "ti,oi->ot"} : (!rows, f32[4, 8]) -> f32[4, T]
  // CHECK-NEXT: train.split %arg0 {dim = 1} : (f32[T, 8]) -> (f32[T, 3], f32[T, 5])
  %3:2 = train.split %x {dim = 1} : (!rows) -> (f32[T, 3], f32[T, 5])
  return
}

// CHECK-LABEL: @regions
func.func @regions(%x: !train.tensor<f32[T:64]>) {
  // CHECK-NEXT: train.chunked %arg0 {carried = 0, chunk = #train.dim<C:8>, rows = #train.dim<T:64>} : f32[T:64] {
  %0 = train.chunked %x {rows = #train.dim<T:64>, chunk = #train.dim<C:8>, carried = 0}
      : f32[T:64] {
  // CHECK-NEXT: ^bb0(%[[PART:.*]]: !train.tensor<f32[C:8]>):
  ^bb0(%part: !train.tensor<f32[C:8]>):
    // CHECK-NEXT: %[[FUSED:.*]] = train.fusion %[[PART]] : f32[C:8] {
    %1 = train.fusion %part : f32[C:8] {
    ^bb0(%a: !train.tensor<f32[C:8]>):
      %2 = train.neg %a : f32[C:8]
      train.yield %2 : f32[C:8]
    }
    // CHECK: train.yield %[[FUSED]] : f32[C:8]
    train.yield %1 : f32[C:8]
  }
  return
}
