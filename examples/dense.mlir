// One layer of attention over bytes, spelt out on a batch that is padded to
// [B, S]. docs/writing-models.md explains the conventions.

!ids = !train.tensor<i32[B, S]>
!hidden = !train.tensor<f32[B, S, 32]>
!heads = !train.tensor<f32[B, S, 4, 8]>
!scores = !train.tensor<f32[B, 4, S, S]>
!projection = !train.tensor<f32[32, 4, 8]>
!scalar = !train.tensor<f32[]>

func.func @model(
    %ids: !ids {train.input = "input_ids"},
    %labels: !ids {train.input = "labels"},
    %keys: !ids {train.input = "row_keys"},
    %count: !scalar {train.input = "label_count"},
    %tokens: !train.tensor<f32[256, 32]>
        {train.parameter = "tokens", train.init = {normal = 0.5}},
    %wq: !projection {train.parameter = "query", train.init = {uniform = 0.2}},
    %wk: !projection {train.parameter = "key", train.init = {uniform = 0.2}},
    %wv: !projection {train.parameter = "value", train.init = {uniform = 0.2}},
    %head: !train.tensor<f32[32, 256]>
        {train.parameter = "head", train.init = {normal = 0.02}})
    -> (!scalar {train.output = "loss"}) {
  %x = train.gather %tokens, %ids : (f32[256, 32], !ids) -> !hidden
  %q = train.einsum %x, %wq {spec = "bsw,whd->bshd"} : (!hidden, !projection) -> !heads
  %k = train.einsum %x, %wk {spec = "bsw,whd->bshd"} : (!hidden, !projection) -> !heads
  %v = train.einsum %x, %wv {spec = "bsw,whd->bshd"} : (!hidden, !projection) -> !heads

  %products = train.einsum %q, %k {spec = "bqhd,bkhd->bhqk"} : (!heads, !heads) -> !scores
  %scale = train.constant {value = 0.35355339} : !scores
  %scores = train.mul %products, %scale : !scores

  // Padding is on the right, so the causal mask hides it too.
  %query_at = train.iota {dim = 2} : i32[B, 4, S, S]
  %key_at = train.iota {dim = 3} : i32[B, 4, S, S]
  %visible = train.compare %key_at, %query_at {relation = "<="}
      : (i32[B, 4, S, S], i32[B, 4, S, S]) -> i1[B, 4, S, S]
  %never = train.constant {value = -1.0e30} : !scores
  %masked = train.select %visible, %scores, %never
      : (i1[B, 4, S, S], !scores, !scores) -> !scores
  %weights = train.softmax %masked : !scores

  // Row keys cover a tensor's leading dimensions, so [B, S] must come first.
  %by_query = train.transpose %weights {dims = [0, 2, 1, 3]}
      : (!scores) -> f32[B, S, 4, S]
  %dropped = train.dropout %by_query, %keys {rate = 0.1}
      : (f32[B, S, 4, S], !ids) -> f32[B, S, 4, S]
  %mixed = train.einsum %dropped, %v {spec = "bqhk,bkhd->bqhd"}
      : (f32[B, S, 4, S], !heads) -> !heads
  %merged = train.reshape %mixed : (!heads) -> !hidden
  %y = train.add %x, %merged : !hidden

  // Each position predicts the next label. Padding has the label -100.
  %before = train.slice %y {dim = 1, start = 0} : (!hidden) -> f32[B, S - 1, 32]
  %next = train.slice %labels {dim = 1, start = 1} : (!ids) -> i32[B, S - 1]
  %logits = train.linear %before, %head
      : (f32[B, S - 1, 32], f32[32, 256]) -> f32[B, S - 1, 256]
  %losses = train.cross_entropy %logits, %next
      : (f32[B, S - 1, 256], i32[B, S - 1]) -> f32[B, S - 1]
  %total = train.reduce %losses {kind = "sum", dims = [0, 1]}
      : (f32[B, S - 1]) -> !scalar
  %loss = train.div %total, %count : !scalar
  return %loss : !scalar
}
