// DEFINE: %{step} = cogway-opt %s --cogway-step

// The trainer sends every gradient, and updates nothing. A synchronous server adds them in order.
// RUN: %{step}='ranks=3 servers=2 optimizer=sgd' | FileCheck %s --check-prefixes TRAINER,SYNC
// TRAINER:      cogway.cluster = {servers = 2 : i64, synchronous = [[MODE:true|false]], trainers = 3 : i64}
// TRAINER:      func.func @step
// TRAINER-SAME:   {train.sends = "fc_w"}
// TRAINER-SAME:   {train.sends = "fc_b"}
// TRAINER-NOT:  {{train.updates|learning_rate}}
// TRAINER:      module @server0
// TRAINER:      module @server1
// TRAINER:      func.func @update
// TRAINER-SAME:   %[[INBOX:[a-z0-9]*]]: !train.tensor<f32[3, 500, 1000]> {train.accumulator = "inbox/fc_w.block0"}
// SYNC-SAME:      {train.input = "learning_rate"}
// SYNC-NEXT:      %[[ZERO:.*]] = train.constant {value = 0}
// SYNC-NEXT:      %[[FIRST:.*]] = train.gather %[[INBOX]], %[[ZERO]]
// SYNC-NEXT:      %[[ONE:.*]] = train.constant {value = 1}
// SYNC-NEXT:      %[[SECOND:.*]] = train.gather %[[INBOX]], %[[ONE]]
// SYNC-NEXT:      %[[SUM:.*]] = train.add %[[FIRST]], %[[SECOND]]
// SYNC-NEXT:      %[[TWO:.*]] = train.constant {value = 2}
// SYNC-NEXT:      %[[THIRD:.*]] = train.gather %[[INBOX]], %[[TWO]]
// SYNC-NEXT:      train.add %[[SUM]], %[[THIRD]]

// An asynchronous one takes one trainer's.
// RUN: %{step}='ranks=3 servers=2 optimizer=sgd asynchronous' | FileCheck %s --check-prefixes TRAINER,ASYNC
// ASYNC-SAME:     %[[RANK:[a-z0-9]*]]: !train.tensor<i32[]> {train.input = "rank"}
// ASYNC-NEXT:     train.gather %[[INBOX]], %[[RANK]]
// ASYNC-NOT:      train.gather

// An optimizer's state is cut as its parameter is, and only servers have any.
// DEFINE: %{state} = grep -o 'module @server[0-9]\|func @[a-z]*\|f32[^>]*> {[^%]*optimizer_state = "[^"]*"' \
// DEFINE:   | FileCheck %s --check-prefixes
// STATE-NOT:    optimizer_state
// STATE:        module @server1
// STATE:        func @update
// SGD-NOT:      optimizer_state
// MOMENTUM-NEXT: f32[500, 1000]{{.*}} "velocity/fc_w.block0"
// ADAM:         f32[500, 1000]{{.*}} "moment1/fc_w.block0"
// ADAM-NEXT:    f32[500, 1000]{{.*}} "moment2/fc_w.block0"
// ADAGRAD-NEXT: f32[500, 1000]{{.*}} "mean_square/fc_w.block0"
// RMSPROP-NEXT: f32[500, 1000]{{.*}} "velocity/fc_w.block0"
// FTRL-NEXT:    f32[500, 1000]{{.*}} "sum_of_squares/fc_w.block0"
// FTRL-NEXT:    f32[500, 1000]{{.*}} "linear/fc_w.block0"
// RUN: %{step}='servers=2 optimizer=sgd' | sed '/@server0/,/^  }/d' | %{state} STATE,SGD
// RUN: %{step}='servers=2 optimizer=momentum' | sed '/@server0/,/^  }/d' | %{state} STATE,MOMENTUM
// RUN: %{step}='servers=2 optimizer=adam' | sed '/@server0/,/^  }/d' | %{state} STATE,ADAM
// RUN: %{step}='servers=2 optimizer=adamw' | sed '/@server0/,/^  }/d' | %{state} STATE,ADAM
// RUN: %{step}='servers=2 optimizer=lamb' | sed '/@server0/,/^  }/d' | %{state} STATE,ADAM
// RUN: %{step}='servers=2 optimizer=decayed-adagrad' | sed '/@server0/,/^  }/d' | %{state} STATE,ADAGRAD
// RUN: %{step}='servers=2 optimizer=rmsprop' | sed '/@server0/,/^  }/d' | %{state} STATE,ADAGRAD,RMSPROP
// RUN: %{step}='servers=2 optimizer=ftrl' | sed '/@server0/,/^  }/d' | %{state} STATE,FTRL

