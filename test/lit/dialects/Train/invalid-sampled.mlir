// RUN: cogway-opt %s --split-input-file --verify-diagnostics

func.func @nce_of_a_vector(%x: !train.tensor<f32[4]>, %w: !train.tensor<f32[6, 4]>, %b: !train.tensor<f32[6]>,
    %labels: !train.tensor<i32[4]>, %keys: !train.tensor<i32[4]>) {
  // expected-error @+1 {{input and weight must be matrices}}
  %0 = train.nce %x, %w, %b, %labels, %keys {negatives = 2}
      : (f32[4], f32[6, 4], f32[6], i32[4], i32[4]) -> f32[4]
  return
}

// -----

func.func @nce_of_another_width(%x: !train.tensor<f32[4, 3]>, %w: !train.tensor<f32[6, 2]>, %b: !train.tensor<f32[6]>,
    %labels: !train.tensor<i32[4]>, %keys: !train.tensor<i32[4]>) {
  // expected-error @+1 {{weight must have shape}}
  %0 = train.nce %x, %w, %b, %labels, %keys {negatives = 2}
      : (f32[4, 3], f32[6, 2], f32[6], i32[4], i32[4]) -> f32[4]
  return
}

// -----

func.func @nce_over_dynamic_classes(%x: !train.tensor<f32[4, 3]>, %w: !train.tensor<f32[T, 3]>, %b: !train.tensor<f32[T]>,
    %labels: !train.tensor<i32[4]>, %keys: !train.tensor<i32[4]>) {
  // expected-error @+1 {{weight must have a fixed number of rows}}
  %0 = train.nce %x, %w, %b, %labels, %keys {negatives = 2}
      : (f32[4, 3], f32[T, 3], f32[T], i32[4], i32[4]) -> f32[4]
  return
}

// -----

func.func @nce_with_a_short_bias(%x: !train.tensor<f32[4, 3]>, %w: !train.tensor<f32[6, 3]>, %b: !train.tensor<f32[5]>,
    %labels: !train.tensor<i32[4]>, %keys: !train.tensor<i32[4]>) {
  // expected-error @+1 {{bias must have shape}}
  %0 = train.nce %x, %w, %b, %labels, %keys {negatives = 2}
      : (f32[4, 3], f32[6, 3], f32[5], i32[4], i32[4]) -> f32[4]
  return
}

// -----

func.func @nce_of_ragged_labels(%x: !train.tensor<f32[4, 3]>, %w: !train.tensor<f32[6, 3]>, %b: !train.tensor<f32[6]>,
    %labels: !train.tensor<i32[4, T]>, %keys: !train.tensor<i32[4]>) {
  // expected-error @+1 {{labels must be a matrix of fixed width}}
  %0 = train.nce %x, %w, %b, %labels, %keys {negatives = 2}
      : (f32[4, 3], f32[6, 3], f32[6], i32[4, T], i32[4]) -> f32[4]
  return
}

// -----

func.func @nce_of_too_many_negatives(%x: !train.tensor<f32[4, 3]>, %w: !train.tensor<f32[6, 3]>, %b: !train.tensor<f32[6]>,
    %labels: !train.tensor<i32[4]>, %keys: !train.tensor<i32[4]>) {
  // expected-error @+1 {{may draw at most 2^20 negatives}}
  %0 = train.nce %x, %w, %b, %labels, %keys {negatives = 2000000}
      : (f32[4, 3], f32[6, 3], f32[6], i32[4], i32[4]) -> f32[4]
  return
}

// -----

func.func @nce_with_two_samplers(%x: !train.tensor<f32[4, 3]>, %w: !train.tensor<f32[2, 3]>, %b: !train.tensor<f32[2]>,
    %labels: !train.tensor<i32[4]>, %keys: !train.tensor<i32[4]>) {
  // expected-error @+1 {{cannot have both log_uniform and frequencies}}
  %0 = train.nce %x, %w, %b, %labels, %keys {negatives = 2, log_uniform, frequencies = [1.0, 1.0]}
      : (f32[4, 3], f32[2, 3], f32[2], i32[4], i32[4]) -> f32[4]
  return
}

// -----

func.func @nce_with_too_few_frequencies(%x: !train.tensor<f32[4, 3]>, %w: !train.tensor<f32[6, 3]>, %b: !train.tensor<f32[6]>,
    %labels: !train.tensor<i32[4]>, %keys: !train.tensor<i32[4]>) {
  // expected-error @+1 {{has 1 frequencies for 6 classes}}
  %0 = train.nce %x, %w, %b, %labels, %keys {negatives = 2, frequencies = [1.0]}
      : (f32[4, 3], f32[6, 3], f32[6], i32[4], i32[4]) -> f32[4]
  return
}

// -----

func.func @nce_with_a_negative_frequency(%x: !train.tensor<f32[4, 3]>, %w: !train.tensor<f32[2, 3]>, %b: !train.tensor<f32[2]>,
    %labels: !train.tensor<i32[4]>, %keys: !train.tensor<i32[4]>) {
  // expected-error @+1 {{frequencies must be finite, not negative}}
  %0 = train.nce %x, %w, %b, %labels, %keys {negatives = 2, frequencies = [2.0, -1.0]}
      : (f32[4, 3], f32[2, 3], f32[2], i32[4], i32[4]) -> f32[4]
  return
}

// -----

func.func @hsigmoid_with_fewer_bits_than_nodes(%x: !train.tensor<f32[4, 3]>, %w: !train.tensor<f32[6, 3]>,
    %b: !train.tensor<f32[6]>, %nodes: !train.tensor<i32[4, 3]>, %bits: !train.tensor<i32[4, 2]>) {
  // expected-error @+1 {{bits must have shape}}
  %0 = train.hsigmoid %x, %w, %b, %nodes, %bits
      : (f32[4, 3], f32[6, 3], f32[6], i32[4, 3], i32[4, 2]) -> f32[4]
  return
}

// -----

func.func @literal_of_too_few_values() {
  // expected-error @+1 {{has 2 values for 3 elements}}
  %0 = train.literal {values = array<f64: 1.0, 2.0>} : f32[3]
  return
}

// -----

func.func @pool_of_other_rows(%x: !train.tensor<f32[U, 3]>, %s: !train.segments<B, T, S>) {
  // expected-error @+1 {{input must have shape}}
  %0 = train.sequence_pool %x, %s : (f32[U, 3], segments<B, T, S>) -> f32[B, 3]
  return
}
