// RUN: cogway-opt %s --split-input-file --verify-diagnostics

module @overlapping_states {
  exec.arena bytes 256 transient 256 lower_bound 256
  exec.state "parameter" "a" aliases [] at 0 : !train.tensor<f32[32]>
  // expected-error @+1 {{must lie after the previous state}}
  exec.state "parameter" "b" aliases [] at 64 : !train.tensor<f32[16]>
}

// -----

module @state_in_transient_memory {
  exec.arena bytes 256 transient 64 lower_bound 256
  // expected-error @+1 {{below the transient part of the arena}}
  exec.state "parameter" "a" aliases [] at 0 : !train.tensor<f32[32]>
}

// -----

exec.arena bytes 128 transient 0 lower_bound 128
exec.entry @slice_outside_the_arena flops 0 {
  // expected-error @+1 {{ends outside the arena}}
  %0 = exec.slice at 64 bytes 65
}

// -----

exec.arena bytes 256 transient 128 lower_bound 256
exec.state "parameter" "w" aliases [] at 0 : !train.tensor<f32[32]>
exec.entry @slice_of_half_a_state flops 0 {
  // expected-error @+1 {{overlaps state}}
  %0 = exec.slice at 64 bytes 64
}

// -----

exec.entry @misaligned_slice flops 0 {
  // expected-error @+1 {{offset must be a multiple of 64}}
  %0 = exec.slice at 32 bytes 64
}

// -----

exec.entry @chunk_of_a_chunk flops 0 {
  %x = exec.slice at 0 bytes 256
  exec.repeat <T:64> by <C:16> {
    %0 = exec.chunk %x stride 64
    // expected-error @+1 {{must divide an exec.slice}}
    %1 = exec.chunk %0 stride 64
  }
}

// -----

// expected-error @+1 {{region must end by yielding a tensor}}
exec.kernel @yields_nothing {
  train.yield : ()
}

// -----

// expected-error @+1 {{region must take tensors and segments}}
exec.kernel @takes_a_number {
^bb0(%a: f32):
  %0 = train.constant {value = 1.0} : f32[8]
  train.yield %0 : f32[8]
}

// -----

exec.entry @missing_buffer flops 0 {
  %x = exec.slice at 0 bytes 64
  // expected-error @+1 {{kernel takes 1 inputs and 1 outputs}}
  exec.launch ins() outs(%x) {
  ^bb0(%a: !train.tensor<f32[16]>):
    train.yield %a : f32[16]
  }
}

// -----

exec.kernel @fill {
  %0 = train.constant {value = 1.0} : f32[T:32]
  train.yield %0 : f32[T:32]
}
exec.entry @slice_too_small_at_the_bound flops 0 {
  %x = exec.slice at 0 bytes 64
  // expected-error @+1 {{a slice of 64 bytes cannot hold}}
  exec.dispatch @fill ins() outs(%x) scalars []
}

// -----

exec.entry @unknown_kernel flops 0 {
  // expected-error @+1 {{@missing is not a kernel}}
  exec.dispatch @missing ins() outs() scalars []
}

// -----

module @dimension_without_a_bound {
  // expected-error @+1 {{is not one name with a bound}}
  exec.dimensions [#train.dim<T>]
}
