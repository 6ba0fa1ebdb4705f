// The ops of sparse models. The rows that they sample depend only on the keys.

!x = !train.tensor<f32[B, 5]>
!w = !train.tensor<f32[6, 5]>
!b = !train.tensor<f32[6]>
!i = !train.tensor<i32[B]>
!paths = !train.tensor<i32[B, 3]>
!loss = !train.tensor<f32[B]>

func.func @nce(%x: !x, %w: !w, %b: !b, %labels: !i {case.values = [0, 2, 5]}, %keys: !i) -> !loss {
  %0 = train.nce %x, %w, %b, %labels, %keys {negatives = 4} : (!x, !w, !b, !i, !i) -> !loss
  return %0 : !loss
}

func.func @nce_of_several_labels(%x: !x, %w: !w, %b: !b, %labels: !paths {case.values = [0, 2, 5]}, %keys: !i,
                                 %weights: !loss) -> (!loss, !loss) {
  %0 = train.nce %x, %w, %b, %labels, %keys, %weights {negatives = 3, log_uniform}
      : (!x, !w, !b, !paths, !i, !loss) -> !loss
  %1 = train.nce %x, %w, %b, %labels, %keys {negatives = 3, frequencies = [4.0, 0.0, 1.0, 2.0, 0.5, 1.0]}
      : (!x, !w, !b, !paths, !i) -> !loss
  return %0, %1 : !loss, !loss
}

func.func @hsigmoid(%x: !x, %w: !w, %b: !b, %labels: !i {case.values = [0, 1, 3, 6]},
                    %nodes: !paths {case.values = [-1, 0, 1, 4, 5]}, %bits: !paths {case.values = [0, 1]})
    -> (!loss, !loss) {
  %0 = train.hsigmoid %x, %w, %b, %labels : (!x, !w, !b, !i) -> !loss
  %1 = train.hsigmoid %x, %w, %b, %nodes, %bits : (!x, !w, !b, !paths, !paths) -> !loss
  return %0, %1 : !loss, !loss
}

func.func @literal(%b: !b) -> !b {
  %0 = train.literal {values = array<f64: 1.0, -0.5, 0.25, 3.0, 0.0, 7.0>} : !b
  %1 = train.mul %b, %0 : !b
  return %1 : !b
}

// -----

!x = !train.tensor<f32[T, 19]>
!s = !train.segments<B, T, S>
!y = !train.tensor<f32[B, 19]>

func.func @sequence_pool(%x: !x, %s: !s {case.lengths = [[1], [7, 0, 2], [0, 17, 0]]}) -> (!y, !y, !y) {
  %0 = train.sequence_pool %x, %s {pad = 0.5} : (!x, !s) -> !y
  %1 = train.sequence_pool %x, %s {kind = "sum"} : (!x, !s) -> !y
  %2 = train.sequence_pool %x, %s {kind = "sqrt"} : (!x, !s) -> !y
  return %0, %1, %2 : !y, !y, !y
}
