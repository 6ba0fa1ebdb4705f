!x = !train.tensor<f32[T, 130]>
!v = !train.tensor<f32[130]>
!i = !train.tensor<i32[T]>
!loss = !train.tensor<f32[T]>

func.func @layer_norm(%x: !x, %w: !v, %b: !v) -> !x {
  %0 = train.layer_norm %x, %w, %b {epsilon = 1.0e-5} : (!x, !v, !v) -> !x
  return %0 : !x
}

// An f32 mean is good to about 1e-3 here. The mean square less the squared mean
// would lose the variance altogether.
func.func @layer_norm_far_from_zero(%x: !x {case.range = [7996.0, 8004.0]}, %w: !v, %b: !v) -> !x
    attributes {case.tolerance = 1.0e-3} {
  %0 = train.layer_norm %x, %w, %b {epsilon = 1.0e-5} : (!x, !v, !v) -> !x
  return %0 : !x
}

func.func @layer_norm_of_zeros(%x: !x {case.values = [0.0]}, %w: !v, %b: !v) -> !x attributes {case.not_smooth} {
  %0 = train.layer_norm %x, %w, %b {epsilon = 1.0e-12} : (!x, !v, !v) -> !x
  return %0 : !x
}

func.func @residual_dropout_norm(%x: !x, %residual: !x, %w: !v, %b: !v, %keys: !i) -> (!x, !x) {
  %0 = train.dropout %x, %keys {rate = 0.1} : (!x, !i) -> !x
  %1 = train.add %0, %residual : !x
  %2 = train.layer_norm %1, %w, %b {epsilon = 1.0e-5} : (!x, !v, !v) -> !x
  return %1, %2 : !x, !x
}

// The two share a kernel's code, but not a mask.
func.func @dropout_streams(%x: !x, %keys: !i) -> (!x, !x) {
  %0 = train.dropout %x, %keys {rate = 0.5} : (!x, !i) -> !x
  %1 = train.dropout %x, %keys {rate = 0.5} : (!x, !i) -> !x
  return %0, %1 : !x, !x
}

// The mask follows the logical index, and not the order in memory.
func.func @dropout_of_a_transpose(%x: !train.tensor<f32[130, T]>, %keys: !i) -> !x {
  %0 = train.transpose %x {dims = [1, 0]} : (f32[130, T]) -> !x
  %1 = train.dropout %0, %keys {rate = 0.3} : (!x, !i) -> !x
  return %1 : !x
}

func.func @softmax(%x: !x {case.range = [190.0, 200.0]}) -> !x {
  %0 = train.softmax %x : !x
  return %0 : !x
}

func.func @cross_entropy(%logits: !x {case.range = [-200.0, -190.0]},
                         %labels: !i {case.values = [-100, 0, 1, 64, 127, 128, 129]}) -> !loss {
  %0 = train.cross_entropy %logits, %labels : (!x, !i) -> !loss
  return %0 : !loss
}

func.func @smoothed_cross_entropy(%logits: !x, %labels: !i {case.values = [-100, 0, 64, 129]})
    -> (!loss, !loss) {
  %0 = train.cross_entropy %logits, %labels {smoothing = 0.1} : (!x, !i) -> !loss
  %1 = train.cross_entropy %logits, %labels {smoothing = 0.3, spares_label} : (!x, !i) -> !loss
  return %0, %1 : !loss, !loss
}

func.func @no_label_is_scored(%logits: !x, %labels: !i {case.values = [-100]}) -> !loss {
  %0 = train.cross_entropy %logits, %labels : (!x, !i) -> !loss
  return %0 : !loss
}

// -----

!x = !train.tensor<f32[T, 2]>

// A quarter of the rows are minus infinity throughout.
func.func @softmax_of_masked_rows(%x: !x {case.values = [0.5, 0xFFF0000000000000 : f64]}) -> !x {
  %0 = train.softmax %x : !x
  return %0 : !x
}

// -----

!x = !train.tensor<f32[B, S]>
!v = !train.tensor<f32[S]>

func.func @layer_norm_of_dynamic_width(%x: !x, %w: !v, %b: !v) -> !x {
  %0 = train.layer_norm %x, %w, %b {epsilon = 0.01} : (!x, !v, !v) -> !x
  return %0 : !x
}

// -----

!x = !train.tensor<f32[T, 17]>
!table = !train.tensor<f32[300, 17]>
!logits = !train.tensor<f32[T, 300]>
!i = !train.tensor<i32[T]>
!losses = !train.tensor<f32[T]>
!loss = !train.tensor<f32[]>

