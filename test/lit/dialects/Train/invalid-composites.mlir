// RUN: cogway-opt %s --split-input-file --verify-diagnostics

func.func @linear_to_a_scalar(%x: !train.tensor<f32[8]>) {
  // expected-error @+1 {{result must have at least rank 1}}
  %0 = train.linear %x, %x : (f32[8], f32[8]) -> f32[]
  return
}

// -----

func.func @linear_of_unlike_elements(%x: !train.tensor<bf16[T, 8]>, %w: !train.tensor<f32[8, 4]>) {
  // expected-error @+1 {{mixes 'bf16' with 'f32'}}
  %0 = train.linear %x, %w : (bf16[T, 8], f32[8, 4]) -> f32[T, 4]
  return
}

// -----

func.func @forgotten_transposed(%x: !train.tensor<f32[T, 8]>, %w: !train.tensor<f32[4, 8]>) {
  // expected-error @+1 {{dimension 0 of operand #1 is 4, but operand #0 needs it to be 8}}
  %0 = train.linear %x, %w : (f32[T, 8], f32[4, 8]) -> f32[T, 4]
  return
}

// -----

func.func @einsum_without_an_arrow(%x: !train.tensor<f32[8]>) {
  // expected-error @+1 {{spec must have the form}}
  %0 = train.einsum %x, %x {spec = "i,i"} : (f32[8], f32[8]) -> f32[]
  return
}

// -----

func.func @einsum_with_a_lone_letter(%x: !train.tensor<f32[8]>) {
  // expected-error @+1 {{'j' must be a letter that is in two or three tensors}}
  %0 = train.einsum %x, %x {spec = "i,j->i"} : f32[8]
  return
}

// -----

func.func @einsum_of_a_diagonal(%x: !train.tensor<f32[8, 8]>) {
  // expected-error @+1 {{'i' must be a letter}}
  %0 = train.einsum %x, %x {spec = "ii,ij->ij"} : f32[8, 8]
  return
}

// -----

func.func @einsum_of_unlike_elements(%x: !train.tensor<f32[8]>, %y: !train.tensor<bf16[8]>) {
  // expected-error @+1 {{mixes 'f32' with 'bf16'}}
  %0 = train.einsum %x, %y {spec = "i,i->i"} : (f32[8], bf16[8]) -> f32[8]
  return
}

// -----

func.func @split_leaves_a_remainder(%x: !train.tensor<f32[8]>) {
  // expected-error @+1 {{pieces add up to 7, not 8}}
  %0:2 = train.split %x {dim = 0} : (f32[8]) -> (f32[3], f32[4])
  return
}

// -----

func.func @negative_epsilon(%x: !train.tensor<f32[8]>) {
  // expected-error @+1 {{epsilon must be finite and not negative}}
  %0 = train.layer_norm %x, %x, %x {epsilon = -1.0} : f32[8]
  return
}

// -----

func.func @norm_of_a_scalar(%x: !train.tensor<f32[]>) {
  // expected-error @+1 {{result must have at least rank 1}}
  %0 = train.layer_norm %x, %x, %x {epsilon = 1.0} : f32[]
  return
}

// -----

func.func @softmax_of_a_scalar(%x: !train.tensor<f32[]>) {
  // expected-error @+1 {{result must have at least rank 1}}
  %0 = train.softmax %x : f32[]
  return
}

// -----

func.func @dropping_everything(%x: !train.tensor<f32[T]>, %keys: !train.tensor<i32[T]>) {
  // expected-error @+1 {{rate must be at least 0 and below 1}}
  %0 = train.dropout %x, %keys {rate = 1.0} : (f32[T], i32[T]) -> f32[T]
  return
}

// -----

func.func @dropout_that_casts(%x: !train.tensor<f32[T]>, %keys: !train.tensor<i32[T]>) {
  // expected-error @+1 {{mixes 'f32' with 'bf16'}}
  %0 = train.dropout %x, %keys {rate = 0.5} : (f32[T], i32[T]) -> bf16[T]
  return
}

// -----

func.func @more_keys_than_elements(%x: !train.tensor<f32[B]>, %keys: !train.tensor<i32[B, S]>) {
  // expected-error @+1 {{result must have at least rank 2}}
  %0 = train.dropout %x, %keys {rate = 0.5} : (f32[B], i32[B, S]) -> f32[B]
  return
}

// -----

func.func @keys_for_trailing_dimensions(
    %x: !train.tensor<f32[8, T]>, %keys: !train.tensor<i32[T]>) {
  // expected-error @+1 {{dimension 0 of operand #1 is T, but operand #0 needs it to be 8}}
  %0 = train.dropout %x, %keys {rate = 0.5} : (f32[8, T], i32[T]) -> f32[8, T]
  return
}

// -----

func.func @logits_without_classes(%x: !train.tensor<f32[]>, %label: !train.tensor<i32[]>) {
  // expected-error @+1 {{logits must have at least rank 1}}
  %0 = train.cross_entropy %x, %label : (f32[], i32[]) -> f32[]
  return
}

// -----

func.func @unshifted_logits(%x: !train.tensor<f32[S, 8]>, %labels: !train.tensor<i32[S - 1]>) {
  // expected-error @+1 {{is S - 1, but operand #0 needs it to be S}}
  %0 = train.cross_entropy %x, %labels : (f32[S, 8], i32[S - 1]) -> f32[S]
  return
}

// -----

func.func @smoothing_above_one(%x: !train.tensor<f32[4, 8]>, %labels: !train.tensor<i32[4]>) {
  // expected-error @+1 {{smoothing must be from 0 to 1}}
  %0 = train.cross_entropy %x, %labels {smoothing = 1.5} : (f32[4, 8], i32[4]) -> f32[4]
  return
}

// -----

// expected-error @+1 {{train.tokens must be ids for some of}}
module attributes {train.tokens = {end = -1}} {}

// -----

func.func @angles_for_another_head_size(%x: !train.tensor<f32[T, 8]>, %a: !train.tensor<f32[T, 3]>) {
  // expected-error @+1 {{heads of size 6 do not divide the width 8}}
  %0 = train.rotary %x, %a, %a : (f32[T, 8], f32[T, 3], f32[T, 3]) -> f32[T, 8]
  return
}

// -----

func.func @one_angle_per_row(%x: !train.tensor<f32[T, 8]>, %a: !train.tensor<f32[T]>) {
  // expected-error @+1 {{input and angles must be rows of a fixed width}}
  %0 = train.rotary %x, %a, %a : (f32[T, 8], f32[T], f32[T]) -> f32[T, 8]
  return
}
