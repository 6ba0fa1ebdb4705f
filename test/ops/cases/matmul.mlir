!a = !train.tensor<f32[T, 17]>
!b = !train.tensor<f32[17, 130]>
!y = !train.tensor<f32[T, 130]>

func.func @odd_sizes(%a: !a, %b: !b) -> !y {
  %0 = train.matmul %a, %b : (!a, !b) -> !y
  return %0 : !y
}

// -----

!a = !train.tensor<f32[48, 64]>
!b = !train.tensor<f32[64, 128]>
!y = !train.tensor<f32[48, 128]>

func.func @whole_tiles(%a: !a, %b: !b) -> !y {
  %0 = train.matmul %a, %b : (!a, !b) -> !y
  return %0 : !y
}

// -----

!a = !train.tensor<f32[T, 1]>
!b = !train.tensor<f32[1, 7]>
!y = !train.tensor<f32[T, 7]>

func.func @outer_product(%a: !a, %b: !b) -> !y {
  %0 = train.matmul %a, %b : (!a, !b) -> !y
  return %0 : !y
}

// -----

!a = !train.tensor<f32[T, 7]>
!b = !train.tensor<f32[7, 1]>
!y = !train.tensor<f32[T, 1]>

func.func @one_column(%a: !a, %b: !b) -> !y {
  %0 = train.matmul %a, %b : (!a, !b) -> !y
  return %0 : !y
}

// -----

!a = !train.tensor<f32[T, 1031]>
!b = !train.tensor<f32[1031, 1045]>
!y = !train.tensor<f32[T, 1045]>

func.func @beyond_cache_blocks(%a: !a, %b: !b) -> !y attributes {case.bounds = {T = 3}} {
  %0 = train.matmul %a, %b : (!a, !b) -> !y
  return %0 : !y
}

// -----

!a = !train.tensor<f32[T, 33]>
!b = !train.tensor<f32[33, 70]>
!y = !train.tensor<f32[T, 70]>

// The rows are the depth of the second gradient.
func.func @many_rows(%a: !a, %b: !b) -> !y attributes {case.bounds = {T = 1100}} {
  %0 = train.matmul %a, %b : (!a, !b) -> !y
  return %0 : !y
}

// -----

!a = !train.tensor<f32[T, S - 1]>
!b = !train.tensor<f32[S - 1, B]>
!y = !train.tensor<f32[T, B]>

// At S = 1 the depth is 0.
func.func @all_dynamic(%a: !a, %b: !b) -> !y {
  %0 = train.matmul %a, %b : (!a, !b) -> !y
  return %0 : !y
}

// -----

!a = !train.tensor<f32[17, T]>
!b = !train.tensor<f32[33, 17]>
!y = !train.tensor<f32[T, 33]>
!z = !train.tensor<f32[33, T]>

func.func @transposed_operands(%a: !a, %b: !b) -> !y {
  %at = train.transpose %a {dims = [1, 0]} : (!a) -> f32[T, 17]
  %bt = train.transpose %b {dims = [1, 0]} : (!b) -> f32[17, 33]
  %0 = train.matmul %at, %bt : (f32[T, 17], f32[17, 33]) -> !y
  return %0 : !y
}

func.func @transposed_result(%a: !a, %b: !b) -> (!y, !z) {
  %0 = train.matmul %b, %a : (!b, !a) -> !z
  %1 = train.transpose %0 {dims = [1, 0]} : (!z) -> !y
  return %1, %0 : !y, !z
}

// -----

!x = !train.tensor<f32[S, S]>

// The result must not share its operand's buffer.
func.func @square_plus_itself(%x: !x) -> !x attributes {case.bounds = {S = 70}} {
  %0 = train.matmul %x, %x : !x
  %1 = train.add %0, %x : !x
  return %1 : !x
}

// -----

!a = !train.tensor<f32[B, 2, S, 7]>
!b = !train.tensor<f32[B, 2, 7, S]>
!y = !train.tensor<f32[B, 2, S, S]>

func.func @batched(%a: !a, %b: !b) -> !y {
  %0 = train.matmul %a, %b : (!a, !b) -> !y
  return %0 : !y
}

// -----

!x = !train.tensor<f32[B, S, 7]>
!w = !train.tensor<f32[7, 7]>

// The trials include a batch of 1, a length of 1, and a length equal to the width.
func.func @broadcast_weight(%x: !x, %w: !w) -> !x {
  %0 = train.broadcast %w {dims = [1, 2]} : (!w) -> f32[B, 7, 7]
  %1 = train.matmul %x, %0 : (!x, f32[B, 7, 7]) -> !x
  return %1 : !x
}

func.func @linear_of_rank_3(%x: !x, %w: !w, %bias: !train.tensor<f32[7]>) -> !x {
  %0 = train.linear %x, %w, %bias {transposed} : (!x, !w, f32[7]) -> !x
  return %0 : !x
}

// -----

!x = !train.tensor<f32[T, 40]>
!w = !train.tensor<f32[17, 33]>
!y = !train.tensor<f32[T, 33]>

func.func @computed_operands(%x: !x, %w: !w) -> !y {
  %0 = train.slice %x {dim = 1, start = 5} : (!x) -> f32[T, 17]
  %1 = train.tanh %w : !w
  %2 = train.matmul %0, %1 : (f32[T, 17], !w) -> !y
  return %2 : !y
}

// -----

!x = !train.tensor<f32[T, 1031]>
!w = !train.tensor<f32[1031, 33]>
!y = !train.tensor<f32[T, 33]>

// The epilogue must run once, after the last block of the depth.
func.func @epilogue_after_long_depth(%x: !x, %w: !w {case.range = [-0.05, 0.05]},
                                     %bias: !train.tensor<f32[33]>, %residual: !y) -> !y
    attributes {case.bounds = {T = 17}} {
  %0 = train.linear %x, %w, %bias : (!x, !w, f32[33]) -> !y
  %1 = train.gelu %0 {tanh} : !y
  %2 = train.add %1, %residual : !y
  return %2 : !y
}

// -----

!a = !train.tensor<bf16[T, 1031]>
!b = !train.tensor<bf16[1031, 33]>
!y = !train.tensor<f32[T, 33]>

// Products of bf16 are exact in f32, and no partial sum may be rounded.
func.func @bf16_sums_in_f32(%a: !a, %b: !b) -> !y
    attributes {case.bounds = {T = 17}, case.tolerance = 1.0e-5, case.forward_only} {
  %0 = train.matmul %a, %b : (!a, !b) -> !y
  return %0 : !y
}

// -----

!a = !train.tensor<f32[B, 5, S, 3]>
!b = !train.tensor<f32[3, 7, 5]>
!y = !train.tensor<f32[7, S, B]>
!dots = !train.tensor<f32[S]>

func.func @einsum(%a: !a, %b: !b) -> (!y, !dots) {
  %0 = train.einsum %a, %b {spec = "bisj,jni->nsb"} : (!a, !b) -> !y
  %1 = train.einsum %a, %a {spec = "bisj,bisj->s"} : (!a, !a) -> !dots
  return %0, %1 : !y, !dots
}

// -----

!a = !train.tensor<f32[T, 3]>
!b = !train.tensor<f32[3, 5]>
!y = !train.tensor<f32[T, 5]>

// So many rows that three workers cut their last blocks into pieces.
func.func @tall(%a: !a, %b: !b) -> !y
    attributes {case.bounds = {T = 4703}, case.forward_only} {
  %0 = train.matmul %a, %b : (!a, !b) -> !y
  return %0 : !y
}
