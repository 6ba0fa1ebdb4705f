// RUN: cogway-opt %s --train-bucket=bytes=800 | FileCheck %s
// RUN: cogway-opt %s --train-bucket=bytes=800 --cogway-plan | FileCheck %s --check-prefix=PLAN
// RUN: not cogway-opt %s --train-fuse --exec-bufferize 2>&1 | FileCheck %s --check-prefix=EARLY
// EARLY: is not awaited; run train-schedule first

!x = !train.tensor<f32[10, 10]>

// Two fit in a bucket. The fourth needs the first, so it joins none.
// CHECK:      %[[PAIR:.*]]:2 = train.all_reduce
// CHECK-NEXT: train.matmul
// CHECK-NEXT: train.all_reduce %{{[^,]*}} :
// CHECK-NEXT: train.neg %[[PAIR]]#0
// CHECK-NEXT: train.all_reduce %{{[^,]*}} :

// The pair lies side by side, and the third product runs while it travels.
// PLAN-LABEL: exec.entry @sums
// PLAN:         exec.input "b"
// PLAN-NEXT:    %[[B:.*]] = exec.slice at [[#SECOND:]]
// PLAN-NEXT:    exec.dispatch @matmul{{.*}} outs(%[[B]])
// PLAN-NEXT:    %[[A:.*]] = exec.slice at [[#SECOND - 512]]
// PLAN-NEXT:    exec.dispatch @matmul{{.*}} outs(%[[A]])
// PLAN-NEXT:    exec.start "all_reduce" ins(%[[A]], %[[B]]) outs(%[[A]], %[[B]])
// PLAN:         exec.dispatch @matmul
// PLAN-NEXT:    exec.start
// PLAN-NEXT:    exec.wait %[[A]], %[[B]]
func.func @sums(%a: !x {train.input = "a"}, %b: !x {train.input = "b"})
    -> (!x {train.output = "x"}, !x {train.output = "y"}, !x {train.output = "z"}) {
  %0 = train.matmul %a, %a : !x
  %1 = train.all_reduce %0 : !x
  %2 = train.matmul %a, %b : !x
  %3 = train.all_reduce %2 : !x
  %4 = train.matmul %b, %a : !x
  %5 = train.all_reduce %4 : !x
  %6 = train.neg %1 : !x
  %7 = train.all_reduce %6 : !x
  %8 = train.add %a, %b : !x
  %9 = train.add %5, %8 : !x
  return %3, %9, %7 : !x, !x, !x
}
