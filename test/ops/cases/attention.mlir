!q = !train.tensor<f32[T, 64]>
!k = !train.tensor<f32[T, 64]>
!s = !train.segments<B, T, S>
!lse = !train.tensor<f32[2, T]>

func.func @causal(%q: !q, %k: !k, %v: !k,
                  %s: !s {case.lengths = [[1], [64, 64], [7, 1, 17, 65]]})
    -> (!q, !lse {case.constant}) {
  %y, %lse = train.attention %q, %k, %v, %s, %s {heads = 2, causal}
      : (!q, !k, !k, !s, !s) -> (!q, !lse)
  return %y, %lse : !q, !lse
}

// -----

!q = !train.tensor<f32[T, 32]>
!k = !train.tensor<f32[T, 32]>
!s = !train.segments<B, T, S>
!lse = !train.tensor<f32[1, T]>

func.func @long(%q: !q, %k: !k, %v: !k, %keys: !train.tensor<i32[T]>,
                %s: !s {case.lengths = [[300], [1, 130]]})
    -> (!q, !lse {case.constant}) {
  %y, %lse = train.attention %q, %k, %v, %s, %s, %keys {heads = 1, causal, rate = 0.1}
      : (!q, !k, !k, !s, !s, i32[T]) -> (!q, !lse)
  return %y, %lse : !q, !lse
}

// -----

!q = !train.tensor<f32[T, 15]>
!k = !train.tensor<f32[T, 15]>
!s = !train.segments<B, T, S>
!lse = !train.tensor<f32[3, T]>

func.func @bidirectional(%q: !q, %k: !k, %v: !k,
                         %s: !s {case.lengths = [[1], [1, 1, 1], [7, 1, 130]]})
    -> (!q, !lse {case.constant}) {
  %y, %lse = train.attention %q, %k, %v, %s, %s {heads = 3}
      : (!q, !k, !k, !s, !s) -> (!q, !lse)
  return %y, %lse : !q, !lse
}

// -----

!q = !train.tensor<f32[T, 160]>
!k = !train.tensor<f32[T, 160]>
!s = !train.segments<B, T, S>
!lse = !train.tensor<f32[2, T]>

func.func @wide_heads(%q: !q, %k: !k, %v: !k, %keys: !train.tensor<i32[T]>,
                      %s: !s {case.lengths = [[1, 2], [33, 70]]})
    -> (!q, !lse {case.constant}) {
  %y, %lse = train.attention %q, %k, %v, %s, %s, %keys {heads = 2, scale = 0.05, rate = 0.5}
      : (!q, !k, !k, !s, !s, i32[T]) -> (!q, !lse)
  return %y, %lse : !q, !lse
}

// -----

!q = !train.tensor<f32[T, 20]>
!k = !train.tensor<f32[T, 10]>
!s = !train.segments<B, T, S>
!lse = !train.tensor<f32[4, T]>

func.func @grouped_heads(%q: !q, %k: !k, %v: !k, %keys: !train.tensor<i32[T]>,
                         %s: !s {case.lengths = [[1], [17, 1, 66]]})
    -> (!q, !lse {case.constant}) {
  %y, %lse = train.attention %q, %k, %v, %s, %s, %keys {heads = 4, causal, rate = 0.1}
      : (!q, !k, !k, !s, !s, i32[T]) -> (!q, !lse)
  return %y, %lse : !q, !lse
}

// -----

!q = !train.tensor<f32[T, 64]>
!k = !train.tensor<f32[K, 32]>
!s = !train.segments<B, T, S>
!ks = !train.segments<B, K, L>
!lse = !train.tensor<f32[2, T]>

// Some examples have no keys, and one has no queries.
func.func @cross(%q: !q, %k: !k, %v: !k, %keys: !train.tensor<i32[T]>,
                 %s: !s {case.lengths = [[1], [7, 3, 0, 66], [2, 2]]},
                 %ks: !ks {case.lengths = [[1], [130, 0, 1, 9], [0, 0]]})
    -> (!q, !lse {case.constant}) {
  %y, %lse = train.attention %q, %k, %v, %s, %ks, %keys {heads = 2, rate = 0.1}
      : (!q, !k, !k, !s, !ks, i32[T]) -> (!q, !lse)
  return %y, %lse : !q, !lse
}

// -----

!q = !train.tensor<f32[T, 10]>
!k = !train.tensor<f32[K, 10]>
!s = !train.segments<B, T, S>
!ks = !train.segments<B, K, L>
!lse = !train.tensor<f32[2, T]>

func.func @causal_cross(%q: !q, %k: !k, %v: !k,
                        %s: !s {case.lengths = [[1], [70, 3, 9]]},
                        %ks: !ks {case.lengths = [[5], [17, 70, 0]]})
    -> (!q, !lse {case.constant}) {
  %y, %lse = train.attention %q, %k, %v, %s, %ks {heads = 2, causal}
      : (!q, !k, !k, !s, !ks) -> (!q, !lse)
  return %y, %lse : !q, !lse
}

// -----

!x = !train.tensor<f32[T, 8]>
!s = !train.segments<B, T, S>

// Scores in the hundreds overflow exp unless the maximum is subtracted. The
// inputs are exact in bf16, so mixed precision has the same scores.
func.func @large_scores(%q: !x {case.values = [-8.0, 8.0]}, %k: !x {case.values = [-8.0, -7.75, 8.0]}, %v: !x,
                        %s: !s {case.lengths = [[1], [130, 7]]}) -> !x attributes {case.tolerance = 1.0e-4} {
  %y, %lse = train.attention %q, %k, %v, %s, %s {heads = 1, scale = 0.5}
      : (!x, !x, !x, !s, !s) -> (!x, f32[1, T])
  return %y : !x
}

