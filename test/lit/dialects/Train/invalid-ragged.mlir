// RUN: cogway-opt %s --split-input-file --verify-diagnostics

func.func @offsets_without_the_end(%s: !train.segments<B, T, S>) {
  // expected-error @+1 {{result must have shape [B + 1]}}
  %0 = train.offsets %s : (segments<B, T, S>) -> i32[B]
  return
}

// -----

func.func @one_id_per_example(%s: !train.segments<B, T, S>) {
  // expected-error @+1 {{result must have shape [T]}}
  %0 = train.segment_ids %s : (segments<B, T, S>) -> i32[B]
  return
}

// -----

func.func @positions_of_one_example(%s: !train.segments<B, T, S>) {
  // expected-error @+1 {{result must have shape [T]}}
  %0 = train.positions %s : (segments<B, T, S>) -> i32[S]
  return
}

// -----

func.func @padded_labels(%x: !train.tensor<i32[B, S]>, %s: !train.segments<B, T, S>) {
  // expected-error @+1 {{labels must have shape [T]}}
  %0 = train.shift_labels %x, %s : (i32[B, S], segments<B, T, S>) -> i32[T]
  return
}

// -----

func.func @shift_drops_a_label(%x: !train.tensor<i32[T]>, %s: !train.segments<B, T, S>) {
  // expected-error @+1 {{result must have shape [T]}}
  %0 = train.shift_labels %x, %s : (i32[T], segments<B, T, S>) -> i32[T - 1]
  return
}

// -----

func.func @last_rows_of_a_scalar(%x: !train.tensor<f32[]>, %s: !train.segments<B, T, S>) {
  // expected-error @+1 {{input must have at least rank 1}}
  %0 = train.last_rows %x, %s : (f32[], segments<B, T, S>) -> f32[B]
  return
}

// -----

func.func @last_rows_of_other_rows(%x: !train.tensor<f32[S, 8]>, %s: !train.segments<B, T, S>) {
  // expected-error @+1 {{input must have shape [T, 8]}}
  %0 = train.last_rows %x, %s : (f32[S, 8], segments<B, T, S>) -> f32[B, 8]
  return
}

// -----

func.func @one_last_row(%x: !train.tensor<f32[T, 8]>, %s: !train.segments<B, T, S>) {
  // expected-error @+1 {{result must have shape [B, 8]}}
  %0 = train.last_rows %x, %s : (f32[T, 8], segments<B, T, S>) -> f32[1, 8]
  return
}

// -----

func.func @heads_as_a_dimension(%q: !train.tensor<f32[T, 2, 4]>, %s: !train.segments<B, T, S>) {
  // expected-error @+1 {{query and key must be rows of a fixed width}}
  %0:2 = train.attention %q, %q, %q, %s, %s {heads = 2}
      : (f32[T, 2, 4], f32[T, 2, 4], f32[T, 2, 4], segments<B, T, S>, segments<B, T, S>)
      -> (f32[T, 8], f32[2, T])
  return
}

// -----

func.func @uneven_heads(%q: !train.tensor<f32[T, 8]>, %s: !train.segments<B, T, S>) {
  // expected-error @+1 {{3 heads do not divide the width 8}}
  %0:2 = train.attention %q, %q, %q, %s, %s {heads = 3}
      : (f32[T, 8], f32[T, 8], f32[T, 8], segments<B, T, S>, segments<B, T, S>)
      -> (f32[T, 8], f32[2, T])
  return
}

// -----

func.func @keys_of_part_of_a_head(
    %q: !train.tensor<f32[T, 8]>, %k: !train.tensor<f32[T, 6]>, %s: !train.segments<B, T, S>) {
  // expected-error @+1 {{key width 6 is not a number of heads that divides 2}}
  %0:2 = train.attention %q, %k, %k, %s, %s {heads = 2}
      : (f32[T, 8], f32[T, 6], f32[T, 6], segments<B, T, S>, segments<B, T, S>)
      -> (f32[T, 8], f32[2, T])
  return
}

// -----

