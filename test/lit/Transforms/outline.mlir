// RUN: cogway-opt %s --exec-outline \
// RUN:   | FileCheck %s --implicit-check-not=exec.kernel --implicit-check-not=exec.launch

// Launches that differ only in their streams share a kernel. Another shape does not.
// CHECK:      exec.kernel @[[WIDE:.*]] {
// CHECK-NEXT:   train.stream {stream = 0} : i32[16]
// CHECK:      exec.kernel @[[NARROW:.*]] {
// CHECK:      exec.entry @step
// CHECK:        exec.dispatch @[[WIDE]] ins() outs(%0) scalars [5]
// CHECK-NEXT:   exec.dispatch @[[WIDE]] ins() outs(%0) scalars [9]
// CHECK-NEXT:   exec.dispatch @[[NARROW]] ins() outs(%0) scalars [5]
exec.entry @step flops 0 {
  %x = exec.slice at 0 bytes 64
  exec.launch ins() outs(%x) {
    %0 = train.stream {stream = 5} : i32[16]
    train.yield %0 : i32[16]
  }
  exec.launch ins() outs(%x) {
    %0 = train.stream {stream = 9} : i32[16]
    train.yield %0 : i32[16]
  }
  exec.launch ins() outs(%x) {
    %0 = train.stream {stream = 5} : i32[8]
    train.yield %0 : i32[8]
  }
}
