// RUN: cogway-opt %s --split-input-file --verify-diagnostics

!x = !train.tensor<f32[16]>
exec.entry @read_before_it_arrives flops 0 {
  %0 = exec.slice at 0 bytes 64
  %1 = exec.slice at 64 bytes 64
  exec.start "all_reduce" ins(%0) outs(%0) : [!x] -> [!x]
  // expected-error @+1 {{uses a slice that a collective still holds}}
  exec.start "all_gather" ins(%0) outs(%1) : [!x] -> [!x]
}

// -----

!x = !train.tensor<f32[16]>
exec.entry @overwritten_while_it_is_sent flops 0 {
  %0 = exec.slice at 0 bytes 64
  %1 = exec.slice at 64 bytes 64
  exec.start "all_gather" ins(%0) outs(%1) : [!x] -> [!x]
  // expected-error @+1 {{uses a slice that a collective still holds}}
  exec.start "all_reduce" ins(%0) outs(%0) : [!x] -> [!x]
}

// -----

!x = !train.tensor<f32[16]>
exec.entry @never_waited_for flops 0 {
  %0 = exec.slice at 0 bytes 64
  %1 = exec.slice at 64 bytes 64
  // expected-error @+1 {{is never waited for}}
  exec.start "all_gather" ins(%0) outs(%1) : [!x] -> [!x]
}

// -----

!x = !train.tensor<f32[16]>
exec.entry @newest_first flops 0 {
  %0 = exec.slice at 0 bytes 64
  %1 = exec.slice at 64 bytes 64
  exec.start "all_reduce" ins(%0) outs(%0) : [!x] -> [!x]
  exec.start "all_reduce" ins(%1) outs(%1) : [!x] -> [!x]
  // expected-error @+1 {{must name the oldest collective's slices}}
  exec.wait %1, %1
}

// -----

!x = !train.tensor<f32[16]>
exec.entry @sum_into_another_slice flops 0 {
  %0 = exec.slice at 0 bytes 64
  %1 = exec.slice at 64 bytes 64
  // expected-error @+1 {{must reduce in place}}
  exec.start "all_reduce" ins(%0) outs(%1) : [!x] -> [!x]
}
