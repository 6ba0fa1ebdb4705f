// RUN: cogway-opt %s --split-input-file --verify-diagnostics

func.func @sum_of_another_shape(%x: !train.tensor<f32[4]>) {
  // expected-error @+1 {{results must have the types of the operands}}
  %0 = train.all_reduce %x : (f32[4]) -> f32[2]
  return
}

// -----

func.func @bucket_with_one_result(%x: !train.tensor<f32[4]>) {
  // expected-error @+1 {{needs an operand, and one result for each}}
  %0 = train.all_reduce %x, %x : (f32[4], f32[4]) -> f32[4]
  return
}

// -----

func.func @gather_of_columns(%x: !train.tensor<f32[4, 2]>) {
  // expected-error @+1 {{is not some rows of}}
  %0 = train.all_gather %x : (f32[4, 2]) -> f32[4, 4]
  return
}

// -----

func.func @read_before_it_arrives(%x: !train.tensor<f32[4]>) {
  %0 = train.all_reduce %x : f32[4]
  %1 = train.neg %0 : f32[4]
  // expected-error @+1 {{be their only use}}
  %2 = train.await %0 : f32[4]
  return
}

// -----

func.func @more_entries_than_elements(%x: !train.tensor<f32[4]>) {
  // expected-error @+1 {{has more entries than}}
  %0 = train.top_k %x : (f32[4]) -> i32[1, 2, 5]
  return
}

// -----

func.func @top_k_of_a_dynamic_size(%x: !train.tensor<f32[T]>) {
  // expected-error @+1 {{needs a fixed size}}
  %0 = train.top_k %x : (f32[T]) -> i32[1, 2, 1]
  return
}

// -----

func.func @messages_without_values(%m: !train.tensor<i32[2, 1, 3]>) {
  // expected-error @+1 {{messages must be i32[count, 2, K]}}
  %0 = train.densify %m : (i32[2, 1, 3]) -> f32[8]
  return
}

// -----

func.func @too_few_parts(%x: !train.tensor<f32[9]>, %low: !train.tensor<i32[]>) {
  // expected-error @+1 {{counts must have shape [3, 5]}}
  %0 = train.count_at_least %x, %low {part = 4, shift = 0} : (f32[9], i32[]) -> i32[2, 5]
  return
}

// -----

func.func @limits_of_no_digit(%x: !train.tensor<f32[4]>, %t: !train.tensor<i32[]>, %c: !train.tensor<i32[1, 4]>) {
  // expected-error @+1 {{one more limit than a power of two}}
  %0 = train.take_at_least %x, %t, %c {part = 4} : (f32[4], i32[], i32[1, 4]) -> i32[1, 2, 1]
  return
}

// -----

func.func @maximum_of_integers(%x: !train.tensor<i32[4]>) {
  // expected-error @+1 {{takes no maximum of integers}}
  %0 = train.reduce %x {kind = "max", dims = [0]} : (i32[4]) -> i32[]
  return
}
