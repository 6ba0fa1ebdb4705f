!x = !train.tensor<f32[T, 17]>
!i = !train.tensor<i32[T, 17]>
!p = !train.tensor<i1[T, 17]>
!h = !train.tensor<bf16[T, 17]>

func.func @arithmetic(%a: !x, %b: !x, %c: !x {case.range = [0.5, 2.0]}) -> (!x, !x, !x, !x, !x) {
  %0 = train.neg %a : !x
  %1 = train.add %a, %b : !x
  %2 = train.sub %a, %b : !x
  %3 = train.mul %a, %b : !x
  %4 = train.div %a, %c : !x
  return %0, %1, %2, %3, %4 : !x, !x, !x, !x, !x
}

// Both operands' gradients must reach the one value.
func.func @square(%x: !x) -> !x {
  %0 = train.mul %x, %x : !x
  %1 = train.add %0, %0 : !x
  return %1 : !x
}

func.func @exp(%x: !x {case.range = [-80.0, 80.0]}) -> !x attributes {case.per_element} {
  %0 = train.exp %x : !x
  return %0 : !x
}

func.func @log(%x: !x {case.range = [0.01, 4.0]}) -> !x attributes {case.per_element} {
  %0 = train.log %x : !x
  return %0 : !x
}

func.func @sqrt(%x: !x {case.range = [0.01, 100.0]}) -> !x attributes {case.per_element} {
  %0 = train.sqrt %x : !x
  return %0 : !x
}

func.func @saturating(%a: !x {case.range = [-6.0, 6.0]}, %b: !x {case.range = [-5.0, 5.0]},
                      %c: !x {case.range = [-12.0, 12.0]}) -> (!x, !x, !x) {
  %0 = train.tanh %a : !x
  %1 = train.erf %b : !x
  %2 = train.sigmoid %c : !x
  return %0, %1, %2 : !x, !x, !x
}

func.func @near_zero(%x: !x {case.range = [-1.0e-3, 1.0e-3]}) -> (!x, !x)
    attributes {case.per_element, case.forward_only} {
  %0 = train.tanh %x : !x
  %1 = train.erf %x : !x
  return %0, %1 : !x, !x
}

// The hexadecimal numbers are the infinities and NaN.
func.func @extremes(
    %x: !x {case.values = [0.0, 1.0, -1.0, 1.0e30, -1.0e30, 0x7FF0000000000000 : f64,
                           0xFFF0000000000000 : f64, 0x7FF8000000000000 : f64]})
    -> (!x, !x, !x, !x, !x, !x) attributes {case.per_element, case.forward_only} {
  %0 = train.exp %x : !x
  %1 = train.log %x : !x
  %2 = train.sqrt %x : !x
  %3 = train.tanh %x : !x
  %4 = train.erf %x : !x
  %5 = train.sigmoid %x : !x
  return %0, %1, %2, %3, %4, %5 : !x, !x, !x, !x, !x, !x
}

func.func @stop_gradient(%x: !x) -> (!x, !x {case.constant}) {
  %0 = train.tanh %x : !x
  %1 = train.stop_gradient %0 : !x
  return %0, %1 : !x, !x
}

func.func @choices(%a: !x, %b: !x, %p: !p, %q: !p) -> (!x, !x, !x, !p) {
  %0 = train.max %a, %b : !x
  %1 = train.min %a, %b : !x
  %both = train.and %p, %q : !p
  %2 = train.select %both, %a, %b : (!p, !x, !x) -> !x
  return %0, %1, %2, %both : !x, !x, !x, !p
}

func.func @compare_floats(%a: !x {case.values = [-1.0, 0.0, 1.0, 0x7FF8000000000000 : f64]},
                          %b: !x {case.values = [-1.0, -0.0, 1.0, 0x7FF8000000000000 : f64]})
    -> (!p, !p, !p, !p, !p, !p, !x, !x) attributes {case.forward_only} {
  %0 = train.compare %a, %b {relation = "=="} : (!x, !x) -> !p
  %1 = train.compare %a, %b {relation = "!="} : (!x, !x) -> !p
  %2 = train.compare %a, %b {relation = "<"} : (!x, !x) -> !p
  %3 = train.compare %a, %b {relation = "<="} : (!x, !x) -> !p
  %4 = train.compare %a, %b {relation = ">"} : (!x, !x) -> !p
  %5 = train.compare %a, %b {relation = ">="} : (!x, !x) -> !p
  %6 = train.max %a, %b : !x
  %7 = train.min %a, %b : !x
  return %0, %1, %2, %3, %4, %5, %6, %7 : !p, !p, !p, !p, !p, !p, !x, !x
}

