// RUN: cogway-opt %s --exec-plan-memory | FileCheck %s

// CHECK: exec.arena bytes 2112 transient 64 lower_bound 2112
exec.arena bytes 4096 transient 64 lower_bound 64
exec.state "parameter" "w" aliases [] at 0 : !train.tensor<f32[16]>
exec.code @k scratch 0 {^bb0:}

// The first slice is dead when the third is born. State stays where it is.
// CHECK-LABEL: exec.entry @chain
// CHECK-NEXT:    exec.slice at 0 bytes 64
// CHECK-NEXT:    exec.slice at [[SHARED:[0-9]+]] bytes 1024
// CHECK-NEXT:    exec.slice
// CHECK-NEXT:    exec.slice at [[SHARED]] bytes 1024
exec.entry @chain flops 0 {
  %w = exec.slice at 0 bytes 64
  %a = exec.slice at 1024 bytes 1024
  %b = exec.slice at 2048 bytes 1024
  %c = exec.slice at 3072 bytes 1024
  exec.dispatch @k ins(%w) outs(%a) scalars []
  exec.dispatch @k ins(%a) outs(%b) scalars []
  exec.dispatch @k ins(%b) outs(%c) scalars []
}
