// RUN: cogway-opt %s --split-input-file --verify-diagnostics

func.func @implicit_broadcast(%x: !train.tensor<f32[T, 8]>, %y: !train.tensor<f32[8]>) {
  // expected-error @+1 {{operand #1 must have rank 2, but has rank 1}}
  %0 = train.add %x, %y : (f32[T, 8], f32[8]) -> f32[T, 8]
  return
}

// -----

func.func @different_names(%x: !train.tensor<f32[T]>, %y: !train.tensor<f32[S]>) {
  // expected-error @+1 {{dimension 0 of operand #1 is S, but operand #0 needs it to be T}}
  %0 = train.add %x, %y : (f32[T], f32[S]) -> f32[T]
  return
}

// -----

func.func @implicit_cast(%x: !train.tensor<f32[8]>, %y: !train.tensor<bf16[8]>) {
  // expected-error @+1 {{mixes 'f32' with 'bf16'; convert one with train.cast}}
  %0 = train.add %x, %y : (f32[8], bf16[8]) -> f32[8]
  return
}

// -----

func.func @exp_of_integers(%x: !train.tensor<i32[8]>) {
  // expected-error @+1 {{must be tensor of f32, bf16 or f16}}
  %0 = train.exp %x : i32[8]
  return
}

// -----

func.func @unknown_relation(%x: !train.tensor<f32[8]>) {
  // expected-error @+1 {{one of ==, !=, <, <=, >, >=}}
  %0 = train.compare %x, %x {relation = "="} : (f32[8], f32[8]) -> i1[8]
  return
}

// -----

func.func @compare_unlike_elements(%x: !train.tensor<f32[8]>, %y: !train.tensor<i32[8]>) {
  // expected-error @+1 {{mixes 'f32' with 'i32'}}
  %0 = train.compare %x, %y {relation = "<"} : (f32[8], i32[8]) -> i1[8]
  return
}

// -----

func.func @select_unlike_elements(
    %p: !train.tensor<i1[8]>, %x: !train.tensor<f32[8]>, %y: !train.tensor<i32[8]>) {
  // expected-error @+1 {{mixes 'f32' with 'i32'}}
  %0 = train.select %p, %x, %y : (i1[8], f32[8], i32[8]) -> f32[8]
  return
}

// -----

func.func @fractional_integer() {
  // expected-error @+1 {{is not an i32}}
  %0 = train.constant {value = 0.5} : i32[8]
  return
}

// -----

func.func @overflowing_integer() {
  // expected-error @+1 {{is not an i32}}
  %0 = train.constant {value = 2147483648} : i32[8]
  return
}

// -----

func.func @iota_past_the_rank() {
  // expected-error @+1 {{names dimension 1 of a tensor of rank 1}}
  %0 = train.iota {dim = 1} : i32[8]
  return
}

// -----

func.func @broadcast_that_transposes(%x: !train.tensor<f32[2, 3]>) {
  // expected-error @+1 {{dims must ascend}}
  %0 = train.broadcast %x {dims = [1, 0]} : (f32[2, 3]) -> f32[3, 2]
  return
}

// -----

func.func @broadcast_that_stretches(%x: !train.tensor<f32[1]>) {
  // expected-error @+1 {{dimension 0 of result #0 is 8, but operand #0 needs it to be 1}}
  %0 = train.broadcast %x {dims = [0]} : (f32[1]) -> f32[8]
  return
}

// -----

func.func @transpose_repeats_a_dimension(%x: !train.tensor<f32[2, 2]>) {
  // expected-error @+1 {{dims must name each dimension once}}
  %0 = train.transpose %x {dims = [0, 0]} : f32[2, 2]
  return
}

// -----

func.func @reshape_loses_elements(%x: !train.tensor<f32[T, 8]>) {
  // expected-error @+1 {{cannot turn 8*T elements into 4*T}}
  %0 = train.reshape %x : (f32[T, 8]) -> f32[T, 4]
  return
}

// -----

func.func @slice_past_the_end(%x: !train.tensor<f32[S]>) {
  // expected-error @+1 {{range from 1 to S + 1 may leave a dimension of size S}}
  %0 = train.slice %x {dim = 0, start = 1} : f32[S]
  return
}

// -----

func.func @slice_before_the_start(%x: !train.tensor<f32[8]>) {
  // expected-error @+1 {{range from -1 to 3 may leave}}
  %0 = train.slice %x {dim = 0, start = -1} : (f32[8]) -> f32[4]
  return
}

