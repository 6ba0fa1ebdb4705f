// A schedule is data that each server evaluates. The metrics show what server 0 used.

// RUN: echo '{"x": 1}' > %t.jsonl
// DEFINE: %{train} = rm -rf %t && cogway train --model %s --data %t.jsonl --output %t --ranks 1 --servers 2 \
// DEFINE:   --optimizer sgd --batch-size 1 --steps 4
// DEFINE: %{rates} = grep -o '"learning_rate": [0-9.]*' %t/metrics.jsonl | cut -d' ' -f2 | xargs \
// DEFINE:   | FileCheck %s --match-full-lines --check-prefix

// RUN: %{train} --lr 1 --schedule exponential --decay-steps 2 --decay-rate 0.25 && %{rates} SMOOTH
// SMOOTH: 1.0 0.5 0.25 0.125

// RUN: %{train} --lr 1 --schedule exponential --decay-steps 2 --decay-rate 0.25 --staircase && %{rates} STAIRS
// STAIRS: 1.0 1.0 0.25 0.25

// RUN: %{train} --schedule piecewise --lr-boundaries 1,3 --lr-values 1,0.5,0.25 && %{rates} PIECES
// PIECES: 1.0 0.5 0.5 0.25

// RUN: %{train} --lr 1 --async && %{rates} LINEAR
// LINEAR: 1.0 0.75 0.5 0.25

!x = !train.tensor<f32[B]>
!scalar = !train.tensor<f32[]>

func.func @model(%x: !x {train.input = "data/x"},
    %w: !scalar {train.parameter = "w", train.init = {constant = 1.0}})
    -> (!scalar {train.output = "loss"}) {
  %0 = train.reduce %x {kind = "sum", dims = [0]} : (!x) -> !scalar
  %1 = train.mul %0, %w : !scalar
  return %1 : !scalar
}