func.func @keys_of_other_examples(
    %q: !train.tensor<f32[T, 8]>, %s: !train.segments<B, T, S>, %t: !train.segments<N, T, S>) {
  // expected-error @+1 {{queries and keys differ in their examples}}
  %0:2 = train.attention %q, %q, %q, %s, %t {heads = 2}
      : (f32[T, 8], f32[T, 8], f32[T, 8], segments<B, T, S>, segments<N, T, S>)
      -> (f32[T, 8], f32[2, T])
  return
}

// -----

func.func @dropout_without_row_keys(%q: !train.tensor<f32[T, 8]>, %s: !train.segments<B, T, S>) {
  // expected-error @+1 {{needs row keys for its dropout}}
  %0:2 = train.attention %q, %q, %q, %s, %s {heads = 2, rate = 0.1}
      : (f32[T, 8], f32[T, 8], f32[T, 8], segments<B, T, S>, segments<B, T, S>)
      -> (f32[T, 8], f32[2, T])
  return
}

// -----

func.func @negative_rate(%q: !train.tensor<f32[T, 8]>, %s: !train.segments<B, T, S>) {
  // expected-error @+1 {{rate must be at least 0 and below 1}}
  %0:2 = train.attention %q, %q, %q, %s, %s {heads = 2, rate = -0.1}
      : (f32[T, 8], f32[T, 8], f32[T, 8], segments<B, T, S>, segments<B, T, S>)
      -> (f32[T, 8], f32[2, T])
  return
}

// -----

func.func @queries_of_other_rows(%q: !train.tensor<f32[S, 8]>, %s: !train.segments<B, T, S>) {
  // expected-error @+1 {{query must have shape [T, 8]}}
  %0:2 = train.attention %q, %q, %q, %s, %s {heads = 2}
      : (f32[S, 8], f32[S, 8], f32[S, 8], segments<B, T, S>, segments<B, T, S>)
      -> (f32[T, 8], f32[2, T])
  return
}

// -----

func.func @keys_of_other_rows(
    %q: !train.tensor<f32[T, 8]>, %k: !train.tensor<f32[S, 8]>, %s: !train.segments<B, T, S>) {
  // expected-error @+1 {{key must have shape [T, 8]}}
  %0:2 = train.attention %q, %k, %k, %s, %s {heads = 2}
      : (f32[T, 8], f32[S, 8], f32[S, 8], segments<B, T, S>, segments<B, T, S>)
      -> (f32[T, 8], f32[2, T])
  return
}

// -----

func.func @values_narrower_than_keys(
    %q: !train.tensor<f32[T, 8]>, %v: !train.tensor<f32[T, 4]>, %s: !train.segments<B, T, S>) {
  // expected-error @+1 {{value must have shape [T, 8]}}
  %0:2 = train.attention %q, %q, %v, %s, %s {heads = 2}
      : (f32[T, 8], f32[T, 8], f32[T, 4], segments<B, T, S>, segments<B, T, S>)
      -> (f32[T, 8], f32[2, T])
  return
}

// -----

func.func @output_of_one_head(%q: !train.tensor<f32[T, 8]>, %s: !train.segments<B, T, S>) {
  // expected-error @+1 {{output must have shape [T, 8]}}
  %0:2 = train.attention %q, %q, %q, %s, %s {heads = 2}
      : (f32[T, 8], f32[T, 8], f32[T, 8], segments<B, T, S>, segments<B, T, S>)
      -> (f32[T, 4], f32[2, T])
  return
}

// -----

func.func @transposed_log_sum(%q: !train.tensor<f32[T, 8]>, %s: !train.segments<B, T, S>) {
  // expected-error @+1 {{log sum must have shape [2, T]}}
  %0:2 = train.attention %q, %q, %q, %s, %s {heads = 2}
      : (f32[T, 8], f32[T, 8], f32[T, 8], segments<B, T, S>, segments<B, T, S>)
      -> (f32[T, 8], f32[T, 2])
  return
}

// -----

func.func @one_key_per_example(
    %q: !train.tensor<f32[T, 8]>, %s: !train.segments<B, T, S>, %keys: !train.tensor<i32[B]>) {
  // expected-error @+1 {{row keys must have shape [T]}}
  %0:2 = train.attention %q, %q, %q, %s, %s, %keys {heads = 2, rate = 0.1}
      : (f32[T, 8], f32[T, 8], f32[T, 8], segments<B, T, S>, segments<B, T, S>, i32[B])
      -> (f32[T, 8], f32[2, T])
  return
}

