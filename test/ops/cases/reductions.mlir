!x = !train.tensor<f32[T, 130]>
!rows = !train.tensor<f32[T]>
!columns = !train.tensor<f32[130]>
!scalar = !train.tensor<f32[]>

func.func @sum(%x: !x {case.range = [-1.0, 2.0]}) -> (!rows, !columns, !scalar)
    attributes {case.bounds = {T = 1100}} {
  %0 = train.reduce %x {kind = "sum", dims = [1]} : (!x) -> !rows
  %1 = train.reduce %x {kind = "sum", dims = [0]} : (!x) -> !columns
  %2 = train.reduce %x {kind = "sum", dims = [0, 1]} : (!x) -> !scalar
  return %0, %1, %2 : !rows, !columns, !scalar
}

// Below zero, so that a padding lane of zero would win.
func.func @max(%x: !x {case.range = [-90.0, -1.0]}) -> (!rows, !columns, !scalar) {
  %0 = train.reduce %x {kind = "max", dims = [1]} : (!x) -> !rows
  %1 = train.reduce %x {kind = "max", dims = [0]} : (!x) -> !columns
  %2 = train.reduce %x {kind = "max", dims = [0, 1]} : (!x) -> !scalar
  return %0, %1, %2 : !rows, !columns, !scalar
}

func.func @max_with_ties(%x: !x {case.values = [0.0, 1.0, 2.0]}) -> !rows attributes {case.not_smooth} {
  %0 = train.reduce %x {kind = "max", dims = [1]} : (!x) -> !rows
  return %0 : !rows
}

// A padding lane that went through exp would add 1.
func.func @sum_of_a_function(%x: !x) -> (!rows, !columns) {
  %e = train.exp %x : !x
  %0 = train.reduce %e {kind = "sum", dims = [1]} : (!x) -> !rows
  %1 = train.reduce %e {kind = "sum", dims = [0]} : (!x) -> !columns
  return %0, %1 : !rows, !columns
}

func.func @subtract_column_sums(%x: !x) -> !x {
  %0 = train.reduce %x {kind = "sum", dims = [0]} : (!x) -> !columns
  %1 = train.broadcast %0 {dims = [1]} : (!columns) -> !x
  %2 = train.sub %x, %1 : !x
  return %2 : !x
}

func.func @long_vector(%x: !rows {case.range = [0.0, 1.0]}) -> (!scalar, !scalar)
    attributes {case.bounds = {T = 70001}, case.not_smooth} {
  %0 = train.reduce %x {kind = "sum", dims = [0]} : (!rows) -> !scalar
  %1 = train.reduce %x {kind = "max", dims = [0]} : (!rows) -> !scalar
  return %0, %1 : !scalar, !scalar
}

func.func @partial_sum(%x: !x) -> !train.tensor<f32[16, 130]> attributes {case.forward_only} {
  %0 = train.partial_sum %x : (!x) -> f32[16, 130]
  return %0 : !train.tensor<f32[16, 130]>
}

// -----

!x = !train.tensor<f32[B, S, 7]>
!middle = !train.tensor<f32[B, 7]>
!outer = !train.tensor<f32[S]>
!leading = !train.tensor<f32[7]>

func.func @some_dimensions(%x: !x) -> (!middle, !outer, !leading, !middle) {
  %0 = train.reduce %x {kind = "sum", dims = [1]} : (!x) -> !middle
  %1 = train.reduce %x {kind = "sum", dims = [0, 2]} : (!x) -> !outer
  %2 = train.reduce %x {kind = "sum", dims = [0, 1]} : (!x) -> !leading
  %3 = train.reduce %x {kind = "max", dims = [1]} : (!x) -> !middle
  return %0, %1, %2, %3 : !middle, !outer, !leading, !middle
}

// -----

!x = !train.tensor<f32[B, S - 1]>
!rows = !train.tensor<f32[B]>
!scalar = !train.tensor<f32[]>

func.func @no_elements(%x: !x) -> (!rows, !rows, !scalar) attributes {case.forward_only} {
  %0 = train.reduce %x {kind = "sum", dims = [1]} : (!x) -> !rows
  %1 = train.reduce %x {kind = "max", dims = [1]} : (!x) -> !rows
  %2 = train.reduce %x {kind = "sum", dims = [0, 1]} : (!x) -> !scalar
  return %0, %1, %2 : !rows, !rows, !scalar
}

// -----

!x = !train.tensor<bf16[T, 1100]>
!rows = !train.tensor<bf16[T]>

// A sum that was kept in bf16 would stop growing at 512.
func.func @bf16_sums_in_f32(%x: !x {case.range = [1.0, 2.0]}) -> !rows attributes {case.bounds = {T = 7}} {
  %0 = train.reduce %x {kind = "sum", dims = [1]} : (!x) -> !rows
  return %0 : !rows
}

// -----

!x = !train.tensor<f32[T, T]>
!rows = !train.tensor<f32[T]>

// The row sums scale columns, so they must all be ready first.
func.func @row_sums_across_columns(%x: !x) -> !x {
  %0 = train.reduce %x {kind = "sum", dims = [1]} : (!x) -> !rows
  %1 = train.broadcast %0 {dims = [1]} : (!rows) -> !x
  %2 = train.mul %x, %1 : !x
  return %2 : !x
}
