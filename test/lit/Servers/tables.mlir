// In one process, both lookups go through the batch's distinct rows, and only those are written.
// RUN: cogway-opt %s --cogway-step=optimizer=sgd | FileCheck %s --check-prefix ROWS
// RUN: cogway-opt %s --cogway-step=optimizer=ftrl | FileCheck %s --check-prefix ROWS
// RUN: cogway-opt %s --cogway-step='optimizer=adam lazy' | FileCheck %s --check-prefix ROWS
// ROWS:       func.func @step(
// ROWS-NEXT:    %[[ROWS:.*]] = train.gather %arg2, %[[IDS:.*]] : (f32[1000, 64], i32[rows_of_0:8])
// ROWS-COUNT-2: train.gather %[[ROWS]]
// ROWS-NOT:     train.scatter_add {{.*}} -> f32[1000, 64]
// ROWS:         train.scatter %arg2, %[[IDS]]
// ROWS:       func.func @step_lookups({{.*}} {train.output = "ids/t"}
// ROWS-NEXT:    train.concat %arg0, %arg1

// Adam gives the other rows a gradient of zero.
// RUN: cogway-opt %s --cogway-step=optimizer=adam | FileCheck %s --check-prefix DENSE
// DENSE: train.scatter_add {{.*}} -> f32[1000, 64]

// With servers, the trainer has only the rows that it has fetched.
// RUN: cogway-opt %s --cogway-step='ranks=2 servers=2 optimizer=momentum lazy' \
// RUN:   | FileCheck %s --check-prefixes SERVED,SPARSE --implicit-check-not 'f32[1000, 64]'
// RUN: sed 's/= "sparse"/= "distributed"/' %s | cogway-opt --cogway-step='ranks=2 servers=2 optimizer=momentum' \
// RUN:   | FileCheck %s --check-prefixes SERVED,BY-ID --implicit-check-not 'f32[1000, 64]' --implicit-check-not velocity
// BY-ID:       distributed_table = "t"
// SERVED:      func.func @step(
// SERVED-SAME:   f32[rows_of_0:8, 64]> {{.*}} train.accumulator = "rows/t"}
// SERVED-SAME:   f32[rows_of_0:8, 64]> {train.sends = "t"}
// SERVED:      module @server1
// SERVED:      func.func @update(%arg0: !train.tensor<f32[500, 64]>
// SPARSE-SAME:   first = 500 : i64, index = 1 : i64, of = "t", rows = 1000 : i64, step = 1 : i64
// SPARSE-SAME:   "velocity/t.block1"
// BY-ID-SAME:    first = 1 : i64, index = 1 : i64, of = "t", rows = 1000 : i64, step = 2 : i64
// SERVED:        train.scatter_add {{.*}} -> f32[rows_of_0:16, 64]
// SERVED:        train.scatter %arg0

// RUN: sed 's/train.gather %%t, %%b : (!table, !ids)/train.slice %%t {dim = 0, start = 0} : (!table)/' %s \
// RUN:   | not cogway-opt --cogway-step 2>&1 | FileCheck %s --check-prefix WHOLE
// WHOLE: reads all of the table 't', whose rows can only be looked up

!table = !train.tensor<f32[1000, 64]>
!ids = !train.tensor<i32[4]>
!loss = !train.tensor<f32[]>
func.func @model(%a: !ids {train.input = "data/a"}, %b: !ids {train.input = "data/b"},
    %t: !table {train.parameter = "t", train.table = "sparse", train.init = {uniform = 0.1}})
    -> (!loss {train.output = "loss"}) {
  %0 = train.gather %t, %a : (!table, !ids) -> f32[4, 64]
  %1 = train.gather %t, %b : (!table, !ids) -> f32[4, 64]
  %2 = train.mul %0, %1 : f32[4, 64]
  %3 = train.reduce %2 {kind = "sum", dims = [0, 1]} : (f32[4, 64]) -> !loss
  return %3 : !loss
}