// -----

func.func @bias_with_no_middle(
    %q: !train.tensor<f32[T, 8]>, %s: !train.segments<B, T, S>, %bias: !train.tensor<f32[8]>) {
  // expected-error @+1 {{bias must be a vector with an odd number of entries for each head}}
  %0:2 = train.attention %q, %q, %q, %s, %s, %bias {heads = 2}
      : (f32[T, 8], f32[T, 8], f32[T, 8], segments<B, T, S>, segments<B, T, S>, f32[8])
      -> (f32[T, 8], f32[2, T])
  return
}

// -----

func.func @bias_after_row_keys(%q: !train.tensor<f32[T, 8]>, %s: !train.segments<B, T, S>,
                               %keys: !train.tensor<i32[T]>, %bias: !train.tensor<f32[6]>) {
  // expected-error @+1 {{takes at most a bias, a key mask and then row keys}}
  %0:2 = train.attention %q, %q, %q, %s, %s, %keys, %bias {heads = 2}
      : (f32[T, 8], f32[T, 8], f32[T, 8], segments<B, T, S>, segments<B, T, S>, i32[T], f32[6])
      -> (f32[T, 8], f32[2, T])
  return
}

// -----

func.func @bias_gradient_without_bias(
    %x: !train.tensor<f32[T, 8]>, %s: !train.segments<B, T, S>, %l: !train.tensor<f32[2, T]>) {
  // expected-error @+1 {{bias gradient must be like the bias for each example}}
  %0:4 = train.attention_grad %x, %x, %x, %s, %s, %x, %l, %x {heads = 2}
      : (f32[T, 8], f32[T, 8], f32[T, 8], segments<B, T, S>, segments<B, T, S>, f32[T, 8], f32[2, T], f32[T, 8])
      -> (f32[T, 8], f32[T, 8], f32[T, 8], f32[B, 6])
  return
}

// -----

func.func @output_gradient_of_one_head(
    %x: !train.tensor<f32[T, 8]>, %s: !train.segments<B, T, S>,
    %l: !train.tensor<f32[2, T]>, %dy: !train.tensor<f32[T, 4]>) {
  // expected-error @+1 {{output gradient must have shape [T, 8]}}
  %0:3 = train.attention_grad %x, %x, %x, %s, %s, %x, %l, %dy {heads = 2}
      : (f32[T, 8], f32[T, 8], f32[T, 8], segments<B, T, S>, segments<B, T, S>, f32[T, 8], f32[2, T], f32[T, 4])
      -> (f32[T, 8], f32[T, 8], f32[T, 8])
  return
}

// -----

func.func @key_gradient_of_one_head(
    %x: !train.tensor<f32[T, 8]>, %s: !train.segments<B, T, S>,
    %l: !train.tensor<f32[2, T]>, %dy: !train.tensor<f32[T, 8]>) {
  // expected-error @+1 {{key gradient must have shape [T, 8]}}
  %0:3 = train.attention_grad %x, %x, %x, %s, %s, %x, %l, %dy {heads = 2}
      : (f32[T, 8], f32[T, 8], f32[T, 8], segments<B, T, S>, segments<B, T, S>, f32[T, 8], f32[2, T], f32[T, 8])
      -> (f32[T, 8], f32[T, 4], f32[T, 8])
  return
}

// -----

func.func @uneven_segments() {
  // expected-error @+1 {{must cover B*S rows, not T}}
  %0 = train.even_segments : segments<B, T, S>
  return
}

// -----

func.func @mask_of_examples(%q: !train.tensor<f32[T, 8]>, %s: !train.segments<B, T, S>,
                            %mask: !train.tensor<i1[B]>) {
  // expected-error @+1 {{key mask must have shape [T]}}
  %0:2 = train.attention %q, %q, %q, %s, %s, %mask {heads = 2}
      : (f32[T, 8], f32[T, 8], f32[T, 8], segments<B, T, S>, segments<B, T, S>, i1[B])
      -> (f32[T, 8], f32[2, T])
  return
}

// -----

// expected-error @+1 {{train.counted must be {from = 0, except = -100}}}
func.func @count_without_start(%ids: !train.tensor<i32[B]> {train.counted = {except = 0}}) {
  return
}