func.func @chunked_head(%x: !x, %w: !table {case.range = [-0.5, 0.5]}, %bias: !train.tensor<f32[300]>,
                        %labels: !i {case.values = [-100, 0, 17, 299]}) -> !losses
    attributes {case.chunk_bytes = 40000} {
  %0 = train.linear %x, %w, %bias {transposed} : (!x, !table, f32[300]) -> !logits
  %1 = train.cross_entropy %0, %labels : (!logits, !i) -> !losses
  return %1 : !losses
}

// The table's gradient is the sum of a loop's and a scatter's.
func.func @chunked_tied_head(%table: !table {case.range = [-0.5, 0.5]}, %ids: !i {case.range = [0, 299]},
                             %labels: !i {case.range = [0, 299]}) -> !loss
    attributes {case.chunk_bytes = 40000} {
  %0 = train.gather %table, %ids : (!table, !i) -> !x
  %1 = train.linear %0, %table {transposed} : (!x, !table) -> !logits
  %2 = train.cross_entropy %1, %labels : (!logits, !i) -> !losses
  %3 = train.reduce %2 {kind = "sum", dims = [0]} : (!losses) -> !loss
  return %3 : !loss
}

// -----

!x = !train.tensor<f32[B, S, 17]>
!w = !train.tensor<f32[17, 300]>
!labels = !train.tensor<i32[B, S]>
!losses = !train.tensor<f32[B, S]>

func.func @padded_head(%x: !x, %w: !w {case.range = [-0.5, 0.5]}, %labels: !labels {case.values = [-100, 0, 299]})
    -> !losses {
  %0 = train.linear %x, %w : (!x, !w) -> f32[B, S, 300]
  %1 = train.cross_entropy %0, %labels : (f32[B, S, 300], !labels) -> !losses
  return %1 : !losses
}

// -----

!x = !train.tensor<f32[T, 20]>
!v = !train.tensor<f32[20]>
!up = !train.tensor<f32[20, 70]>
!down = !train.tensor<f32[70, 20]>

func.func @feed_forward(%x: !x, %w: !v, %b: !v, %up: !up {case.range = [-0.3, 0.3]},
                        %down: !down {case.range = [-0.3, 0.3]}, %keys: !train.tensor<i32[T]>) -> !x {
  %0 = train.layer_norm %x, %w, %b {epsilon = 1.0e-5} : (!x, !v, !v) -> !x
  %1 = train.linear %0, %up : (!x, !up) -> f32[T, 70]
  %2 = train.gelu %1 : f32[T, 70]
  %3 = train.linear %2, %down, %b : (f32[T, 70], !down, !v) -> !x
  %4 = train.dropout %3, %keys {rate = 0.1} : (!x, i32[T]) -> !x
  %5 = train.add %x, %4 : !x
  return %5 : !x
}

// -----

!logits = !train.tensor<f32[T, 19]>
!labels = !train.tensor<i32[T]>
!hits = !train.tensor<f32[T]>

// With three values, most rows have ties.
func.func @is_top(%logits: !logits {case.values = [-1, 0, 2]}, %labels: !labels {case.values = [-100, 0, 1, 2, 18]})
    -> !hits attributes {case.forward_only} {
  %0 = train.is_top %logits, %labels : (!logits, !labels) -> !hits
  return %0 : !hits
}

// -----

!x = !train.tensor<f32[T, 70]>

func.func @rms_norm(%x: !x, %w: !train.tensor<f32[70]>) -> !x {
  %y = train.rms_norm %x, %w {epsilon = 1.0e-6} : (!x, f32[70]) -> !x
  return %y : !x
}

func.func @rotary(%x: !x, %cos: !train.tensor<f32[T, 7]>, %sin: !train.tensor<f32[T, 7]>) -> !x {
  %y = train.rotary %x, %cos, %sin : (!x, f32[T, 7], f32[T, 7]) -> !x
  return %y : !x
}

// In mixed precision the heads are 16-bit, and each half is a whole vector.
func.func @rotary_between_products(%x: !train.tensor<f32[T, 8]>, %w: !train.tensor<f32[8, 128]>,
                                   %cos: !train.tensor<f32[T, 32]>, %sin: !train.tensor<f32[T, 32]>)
    -> !train.tensor<f32[T, 8]> {
  %heads = train.linear %x, %w : (f32[T, 8], f32[8, 128]) -> f32[T, 128]
  %turned = train.rotary %heads, %cos, %sin : (f32[T, 128], f32[T, 32], f32[T, 32]) -> f32[T, 128]
  %y = train.linear %turned, %w {transposed} : (f32[T, 128], f32[8, 128]) -> f32[T, 8]
  return %y : !train.tensor<f32[T, 8]>
}
