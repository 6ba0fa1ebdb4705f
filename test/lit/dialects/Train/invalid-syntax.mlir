// RUN: cogway-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{elements must be f32, bf16, f16, i32 or i1, not 'f64'}}
func.func private @unsupported_element(!train.tensor<f64[8]>)

// -----

// expected-error @+1 {{size 0 is not positive}}
func.func private @zero_size(!train.tensor<f32[0]>)

// -----

// expected-error @+1 {{size T:4 - 5 is not positive}}
func.func private @size_that_is_always_negative(!train.tensor<f32[T:4 - 5]>)

// -----

// expected-error @+1 {{at most 2^44 elements}}
func.func private @too_many_elements(!train.tensor<f32[4294967296, 4294967296]>)

// -----

// expected-error @+1 {{expected a size, such as 768 or T}}
func.func private @unnamed_dynamic_size(!train.tensor<f32[?, 8]>)

// -----

// expected-error @+1 {{a bound must be positive}}
func.func private @zero_bound(!train.tensor<f32[T:0]>)

// -----

// expected-error @+1 {{segments have three sizes}}
func.func private @segments_without_a_longest(!train.segments<B, T>)

// -----

func.func @misspelt_attribute(%x: !train.tensor<f32[8]>) {
  // expected-error @+1 {{has no attribute "tahn"}}
  %0 = train.gelu %x {tahn} : f32[8]
  return
}

// -----

func.func @integer_for_a_real(%x: !train.tensor<f32[T]>, %keys: !train.tensor<i32[T]>) {
  // expected-error @+1 {{number with a decimal point}}
  %0 = train.dropout %x, %keys {rate = 0} : (f32[T], i32[T]) -> f32[T]
  return
}

// -----

func.func @missing_attribute() {
  // expected-error @+1 {{requires attribute 'dim'}}
  %0 = train.iota : i32[8]
  return
}

// -----

// expected-error @+1 {{"train.paramter" is not an attribute that can stand here}}
func.func private @misspelt_role(!train.tensor<f32[8]> {train.paramter = "w"})

// -----

// expected-error @+1 {{"train.input" is not an attribute that can stand here}}
func.func private @argument_role_on_a_result() -> (!train.tensor<f32[]> {train.input = "x"})

// -----

// expected-error @+1 {{train.input must be a string}}
func.func private @empty_name(!train.tensor<f32[8]> {train.input = ""})

// -----

// expected-error @+1 {{train.init must be}}
func.func private @unknown_initializer(!train.tensor<f32[8]> {train.init = {xavier = 1.0}})

// -----

// expected-error @+1 {{train.decay must be true or false}}
func.func private @negative_decay(!train.tensor<f32[8]> {train.decay = -0.1})

// -----

// expected-error @+1 {{train.aliases must be a list of strings}}
func.func private @alias_outside_a_list(!train.tensor<f32[8]> {train.aliases = "v"})

// -----

// expected-error @+1 {{train.config must be a string}}
module @config_as_a_dictionary attributes {train.config = {n_layer = 2}} {}

// -----

// expected-error @+1 {{at most one size may be able to fall below 0}}
func.func private @two_negative_sizes(!train.tensor<f32[S:8 - 2, S:8 - 2]>)