// LAMB's norm of an update needs the clipped gradient, so it is a second round of sums.
// RUN: %{step}='servers=2 optimizer=lamb' | FileCheck %s --check-prefix STAGES
// STAGES:      module @server1
// STAGES:      func.func @measure0{{.*}} -> ({{.*}}"part/clipped"
// STAGES:      func.func @measure1{{.*}} -> (!train.tensor<f32[]> {train.output = "part/update/fc_w"}) {
// STAGES:      func.func @update{{.*}}"total/clipped"{{.*}}"total/update/fc_w"
// STAGES-NOT:  "part/

// Clipping by value, then L2 decay, then the optimizer.
// RUN: cogway-opt %s --pass-pipeline='builtin.module(train-create-entries, train-autodiff, train-split-servers, \
// RUN:   builtin.module(func.func(train-clip{kind=value}, train-regularize, train-optimize{optimizer=sgd})))' \
// RUN:   | FileCheck %s --check-prefix ORDER
// ORDER:      module @server1
// ORDER:      func.func @update
// ORDER:        %[[CLIPPED:.*]] = train.min
// ORDER:        %[[DECAYED:.*]] = train.add %[[CLIPPED]]
// ORDER:        %[[STEP:.*]] = train.mul %[[DECAYED]]
// ORDER-NEXT:   train.sub %arg0, %[[STEP]]

// A gradient leaves as soon as it is complete.
// RUN: %{step}=servers=1 --cogway-plan | FileCheck %s --check-prefix SEND
// SEND:      exec.entry @step
// SEND:        exec.dispatch
// SEND:        exec.send "fc_
// SEND:        exec.dispatch
// SEND:        exec.send "fc_

// In collective mode there are no servers, and each rank has the whole optimizer.
// RUN: %{step}='ranks=2 optimizer=momentum' | FileCheck %s --check-prefix COLLECTIVE --implicit-check-not block
// COLLECTIVE:     f32[1000, 1000]> {train.optimizer_state = "velocity/fc_w"}
// COLLECTIVE:     train.all_reduce
// COLLECTIVE-NOT: module @server

// RUN: not %{step}=ranks=2 --train-split-servers 2>&1 | FileCheck %s --check-prefix BOTH
// BOTH: train-split-servers does not go with train-distribute
// RUN: not %{step} --train-split-servers 2>&1 | FileCheck %s --check-prefix LATE
// LATE: train-split-servers must run before train-clip

!w = !train.tensor<f32[1000, 1000]>
!b = !train.tensor<f32[1000]>
!loss = !train.tensor<f32[]>
func.func @model(%x: !train.tensor<f32[4, 1000]> {train.input = "data/x"},
    %w: !w {train.parameter = "fc_w", train.init = {uniform = 0.05}},
    %b: !b {train.parameter = "fc_b", train.init = {constant = 0.0}}) -> (!loss {train.output = "loss"}) {
  %0 = train.linear %x, %w, %b : (f32[4, 1000], !w, !b) -> f32[4, 1000]
  %1 = train.reduce %0 {kind = "sum", dims = [0, 1]} : (f32[4, 1000]) -> !loss
  return %1 : !loss
}
