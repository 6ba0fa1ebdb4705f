// DEFINE: %{compile} = env COGWAY_CACHE=%t/cache cogway compile --max-length 4
// DEFINE: %{expect} = 2>&1 | FileCheck %s --check-prefix
// MISS: Compiled for
// HIT: Loaded the cached program

// RUN: rm -rf %t && mkdir %t
// RUN: %{compile} --model %s -o %t/cold %{expect} MISS
// RUN: %{compile} --model %s -o %t/warm %{expect} HIT
// RUN: cmp %t/cold %t/warm

// A damaged entry is replaced.
// RUN: %{python} -c "import sys; f = open(sys.argv[1], 'r+b'); f.seek(1000); f.write(b'damage')" %t/cache/llvmcache-*
// RUN: %{compile} --model %s -o %t/again %{expect} MISS
// RUN: cmp %t/cold %t/again
// RUN: truncate -s 3 %t/cache/llvmcache-*
// RUN: %{compile} --model %s -o %t/again %{expect} MISS

// The key follows the model's meaning, and not its text or place.
// RUN: sed 's/picks/rows/' %s > %t/renamed.mlir
// RUN: %{compile} --model %t/renamed.mlir -o %t/out %{expect} HIT
// RUN: sed 's/constant = 1.0/constant = 2.0/' %s > %t/changed.mlir
// RUN: %{compile} --model %t/changed.mlir -o %t/out %{expect} MISS
// RUN: %{compile} --model %s --optimizer sgd -o %t/out %{expect} MISS
// RUN: %{compile} --model %s --batch-size 2 -o %t/out %{expect} MISS
// RUN: %{compile} --model %s --clip value -o %t/out %{expect} MISS

// An eager program names the model's file and lines.
// RUN: %{compile} --model %s --mode eager -o %t/out %{expect} MISS
// RUN: %{compile} --model %s --mode eager -o %t/out %{expect} HIT
// RUN: %{compile} --model %t/renamed.mlir --mode eager -o %t/out %{expect} MISS

// RUN: %{compile} --model %s --dump-ir %t/ir -o %t/out %{expect} MISS
// RUN: cogway-opt %t/ir/1-import.mlir && cogway-opt %t/ir/2-step.mlir
// RUN: cogway-opt %t/ir/3-plan.mlir && cogway-opt %t/ir/4-codegen.mlir

// RUN: env COGWAY_CACHE=%t/cold/cache cogway compile --max-length 4 --model %s -o %t/out %{expect} UNWRITABLE
// UNWRITABLE: warning: the program is not cached

func.func @model(
    %ids: !train.tensor<i32[T]> {train.input = "input_ids"},
    %table: !train.tensor<f32[256]> {train.parameter = "table", train.init = {constant = 1.0}})
    -> (!train.tensor<f32[]> {train.output = "loss"}) {
  %picks = train.gather %table, %ids : (f32[256], i32[T]) -> f32[T]
  %loss = train.reduce %picks {kind = "sum", dims = [0]} : (f32[T]) -> f32[]
  return %loss : !train.tensor<f32[]>
}
