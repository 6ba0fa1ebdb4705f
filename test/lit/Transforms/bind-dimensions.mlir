// RUN: cogway-opt %s --train-bind-dimensions=bounds=B:4,T:64 --split-input-file \
// RUN:   --verify-diagnostics | FileCheck %s

// A given bound wins, and one in the IR spreads to every use of its name.
// CHECK-LABEL: @bounds
// CHECK-SAME: !train.segments<B:4, T:64, S:16>
// CHECK-SAME: f32[B:4*S:16]
func.func @bounds(%s: !train.segments<B:2, T, S:16>, %x: !train.tensor<f32[B*S]>) {
  // CHECK-NEXT: {of = #train.dim<T:64 - 1>}
  %0 = train.size {of = #train.dim<T - 1>} : i32[]
  return
}

// -----

// expected-error @+1 {{size N has no bound}}
module {
  func.func private @no_bound(!train.tensor<f32[N]>)
}

// -----

// expected-error @+1 {{N has two bounds, 2 and 3}}
module {
  func.func private @two_bounds(!train.tensor<f32[N:2, N:3]>)
}

// -----

func.func @table_shorter_than_the_bound(%table: !train.tensor<f32[32]>) {
  // expected-error @+1 {{range from 0 to T:64 may leave a dimension of size 32}}
  %0 = train.slice %table {dim = 0, start = 0} : (f32[32]) -> f32[T]
  return
}
