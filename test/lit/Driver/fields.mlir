// Each run makes one mistake in the fields of an example.

// DEFINE: %{refuse} = %{examples}/servers/pooled.mlir > %t.mlir && not cogway plan --model %t.mlir --max-length 4 2>&1 \
// DEFINE:   | FileCheck %s --check-prefix

// RUN: sed 's|"segments/title"|"segments/name"|' %{refuse} ALONE
// ALONE: the input 'segments/name' needs an input 'data/name' with Titles rows

// RUN: sed 's|Brands, Brand>|Brands, Title>|' %{refuse} SHARED
// SHARED: must have the same two sizes as other segments, or two that are new

// RUN: sed 's|%%count: !scalar|%%x: !train.tensor<f32[B, 2, Titles]> {train.input = "data/x"}, &|' %{refuse} SHAPE
// SHAPE: the input 'data/x' must be f32 or i32, with B rows

// RUN: sed 's|%%count: !scalar|%%x: !train.tensor<f32[B, Titles]> {train.input = "data/x"}, &|' %{refuse} DENSE
// DENSE: the input 'data/x' is dense, so it cannot share the size Titles with segments

// RUN: sed 's|"example_count"|"label_count"|' %{refuse} COUNT
// COUNT: the input 'label_count' needs one that is marked train.counted

// RUN: sed 's|"example_count"|&, train.counted = {from = 0, except = 0}|' %{refuse} COUNTED
// COUNTED: train.counted may stand on just one input, which must be an i32 field

// RUN: sed 's/"sparse"/"distributed"/' %{examples}/servers/pooled.mlir > %t.mlir
// RUN: not cogway plan --model %t.mlir --max-length 4 --servers 2 2>&1 | FileCheck %s --check-prefix TWO
// TWO: only one table can be distributed, but both 'shared' and 'profiles' are
