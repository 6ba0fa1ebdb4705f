!x = !train.tensor<f32[B, S, 7]>
!i = !train.tensor<i32[B, S, 7]>

func.func @generators() -> (!x, !i, !i, !i, !i, !i, !i) {
  %0 = train.constant {value = 0.1} : !x
  %1 = train.constant {value = -100} : !i
  %2 = train.size {of = #train.dim<B*S - 1>} : !i
  %3 = train.stream {stream = 5} : !i
  %4 = train.iota {dim = 0} : !i
  %5 = train.iota {dim = 1} : !i
  %6 = train.iota {dim = 2} : !i
  return %0, %1, %2, %3, %4, %5, %6 : !x, !i, !i, !i, !i, !i, !i
}

func.func @broadcast(%a: !train.tensor<f32[]>, %b: !train.tensor<f32[7]>, %c: !train.tensor<f32[S]>,
                     %d: !train.tensor<f32[B, S]>, %e: !train.tensor<f32[B, 7]>) -> (!x, !x, !x, !x, !x) {
  %0 = train.broadcast %a {dims = []} : (f32[]) -> !x
  %1 = train.broadcast %b {dims = [2]} : (f32[7]) -> !x
  %2 = train.broadcast %c {dims = [1]} : (f32[S]) -> !x
  %3 = train.broadcast %d {dims = [0, 1]} : (f32[B, S]) -> !x
  %4 = train.broadcast %e {dims = [0, 2]} : (f32[B, 7]) -> !x
  return %0, %1, %2, %3, %4 : !x, !x, !x, !x, !x
}

!outer = !train.tensor<f32[S, B, 7]>
!rotated = !train.tensor<f32[7, B, S]>

func.func @transpose(%x: !x) -> (!outer, !rotated) {
  %0 = train.transpose %x {dims = [1, 0, 2]} : (!x) -> !outer
  %1 = train.transpose %x {dims = [2, 0, 1]} : (!x) -> !rotated
  return %0, %1 : !outer, !rotated
}

!rows = !train.tensor<f32[B*S, 7]>
!flat = !train.tensor<f32[7*B*S]>

func.func @reshape(%x: !x) -> (!rows, !flat, !x) {
  %0 = train.reshape %x : (!x) -> !rows
  %t = train.transpose %x {dims = [2, 0, 1]} : (!x) -> !rotated
  %1 = train.reshape %t : (!rotated) -> !flat
  %2 = train.reshape %t : (!rotated) -> !x
  return %0, %1, %2 : !rows, !flat, !x
}

!short = !train.tensor<f32[B, S - 1, 7]>
!last = !train.tensor<f32[B, 1, 7]>
!narrow = !train.tensor<f32[B, S, 3]>

// At S = 1 the first result is empty.
func.func @slice(%x: !x) -> (!short, !last, !narrow) {
  %0 = train.slice %x {dim = 1, start = 1} : (!x) -> !short
  %1 = train.slice %x {dim = 1, start = #train.dim<S - 1>} : (!x) -> !last
  %2 = train.slice %x {dim = 2, start = 2} : (!x) -> !narrow
  return %0, %1, %2 : !short, !last, !narrow
}

!wide = !train.tensor<f32[B, S, 17]>
!long = !train.tensor<f32[B, 2*S + 1, 7]>

func.func @concat(%x: !x, %narrow: !narrow, %last: !last) -> (!wide, !long) {
  %e = train.exp %x : !x
  %0 = train.concat %x, %narrow, %e {dim = 2} : (!x, !narrow, !x) -> !wide
  %1 = train.concat %e, %last, %x {dim = 1} : (!x, !last, !x) -> !long
  return %0, %1 : !wide, !long
}

func.func @split_with_an_unused_piece(%wide: !wide) -> (!x, !x) {
  %a, %b, %c = train.split %wide {dim = 2} : (!wide) -> (!x, !narrow, !x)
  return %a, %c : !x, !x
}

// -----

!x = !train.tensor<f32[T, T]>

// The result must not share its operand's buffer.
func.func @add_own_transpose(%x: !x) -> !x {
  %0 = train.transpose %x {dims = [1, 0]} : !x
  %1 = train.add %x, %0 : !x
  return %1 : !x
}

// -----

!ids = !train.tensor<i32[B, S]>
!mask = !train.tensor<i1[B, S]>
!flipped = !train.tensor<i1[S, B]>

func.func @move_integers(%ids: !ids, %mask: !mask) -> (!ids, !flipped) {
  %tail = train.slice %ids {dim = 1, start = 1} : (!ids) -> i32[B, S - 1]
  %pad = train.constant {value = -100} : i32[B, 1]
  %0 = train.concat %tail, %pad {dim = 1} : (i32[B, S - 1], i32[B, 1]) -> !ids
  %1 = train.transpose %mask {dims = [1, 0]} : (!mask) -> !flipped
  return %0, %1 : !ids, !flipped
}

// -----

!table = !train.tensor<f32[17, 130]>
!ids = !train.tensor<i32[T]>
!rows = !train.tensor<f32[T, 130]>

func.func @gather_clamps(%table: !table, %ids: !ids {case.range = [-3, 20]}) -> !rows {
  %0 = train.gather %table, %ids : (!table, !ids) -> !rows
  return %0 : !rows
}

func.func @scatter_clamps(%table: !table, %ids: !ids {case.range = [-3, 20]}, %rows: !rows) -> !table {
  %0 = train.scatter_add %table, %ids, %rows : (!table, !ids, !rows) -> !table
  return %0 : !table
}

// The last update of a row wins.
func.func @scatter_replaces(%table: !table, %ids: !ids {case.range = [-3, 9]}, %rows: !rows) -> !table
    attributes {case.forward_only, case.tolerance = 0.0} {
  %0 = train.scatter %table, %ids, %rows : (!table, !ids, !rows) -> !table
  return %0 : !table
}

// The table is still needed afterwards, so it must not be updated in place.
func.func @scatter_duplicates(%table: !table, %ids: !ids {case.values = [3, 16]}, %rows: !rows) -> !table {
  %0 = train.scatter_add %table, %ids, %rows : (!table, !ids, !rows) -> !table
  %1 = train.mul %0, %table : !table
  return %1 : !table
}

// -----

!ids = !train.tensor<i32[B, S]>
!picks = !train.tensor<f32[B, S]>
!blocks = !train.tensor<f32[B, S, 2, 3]>

func.func @gather_other_ranks(%vector: !train.tensor<f32[130]>, %cube: !train.tensor<f32[130, 2, 3]>,
                              %ids: !ids {case.range = [0, 129]}) -> (!picks, !blocks) {
  %0 = train.gather %vector, %ids : (f32[130], !ids) -> !picks
  %1 = train.gather %cube, %ids : (f32[130, 2, 3], !ids) -> !blocks
  return %0, %1 : !picks, !blocks
}

// -----

!s = !train.segments<B, T, S>
!i = !train.tensor<i32[T]>
!starts = !train.tensor<i32[B + 1]>
!x = !train.tensor<f32[T, 17]>
!last = !train.tensor<f32[B, 17]>

func.func @segments(%labels: !i,
                    %s: !s {case.lengths = [[1], [1, 1, 1], [130, 1, 7, 17, 2, 33, 1, 64], [0, 5, 0, 0, 3, 0]]})
    -> (!starts, !i, !i, !i) {
  %0 = train.offsets %s : (!s) -> !starts
  %1 = train.segment_ids %s : (!s) -> !i
  %2 = train.positions %s : (!s) -> !i
  %3 = train.shift_labels %labels, %s : (!i, !s) -> !i
  return %0, %1, %2, %3 : !starts, !i, !i, !i
}

func.func @last_rows(%x: !x, %s: !s {case.lengths = [[1], [7, 1, 17]]}) -> !last {
  %0 = train.last_rows %x, %s : (!x, !s) -> !last
  return %0 : !last
}

func.func @first_rows(%x: !x, %s: !s {case.lengths = [[1], [7, 1, 17]]}) -> !last {
  %0 = train.first_rows %x, %s : (!x, !s) -> !last
  return %0 : !last
}

// -----

!s = !train.segments<B, T, S>
!x = !train.tensor<f32[T, 17]>
!v = !train.tensor<f32[17]>
!w = !train.tensor<f32[17, 17]>
!keys = !train.tensor<i32[T]>
!picked = !train.tensor<f32[B, 17]>

// Only two rows of each example are read, and they keep their dropout masks.
func.func @pruned_rows(%x: !x, %w: !w {case.range = [-0.5, 0.5]}, %v: !v, %keys: !keys,
                       %s: !s {case.lengths = [[1], [7, 1, 17]]}) -> (!picked, !picked) {
  %0 = train.linear %x, %w, %v : (!x, !w, !v) -> !x
  %1 = train.dropout %0, %keys {rate = 0.5} : (!x, !keys) -> !x
  %2 = train.add %1, %x : !x
  %3 = train.layer_norm %2, %v, %v {epsilon = 1.0e-5} : (!x, !v, !v) -> !x
  %first = train.first_rows %3, %s : (!x, !s) -> !picked
  %last = train.last_rows %3, %s : (!x, !s) -> !picked
  return %first, %last : !picked, !picked
}

// -----

!s = !train.segments<B, T, S>
!x = !train.tensor<f32[T, 17]>
!rest = !train.tensor<f32[T - B, 17]>

// The result is largest when B is least, not when it is at its bound.
func.func @size_with_a_subtracted_name(%x: !x, %s: !s {case.lengths = [[130], [2, 2, 2, 2, 2, 2, 2, 2]]}) -> !rest {
  %0 = train.slice %x {dim = 0, start = #train.dim<B>} : (!x) -> !rest
  %1 = train.exp %0 : !rest
  return %1 : !rest
}

// -----

!x = !train.tensor<f32[T, 17]>
!few = !train.tensor<f32[2, 17]>
!many = !train.tensor<f32[16, 17]>

func.func @partial_sums_of_two_sizes(%x: !x) -> (!few, !many) attributes {case.forward_only} {
  %0 = train.exp %x : !x
  %1 = train.partial_sum %0 : (!x) -> !few
  %2 = train.partial_sum %0 : (!x) -> !many
  return %1, %2 : !few, !many
}

// -----

!x = !train.tensor<f32[T, 17]>

// The value behind the barrier is read again afterwards, so nothing may overwrite it.
func.func @mark_and_barrier(%x: !x) -> !x attributes {case.forward_only} {
  %0 = train.exp %x : !x
  %1 = train.mark %0 {kind = "activation"} : !x
  %2 = train.barrier %1 {site = 0} : !x
  %3 = train.tanh %2 : !x
  %4 = train.reduce %3 {kind = "sum", dims = [0]} : (!x) -> f32[17]
  %5 = train.broadcast %4 {dims = [1]} : (f32[17]) -> !x
  %6 = train.add %0, %5 : !x
  return %6 : !x
}
