!x = !train.tensor<f32[T, 17]>
!h = !train.tensor<f16[T, 17]>

// Ties, the largest number and just past it, denormals, infinity and NaN.
func.func @round(
    %x: !x {case.values = [2049.0, 2051.0, -2049.0, 65519.0, 65520.0, -1.0e9, 6.1e-5, 8.94e-8,
                           2.98023223876953125e-8, -3.0e-8, 0.1, 0xFFF0000000000000 : f64,
                           0x7FFFFFFFE0000000 : f64]})
    -> !h attributes {case.tolerance = 0.0, case.forward_only} {
  %0 = train.cast %x : (!x) -> !h
  return %0 : !h
}

func.func @widen(
    %x: !h {case.values = [65504.0, -1.5, 0.0, 6.0e-8, -6.0e-5, 6.2e-5, 0xFFF0000000000000 : f64,
                           0x7FFFFFFFE0000000 : f64]})
    -> !x attributes {case.tolerance = 0.0, case.forward_only} {
  %0 = train.cast %x : (!h) -> !x
  return %0 : !x
}

func.func @rounds_each_op(%a: !h, %b: !h) -> !x attributes {case.tolerance = 0.0, case.forward_only} {
  %0 = train.mul %a, %b : !h
  %1 = train.add %0, %a : !h
  %2 = train.cast %1 : (!h) -> !x
  return %2 : !x
}

// -----

!x = !train.tensor<f16[T, 40]>
!w = !train.tensor<f16[40, 24]>
!bias = !train.tensor<f32[24]>
!y = !train.tensor<f16[T, 24]>

func.func @linear(%x: !x, %w: !w, %bias: !bias) -> !y attributes {case.tolerance = 3.0e-3} {
  %0 = train.linear %x, %w, %bias : (!x, !w, !bias) -> !y
  return %0 : !y
}

// -----

!q = !train.tensor<f16[T, 64]>
!s = !train.segments<B, T, S>

func.func @attention(%q: !q, %k: !q, %v: !q, %keys: !train.tensor<i32[T]>,
                     %s: !s {case.lengths = [[1], [7, 1, 70]]}) -> !q
    attributes {case.tolerance = 3.0e-3} {
  %y, %lse = train.attention %q, %k, %v, %s, %s, %keys {heads = 2, causal, rate = 0.1}
      : (!q, !q, !q, !s, !s, i32[T]) -> (!q, f32[2, T])
  return %y : !q
}
