// Selection must be exact, and integers are compared exactly.

!x = !train.tensor<f32[41, 7]>
!message = !train.tensor<i32[1, 2, T]>

func.func @top_k(%x: !x) -> !message attributes {case.forward_only} {
  %0 = train.top_k %x : (!x) -> !message
  return %0 : !message
}

func.func @top_k_of_ties(%x: !x {case.values = [0.0, 0.0, 0.0, 1.0, -1.0, 2.0]}) -> !message
    attributes {case.forward_only, case.bounds = {T = 287}} {
  %0 = train.top_k %x : (!x) -> !message
  return %0 : !message
}

// Only the last digit tells these apart.
func.func @top_k_of_neighbours(%x: !x {case.values = [1.0, -1.00000012, 1.00000024, 1.0001]}) -> !message
    attributes {case.forward_only} {
  %0 = train.top_k %x : (!x) -> !message
  return %0 : !message
}

func.func @erase(%x: !x, %y: !x, %a: !train.tensor<f32[]> {case.values = [-1.0, 1.0]}) -> (!x, !x)
    attributes {case.forward_only} {
  %message = train.top_k %x : (!x) -> !message
  %zero = train.constant {value = 0.0} : f32[]
  %yes = train.compare %a, %zero {relation = ">"} : (f32[], f32[]) -> i1[]
  %no = train.compare %a, %zero {relation = "<"} : (f32[], f32[]) -> i1[]
  %0 = train.erase %x, %message, %yes : (!x, !message, i1[]) -> !x
  %1 = train.erase %y, %message, %no : (!x, !message, i1[]) -> !x
  return %0, %1 : !x, !x
}

// -----

!x = !train.tensor<f32[66001]>
!message = !train.tensor<i32[1, 2, T]>

// Three parts, the last of which ends inside a vector.
func.func @densify_in_parts(%x: !x, %y: !x {case.values = [0.0, 0.5, -0.5]}) -> !x
    attributes {case.forward_only, case.bounds = {T = 50000}} {
  %0 = train.top_k %x : (!x) -> !message
  %1 = train.top_k %y : (!x) -> !message
  %2 = train.concat %0, %1 {dim = 0} : (!message, !message) -> i32[2, 2, T]
  %3 = train.densify %2 : (i32[2, 2, T]) -> !x
  return %3 : !x
}

// -----

!i = !train.tensor<i32[T, 300]>

func.func @integer_sums(%i: !i {case.values = [-3, 0, 100001]})
    -> (!train.tensor<i32[T]>, !train.tensor<i32[300]>) attributes {case.forward_only} {
  %0 = train.reduce %i {kind = "sum", dims = [1]} : (!i) -> i32[T]
  %1 = train.reduce %i {kind = "sum", dims = [0]} : (!i) -> i32[300]
  return %0, %1 : !train.tensor<i32[T]>, !train.tensor<i32[300]>
}

// -----

!x = !train.tensor<f32[5, 3]>

// On one rank they only copy, which on a GPU still goes through NCCL.
func.func @collectives(%x: !x, %y: !x) -> (!x, !x, !x) attributes {case.forward_only} {
  %0 = train.add %x, %y : !x
  %1:2 = train.all_reduce %0, %y : (!x, !x) -> (!x, !x)
  %2 = train.reduce_scatter %1#0 : !x
  %3 = train.neg %2 : !x
  %4 = train.all_gather %3 : !x
  %5 = train.await %4 : !x
  return %1#1, %3, %5 : !x, !x, !x
}