func.func @one_tensor_for_all(%x: !x, %s: !s {case.lengths = [[1], [17, 7]]}) -> !x {
  %y, %lse = train.attention %x, %x, %x, %s, %s {heads = 2} : (!x, !x, !x, !s, !s) -> (!x, f32[2, T])
  return %y : !x
}

func.func @packed_operands(%qkv: !train.tensor<f32[T, 24]>, %s: !s {case.lengths = [[1], [17, 1, 70]]}) -> !x {
  %q, %k, %v = train.split %qkv {dim = 1} : (f32[T, 24]) -> (!x, !x, !x)
  %y, %lse = train.attention %q, %k, %v, %s, %s {heads = 2, causal} : (!x, !x, !x, !s, !s) -> (!x, f32[2, T])
  return %y : !x
}

// -----

!x = !train.tensor<f32[B, S, 2, 5]>
!scores = !train.tensor<f32[B, 2, S, S]>
!places = !train.tensor<i32[B, 2, S, S]>

func.func @dense(%q: !x {case.range = [-1.0, 1.0]}, %k: !x, %v: !x, %keys: !train.tensor<i32[B, S]>) -> !x {
  %scores = train.einsum %q, %k {spec = "bqhd,bkhd->bhqk"} : (!x, !x) -> !scores
  %row = train.iota {dim = 2} : !places
  %column = train.iota {dim = 3} : !places
  %seen = train.compare %column, %row {relation = "<="} : (!places, !places) -> i1[B, 2, S, S]
  %never = train.constant {value = 0xFFF0000000000000 : f64} : !scores
  %masked = train.select %seen, %scores, %never : (i1[B, 2, S, S], !scores, !scores) -> !scores
  %weights = train.softmax %masked : !scores
  %by_query = train.transpose %weights {dims = [0, 2, 1, 3]} : (!scores) -> f32[B, S, 2, S]
  %kept = train.dropout %by_query, %keys {rate = 0.25} : (f32[B, S, 2, S], i32[B, S]) -> f32[B, S, 2, S]
  %y = train.einsum %kept, %v {spec = "bqhk,bkhd->bqhd"} : (f32[B, S, 2, S], !x) -> !x
  return %y : !x
}

// -----

!cache = !train.tensor<f32[40, 32]>
!q = !train.tensor<f32[U, 32]>
!k = !train.tensor<f32[T, 32]>
!queries = !train.segments<B, U, L>
!keys = !train.segments<B, T, S>

// As in generation, the kernel itself picks its keys and values from a table.
func.func @gathered_keys(%q: !q, %cache: !cache, %rows: !train.tensor<i32[T]> {case.range = [0, 39]},
                         %queries: !queries {case.lengths = [[1], [1, 0, 4]]},
                         %keys: !keys {case.lengths = [[1], [70, 3, 9]]}) -> !q
    attributes {case.forward_only} {
  %k = train.gather %cache, %rows : (!cache, i32[T]) -> !k
  %y, %lse = train.attention %q, %k, %k, %queries, %keys {heads = 2}
      : (!q, !k, !k, !queries, !keys) -> (!q, f32[2, U])
  return %y : !q
}

// -----

!q = !train.tensor<f32[T, 20]>
!k = !train.tensor<f32[K, 10]>
!s = !train.segments<B, T, S>
!ks = !train.segments<B, K, L>

// Distances count from the examples' ends, and pass the bias's reach both ways.
func.func @biased(%q: !q, %k: !k, %v: !k, %bias: !train.tensor<f32[44]>, %keys: !train.tensor<i32[T]>,
                  %s: !s {case.lengths = [[1], [140, 3, 0, 9, 17]]},
                  %ks: !ks {case.lengths = [[5], [140, 20, 2, 0, 15]]}) -> !q {
  %y, %lse = train.attention %q, %k, %v, %s, %ks, %bias, %keys {heads = 4, causal, rate = 0.1}
      : (!q, !k, !k, !s, !ks, f32[44], i32[T]) -> (!q, f32[4, T])
  return %y : !q
}

// -----

!q = !train.tensor<f32[B*S, 16]>
!k = !train.tensor<f32[B*S, 8]>
!ids = !train.tensor<i32[B*S]>
!s = !train.segments<B, B*S, S>

// A dense batch with holes in its mask, so that some queries see no key.
func.func @masked(%q: !q, %k: !k, %v: !k, %shown: !ids {case.values = [0, 1, 1]}, %keys: !ids,
                  %sizes: !train.segments<B, T, S> {case.lengths = [[1], [70, 70, 70]]}) -> !q {
  %s = train.even_segments : !s
  %zero = train.constant {value = 0} : !ids
  %mask = train.compare %shown, %zero {relation = "!="} : (!ids, !ids) -> i1[B*S]
  %y, %lse = train.attention %q, %k, %v, %s, %s, %mask, %keys {heads = 2, causal, rate = 0.1}
      : (!q, !k, !k, !s, !s, i1[B*S], !ids) -> (!q, f32[2, B*S])
  return %y : !q
}

// -----

!q = !train.tensor<bf16[T, 32]>
!k = !train.tensor<f32[T, 32]>
!s = !train.segments<B, T, S>
!lse = !train.tensor<f32[1, T]>

// Only the query is narrow, so no product may take pairs.
func.func @mixed_types(%q: !q, %k: !k, %v: !k, %s: !s {case.lengths = [[5, 9]]})
    -> (!k, !lse {case.constant}) attributes {case.forward_only} {
  %y, %lse = train.attention %q, %k, %v, %s, %s {heads = 1}
      : (!q, !k, !k, !s, !s) -> (!k, !lse)
  return %y, %lse : !k, !lse
}
