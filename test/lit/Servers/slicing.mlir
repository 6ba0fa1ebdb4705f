// Each run gives the parameter another shape, and lists the rows of its blocks.

// DEFINE: %{split} = cogway-opt --train-create-entries --train-autodiff --train-split-servers
// DEFINE: %{rows} = grep -m1 -o 'cogway.pulls = [^]]*' | grep -o 'rows = [0-9]*' | cut -c8- | xargs \
// DEFINE:   | FileCheck %s --match-full-lines --check-prefix

// RUN: cat %s | %{split}=servers=2 | %{rows} HALVES
// HALVES: 500 500

// RUN: cat %s | %{split}=servers=3 | %{rows} THIRDS
// THIRDS: 334 334 332

// RUN: cat %s | %{split}='servers=2 min-block-size=1048576' | %{rows} WHOLE
// RUN: cat %s | %{split}='servers=2 slices=false' | %{rows} WHOLE
// RUN: sed 's/\[1000, 1000\]/[1000]/; s/\[0, 1\]/[0]/' %s | %{split}=servers=2 | %{rows} WHOLE
// WHOLE: 1000

// RUN: sed 's/\[1000, 1000\]/[1000, 64]/' %s | %{split}=servers=8 | %{rows} NARROW
// NARROW: 143 143 143 143 143 143 142

// RUN: sed 's/\[1000, 1000\]/[5, 10000]/' %s | %{split}=servers=4 | %{rows} WIDE
// WIDE: 2 2 1

// RUN: sed 's/\[1000, 1000\]/[16383]/; s/\[0, 1\]/[0]/' %s | %{split}=servers=4 | %{rows} BELOW
// BELOW: 16383

// RUN: sed 's/\[1000, 1000\]/[16385]/; s/\[0, 1\]/[0]/' %s | %{split}=servers=4 | %{rows} ABOVE
// ABOVE: 8193 8192

// RUN: not %{split}=min-block-size=8191 %s 2>&1 | FileCheck %s --check-prefix SMALL
// SMALL: min-block-size must be at least 8192

!w = !train.tensor<f32[1000, 1000]>
!loss = !train.tensor<f32[]>

func.func @model(%w: !w {train.parameter = "w", train.init = {uniform = 0.1}})
    -> (!loss {train.output = "loss"}) {
  %0 = train.reduce %w {kind = "sum", dims = [0, 1]} : (!w) -> !loss
  return %0 : !loss
}
