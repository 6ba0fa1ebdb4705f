// Each phase reads what the one before it printed.
// RUN: cogway-opt %{examples}/ragged.mlir --cogway-import -o %t.1
// RUN: cogway-opt %t.1 --cogway-step='bounds=B:2,S:16,T:32 bf16 accumulate' -o %t.2
// RUN: cogway-opt %t.2 --cogway-plan -o %t.3
// RUN: cogway-opt %t.3 --cogway-codegen=target=x86-64-v3 | cogway-opt -o %t.4

// RUN: FileCheck %s --input-file %t.1 --check-prefix=IMPORT --implicit-check-not=@layer
// IMPORT: train.dropout {{.*}} stream = [[#FIRST:]]
// IMPORT: train.dropout {{.*}} stream = [[#FIRST + 2]]

// RUN: FileCheck %s --input-file %t.2 --check-prefix=STEP
// STEP: func.func @accumulate
// STEP:   train.attention_grad {{.*}} -> (bf16[T:32, 64],
// STEP: func.func @update

// RUN: FileCheck %s --input-file %t.3 --check-prefix=PLAN --implicit-check-not=func.func
// PLAN: exec.dimensions [#train.dim<B:2>, #train.dim<S:16>, #train.dim<T:32>]
// PLAN: exec.entry @accumulate

// RUN: FileCheck %s --input-file %t.4 --check-prefix=CODE --implicit-check-not=exec.kernel
// CODE: llvm.func @attention_grad
