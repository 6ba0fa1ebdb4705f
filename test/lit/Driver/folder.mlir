// DEFINE: %{train} = env COGWAY_CACHE=%t/cache cogway train --max-length 4 --data %t/data.jsonl --schedule constant
// RUN: rm -rf %t && mkdir -p %t/files && echo '{"input_ids": [1, 2]}' > %t/data.jsonl
// RUN: cp %s %t/model.mlir

// Tokenizer files are copied, from a folder that is relative to the model.
// RUN: echo vocabulary > %t/files/vocab.json && echo merges > %t/files/merges.txt
// RUN: %{train} --model %t/model.mlir --steps 1 --output %t/run --precision bf16
// RUN: cmp %t/files/vocab.json %t/run/vocab.json && cmp %t/files/merges.txt %t/run/merges.txt

// A resume keeps its precision, whichever is this machine's default.
// RUN: %{train} --model %t/model.mlir --steps 2 --output %t/run 2>&1 | FileCheck %s --check-prefix=BF16
// RUN: %{train} --model %t/model.mlir --steps 1 --output %t/wide --precision f32
// RUN: %{train} --model %t/model.mlir --steps 2 --output %t/wide 2>&1 | FileCheck %s --check-prefix=F32
// BF16: (bf16)
// F32: (f32)

// Weights that cannot be read are an error, but only where they are needed.
// RUN: touch %t/files/tf_model.h5
// RUN: not %{train} --model %t/model.mlir --steps 1 --output %t/other 2>&1 | FileCheck %s --check-prefix=FORMAT
// RUN: %{train} --model %t/model.mlir --steps 1 --output %t/other --init %t/run
// RUN: cogway plan --model %t/model.mlir --max-length 4
// FORMAT: it has no model.safetensors

// RUN: rm -r %t/files
// RUN: not %{train} --model %t/model.mlir --steps 1 --output %t/last 2>&1 | FileCheck %s --check-prefix=GONE
// GONE: there is no such folder

module attributes {train.folder = "files"} {
  func.func @model(
      %ids: !train.tensor<i32[T]> {train.input = "input_ids"},
      %table: !train.tensor<f32[256]> {train.parameter = "table", train.init = {constant = 1.0}})
      -> (!train.tensor<f32[]> {train.output = "loss"}) {
    %picks = train.gather %table, %ids : (f32[256], i32[T]) -> f32[T]
    %loss = train.reduce %picks {kind = "sum", dims = [0]} : (f32[T]) -> f32[]
    return %loss : !train.tensor<f32[]>
  }
}