// -----

func.func @slice_that_fits_only_at_the_bound(%x: !train.tensor<f32[S:8]>) {
  // expected-error @+1 {{range from 0 to 2 may leave a dimension of size S:8}}
  %0 = train.slice %x {dim = 0, start = 0} : (f32[S:8]) -> f32[2]
  return
}

// -----

func.func @concat_of_nothing() {
  // expected-error @+1 {{needs at least one piece}}
  %0 = train.concat {dim = 0} : f32[8]
  return
}

// -----

func.func @concat_of_the_wrong_size(%x: !train.tensor<f32[T]>) {
  // expected-error @+1 {{pieces add up to 2*T, not T}}
  %0 = train.concat %x, %x {dim = 0} : f32[T]
  return
}

// -----

func.func @gather_from_a_scalar(%x: !train.tensor<f32[]>, %ids: !train.tensor<i32[T]>) {
  // expected-error @+1 {{table must have at least rank 1}}
  %0 = train.gather %x, %ids : (f32[], i32[T]) -> f32[T]
  return
}

// -----

func.func @gather_that_casts(%x: !train.tensor<f32[8]>, %ids: !train.tensor<i32[T]>) {
  // expected-error @+1 {{mixes 'f32' with 'bf16'}}
  %0 = train.gather %x, %ids : (f32[8], i32[T]) -> bf16[T]
  return
}

// -----

func.func @unknown_reduction(%x: !train.tensor<f32[8]>) {
  // expected-error @+1 {{one of sum, max}}
  %0 = train.reduce %x {kind = "mean", dims = [0]} : (f32[8]) -> f32[]
  return
}

// -----

func.func @negative_dimension(%x: !train.tensor<f32[8]>) {
  // expected-error @+1 {{names dimension -1}}
  %0 = train.reduce %x {kind = "sum", dims = [-1]} : (f32[8]) -> f32[]
  return
}

// -----

func.func @reduce_keeps_its_dimension(%x: !train.tensor<f32[8]>) {
  // expected-error @+1 {{result #0 must have rank 0, but has rank 1}}
  %0 = train.reduce %x {kind = "sum", dims = [0]} : (f32[8]) -> f32[1]
  return
}

// -----

func.func @partial_sum_of_a_vector(%x: !train.tensor<f32[8]>) {
  // expected-error @+1 {{input must have at least rank 2}}
  %0 = train.partial_sum %x : (f32[8]) -> f32[4, 8]
  return
}

// -----

func.func @dynamic_number_of_parts(%x: !train.tensor<f32[T, 8]>) {
  // expected-error @+1 {{result must be a fixed number of rows of size 8}}
  %0 = train.partial_sum %x : f32[T, 8]
  return
}

// -----

func.func @matmul_of_vectors(%x: !train.tensor<f32[8]>) {
  // expected-error @+1 {{result must have at least rank 2}}
  %0 = train.matmul %x, %x : (f32[8], f32[8]) -> f32[]
  return
}

// -----

func.func @matmul_of_unlike_elements(%x: !train.tensor<bf16[T, 8]>, %w: !train.tensor<f32[8, 4]>) {
  // expected-error @+1 {{mixes 'bf16' with 'f32'}}
  %0 = train.matmul %x, %w : (bf16[T, 8], f32[8, 4]) -> f32[T, 4]
  return
}

// -----

func.func @matmul_of_unlike_depths(%x: !train.tensor<f32[T, 8]>, %w: !train.tensor<f32[4, 8]>) {
  // expected-error @+1 {{dimension 0 of operand #1 is 4, but operand #0 needs it to be 8}}
  %0 = train.matmul %x, %w : (f32[T, 8], f32[4, 8]) -> f32[T, 8]
  return
}

// -----

func.func @scatter_into_a_scalar(%x: !train.tensor<f32[]>, %id: !train.tensor<i32[]>) {
  // expected-error @+1 {{table must have at least rank 1}}
  %0 = train.scatter_add %x, %id, %x : (f32[], i32[], f32[]) -> f32[]
  return
}

// -----

func.func @scatter_grows_the_table(
    %x: !train.tensor<f32[8]>, %id: !train.tensor<i32[]>, %y: !train.tensor<f32[]>) {
  // expected-error @+1 {{result must have shape [8]}}
  %0 = train.scatter_add %x, %id, %y : (f32[8], i32[], f32[]) -> f32[9]
  return
}