func.func @compare_integers(%a: !i {case.range = [-2, 2]}, %b: !i {case.range = [-2, 2]})
    -> (!p, !p, !p, !p, !p, !p) {
  %0 = train.compare %a, %b {relation = "=="} : (!i, !i) -> !p
  %1 = train.compare %a, %b {relation = "!="} : (!i, !i) -> !p
  %2 = train.compare %a, %b {relation = "<"} : (!i, !i) -> !p
  %3 = train.compare %a, %b {relation = "<="} : (!i, !i) -> !p
  %4 = train.compare %a, %b {relation = ">"} : (!i, !i) -> !p
  %5 = train.compare %a, %b {relation = ">="} : (!i, !i) -> !p
  return %0, %1, %2, %3, %4, %5 : !p, !p, !p, !p, !p, !p
}

func.func @integers_wrap(%a: !i, %b: !i, %p: !p) -> (!i, !i, !i, !i, !i, !i, !i) {
  %0 = train.add %a, %b : !i
  %1 = train.sub %a, %b : !i
  %2 = train.mul %a, %b : !i
  %3 = train.max %a, %b : !i
  %4 = train.min %a, %b : !i
  %5 = train.hash %a, %b : !i
  %6 = train.select %p, %a, %b : (!p, !i, !i) -> !i
  return %0, %1, %2, %3, %4, %5, %6 : !i, !i, !i, !i, !i, !i, !i
}

func.func @casts(%x: !x {case.range = [-100.0, 100.0]}, %h: !h,
                 %i: !i {case.range = [-1000, 1000]}, %p: !p)
    -> (!h, !x, !i, !x, !h, !x, !i) attributes {case.tolerance = 0.0} {
  %0 = train.cast %x : (!x) -> !h
  %1 = train.cast %h : (!h) -> !x
  %2 = train.cast %x : (!x) -> !i
  %3 = train.cast %i : (!i) -> !x
  %4 = train.cast %i : (!i) -> !h
  %5 = train.cast %p : (!p) -> !x
  %6 = train.cast %p : (!p) -> !i
  return %0, %1, %2, %3, %4, %5, %6 : !h, !x, !i, !x, !h, !x, !i
}

// Ties, overflow, infinity and NaN.
func.func @round_to_bf16(
    %x: !x {case.values = [257.0, 259.0, -257.0, 3.4e38, 0xFFF0000000000000 : f64,
                           0x7FFFFFFFE0000000 : f64]})
    -> !h attributes {case.tolerance = 0.0, case.forward_only} {
  %0 = train.cast %x : (!x) -> !h
  return %0 : !h
}

// Fusion must keep the rounding after each op.
func.func @bf16_rounds_each_op(%a: !h, %b: !h) -> !x
    attributes {case.tolerance = 0.0, case.forward_only} {
  %0 = train.mul %a, %b : !h
  %1 = train.add %0, %a : !h
  %2 = train.cast %1 : (!h) -> !x
  return %2 : !x
}

func.func @bf16_gradient(%a: !h, %b: !h) -> !h {
  %0 = train.mul %a, %b : !h
  %1 = train.tanh %0 : !h
  return %1 : !h
}

func.func @sinusoids(%near: !x {case.range = [-9.0, 9.0]}, %far: !x {case.range = [-5000.0, 5000.0]})
    -> (!x, !x, !x, !x) {
  %0 = train.sin %near : !x
  %1 = train.cos %near : !x
  %2 = train.sin %far : !x
  %3 = train.cos %far : !x
  return %0, %1, %2, %3 : !x, !x, !x, !x
}

func.func @activations(%a: !x, %b: !x {case.range = [-9.0, 9.0]}, %c: !x {case.range = [-9.0, 9.0]},
                       %d: !x {case.range = [-9.0, 9.0]}) -> (!x, !x, !x, !x) {
  %0 = train.relu %a : !x
  %1 = train.silu %b : !x
  %2 = train.gelu %c : !x
  %3 = train.gelu %d {tanh} : !x
  %4 = train.layer_boundary %3 : !x
  return %0, %1, %2, %4 : !x, !x, !x, !x
}

// -----

!scalar = !train.tensor<f32[]>
!column = !train.tensor<f32[T, 1]>
!long = !train.tensor<f32[T]>

func.func @small_shapes(%a: !scalar, %b: !column) -> (!scalar, !column) {
  %0 = train.mul %a, %a : !scalar
  %1 = train.mul %b, %b : !column
  return %0, %1 : !scalar, !column
}

func.func @long_vector(%x: !long) -> !long attributes {case.bounds = {T = 70001}} {
  %0 = train.mul %x, %x : !long
  return %0 : !long
}

// A result that is an argument, one that is given twice, and an unused argument.
func.func @no_work(%x: !long, %unused: !train.tensor<i32[T]>) -> (!long, !long, !long) {
  %0 = train.neg %x : !long
  return %x, %0, %0 : !long, !long, !long
}
