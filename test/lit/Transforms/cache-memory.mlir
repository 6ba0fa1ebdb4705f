// RUN: cogway-opt %s --train-fuse --exec-bufferize --exec-plan-memory | FileCheck %s

!cache = !train.tensor<f32[32, 8]>
!rows = !train.tensor<f32[H:4, 8]>
!ids = !train.tensor<i32[H:4]>

// CHECK: exec.arena bytes 1536 transient 0
// CHECK: exec.state "cache" "keys" aliases [] at 0

// The cache is updated where it lies, and nothing else overlaps it.
// CHECK-LABEL: exec.entry @extend flops 0 keeps 1024
// CHECK:       %[[CACHE:.*]] = exec.slice at 0 bytes 1024
// CHECK-NOT:   exec.slice at 0
// CHECK:       exec.launch ins(%[[CACHE]], %{{.*}}) outs(%[[CACHE]])
// CHECK-NOT:   exec.launch
func.func @extend(%cache: !cache {train.cache = "keys"}, %ids: !ids {train.input = "ids"},
                  %rows: !rows {train.input = "rows"}) -> (!cache {train.updates = "keys"}) {
  %0 = train.scatter %cache, %ids, %rows : (!cache, !ids, !rows) -> !cache
  return %0 : !cache
}

// Another entry point takes its room.
// CHECK-LABEL: exec.entry @other flops 0 {
// CHECK:       exec.slice at 0 bytes 128
func.func @other(%x: !rows {train.input = "x"}) -> (!rows {train.output = "y"}) {
  %0 = train.exp %x : !rows
  return %0 : !rows
}
