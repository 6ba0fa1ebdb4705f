// A two-layer language model over bytes. A batch is its T tokens end to end, so
// no padding is computed. docs/writing-models.md explains the conventions.

!ids = !train.tensor<i32[T]>
!segments = !train.segments<B, T, S>
!hidden = !train.tensor<f32[T, 64]>
!vector = !train.tensor<f32[64]>
!square = !train.tensor<f32[64, 64]>
!wide = !train.tensor<f32[64, 192]>
!scalar = !train.tensor<f32[]>

// Attention and a gated unit side by side, which share one norm.
func.func private @layer(%x: !hidden, %segments: !segments, %keys: !ids,
    %gain: !vector, %shift: !vector, %qkv: !wide, %gate: !square, %out: !square)
    -> !hidden {
  %h = train.layer_norm %x, %gain, %shift {epsilon = 1.0e-5}
      : (!hidden, !vector, !vector) -> !hidden
  %packed = train.linear %h, %qkv : (!hidden, !wide) -> f32[T, 192]
  %q, %k, %v = train.split %packed {dim = 1}
      : (f32[T, 192]) -> (!hidden, !hidden, !hidden)
  %mixed, %log_sum = train.attention %q, %k, %v, %segments, %segments
      {heads = 4, causal}
      : (!hidden, !hidden, !hidden, !segments, !segments) -> (!hidden, f32[4, T])

  %opening = train.linear %h, %gate : (!hidden, !square) -> !hidden
  %open = train.silu %opening : !hidden
  %gated = train.mul %open, %h : !hidden

  %both = train.add %mixed, %gated : !hidden
  %change = train.linear %both, %out : (!hidden, !square) -> !hidden
  // Each call gets a random stream of its own.
  %dropped = train.dropout %change, %keys {rate = 0.1} : (!hidden, !ids) -> !hidden
  %sum = train.add %x, %dropped : !hidden
  %y = train.layer_boundary %sum : !hidden
  return %y : !hidden
}

func.func @model(
    %ids: !ids {train.input = "input_ids"},
    %labels: !ids {train.input = "labels"},
    %keys: !ids {train.input = "row_keys"},
    %segments: !segments {train.input = "segments"},
    %count: !scalar {train.input = "label_count"},
    %tokens: !train.tensor<f32[256, 64]>
        {train.parameter = "tokens", train.init = {normal = 0.05}},
    %places: !train.tensor<f32[128, 64]>
        {train.parameter = "places", train.init = {normal = 0.02}},
    %gain0: !vector {train.parameter = "0.gain", train.init = {constant = 1.0}},
    %shift0: !vector {train.parameter = "0.shift", train.init = {constant = 0.0}},
    %qkv0: !wide {train.parameter = "0.qkv", train.init = {uniform = 0.1}},
    %gate0: !square {train.parameter = "0.gate", train.init = {uniform = 0.1}},
    %out0: !square {train.parameter = "0.out", train.init = {normal = 0.02}},
    %gain1: !vector {train.parameter = "1.gain", train.init = {constant = 1.0}},
    %shift1: !vector {train.parameter = "1.shift", train.init = {constant = 0.0}},
    %qkv1: !wide {train.parameter = "1.qkv", train.init = {uniform = 0.1}},
    %gate1: !square {train.parameter = "1.gate", train.init = {uniform = 0.1}},
    %out1: !square {train.parameter = "1.out", train.init = {normal = 0.02}})
    -> (!scalar {train.output = "loss"},
        !train.tensor<f32[B, 256]> {train.output = "next_logits"}) {
  %positions = train.positions %segments : (!segments) -> !ids
  %what = train.gather %tokens, %ids : (f32[256, 64], !ids) -> !hidden
  %where = train.gather %places, %positions : (f32[128, 64], !ids) -> !hidden
  %x0 = train.add %what, %where : !hidden

  %x1 = call @layer(%x0, %segments, %keys, %gain0, %shift0, %qkv0, %gate0, %out0)
      : (!hidden, !segments, !ids, !vector, !vector, !wide, !square, !square) -> !hidden
  %x2 = call @layer(%x1, %segments, %keys, %gain1, %shift1, %qkv1, %gate1, %out1)
      : (!hidden, !segments, !ids, !vector, !vector, !wide, !square, !square) -> !hidden

  // Using %tokens again ties the output projection to the embedding.
  %logits = train.linear %x2, %tokens {transposed}
      : (!hidden, f32[256, 64]) -> f32[T, 256]
  %next = train.shift_labels %labels, %segments : (!ids, !segments) -> !ids
  %losses = train.cross_entropy %logits, %next : (f32[T, 256], !ids) -> f32[T]
  %total = train.reduce %losses {kind = "sum", dims = [0]} : (f32[T]) -> !scalar
  %loss = train.div %total, %count : !scalar

  // Only `generate` computes this.
  %last = train.last_rows %x2, %segments : (!hidden, !segments) -> f32[B, 64]
  %next_logits = train.linear %last, %tokens {transposed}
      : (f32[B, 64], f32[256, 64]) -> f32[B, 256]
  return %loss, %next_logits : !scalar, !train.tensor<f32[B, 256]>
}
