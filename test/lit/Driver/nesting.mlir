// MLIR's parser would overflow its stack on these, or its printer never end.

// DEFINE: %{refuse} = > %t.mlir && not cogway plan --model %t.mlir 2>&1 | FileCheck %s --check-prefix

// RUN: %{python} -c "print('module {' * 100000)" %{refuse} DEEP
// RUN: %{python} -c "print('!a = ' + '() -> tuple<' * 100000)" %{refuse} DEEP
// RUN: %{python} -c "print('#a = ' + '[\"]\", // ]\n' * 100000)" %{refuse} DEEP
// RUN: %{python} -c "[print(f'#a{i + 1} = [#a{i}]') for i in range(100000)]" %{refuse} DEEP
// DEEP: .mlir:{{[0-9]+}}: brackets are nested more than 128 deep

// RUN: %{python} -c "[print(f'#a{i + 1} = [#a{i}, #a{i}]') for i in range(100)]" %{refuse} LONG
// LONG: with its aliases expanded, the file is over 256 MiB

// RUN: %{python} -c "print('#a = affine_map<(d) -> (' + '-' * 100000 + 'd)>')" %{refuse} AFFINE
// AFFINE: affine_map has no use in a model

// RUN: printf 'ML\357R' %{refuse} BYTECODE
// BYTECODE: a model must be text

// RUN: printf '"\\' %{refuse} CUT
// CUT: .mlir:1:{{[0-9]+}}:

// RUN: true %{refuse} EMPTY
// EMPTY: there is no function called @model
