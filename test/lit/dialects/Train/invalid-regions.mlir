// RUN: cogway-opt %s --split-input-file --verify-diagnostics

func.func @fusion_without_a_result() {
  // expected-error @+1 {{needs a result}}
  train.fusion : () {
    train.yield : ()
  }
  return
}

// -----

func.func @two_products_in_a_fusion(%x: !train.tensor<f32[8, 8]>) {
  // expected-error @+1 {{holds more than one op with a skeleton of its own}}
  %0 = train.fusion %x : f32[8, 8] {
  ^bb0(%a: !train.tensor<f32[8, 8]>):
    %1 = train.matmul %a, %a : f32[8, 8]
    %2 = train.matmul %1, %a : f32[8, 8]
    train.yield %2 : f32[8, 8]
  }
  return
}

// -----

func.func @region_takes_another_type(%x: !train.tensor<f32[8]>) {
  // expected-error @+1 {{region must take ('!train.tensor<f32[8]>')}}
  %0 = train.fusion %x : f32[8] {
  ^bb0(%a: !train.tensor<f32[4]>):
    train.yield %a : f32[4]
  }
  return
}

// -----

func.func @region_yields_another_type(%x: !train.tensor<f32[8]>) {
  // expected-error @+1 {{region must yield ('!train.tensor<f32[4]>')}}
  %0 = train.fusion %x : (f32[8]) -> f32[4] {
  ^bb0(%a: !train.tensor<f32[8]>):
    train.yield %a : f32[8]
  }
  return
}

// -----

func.func @carried_value_changes_type(%x: !train.tensor<f32[8]>) {
  // expected-error @+1 {{the last 1 operands and results must have the same types}}
  %0 = train.chunked %x {rows = #train.dim<T>, chunk = #train.dim<C:4>, carried = 1}
      : (f32[8]) -> f32[4] {
  ^bb0(%a: !train.tensor<f32[8]>):
    train.yield %a : f32[8]
  }
  return
}

// -----

func.func @chunk_without_a_bound(%x: !train.tensor<f32[T]>) {
  // expected-error @+1 {{chunk must be one name with a bound}}
  %0 = train.chunked %x {rows = #train.dim<T>, chunk = #train.dim<C>, carried = 0} : f32[T] {
  ^bb0(%a: !train.tensor<f32[C]>):
    train.yield %a : f32[C]
  }
  return
}

// -----

func.func @chunks_of_other_rows(%x: !train.tensor<f32[S]>) {
  // expected-error @+1 {{does not have T rows}}
  %0 = train.chunked %x {rows = #train.dim<T>, chunk = #train.dim<C:4>, carried = 0} : f32[S] {
  ^bb0(%a: !train.tensor<f32[C:4]>):
    train.yield %a : f32[C:4]
  }
  return
}
