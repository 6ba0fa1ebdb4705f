// Primitives that combine many elements, always in a fixed order. Included by
// Ops.td.

def Train_ReduceOp : Train_Op<"reduce",
    [FullPrecision, SameElements, HasRule, HasGradient]> {
  let summary = "The sum or maximum over some dimensions";
  let description = [{
    `dims` ascends. The maximum of no elements is minus infinity, and tied
    maxima share its gradient. Integers have only the sum.

    ```mlir
    %y = train.reduce %x {kind = "sum", dims = [1]} : (f32[T, 8]) -> f32[T]
    ```
  }];
  let arguments = (ins Train_Numbers:$input, Train_Choice<["sum", "max"]>:$kind,
                       Train_Axes:$dims);
  let results = (outs Train_Numbers:$result);
  let hasVerifier = 1;
  let hasFolder = 1;
  let extraClassDeclaration = [{
    bool isSum() { return getKind() == "sum"; }
    /// Whether it reduces the last dimension and no other.
    bool isAlongRows();
    double getIdentity();
    Lanes combine(Lanes accumulator, Lanes element);
  }];
}

def Train_PartialSumOp : Train_Op<"partial_sum", []> {
  let summary = "Column sums of equal blocks of rows";
  let description = [{
    The first half of a parallel sum over all dimensions but the last. With `R`
    rows and `P` parts, part `p` sums the `ceil(R / P)` rows that begin at
    `p * ceil(R / P)`, or as many of them as exist.

    ```mlir
    %parts = train.partial_sum %x : (f32[T, 8]) -> f32[64, 8]
    ```
  }];
  let arguments = (ins Train_F32s:$input);
  let results = (outs Train_F32s:$result);
  let hasVerifier = 1;
}

def Train_MatmulOp : Train_Op<"matmul", [LowPrecision, HasRule, HasGradient,
    DeclareOpInterfaceMethods<SkeletonOp, ["takesEpilogue"]>]> {
  let summary = "Matrix product over the last two dimensions";
  let description = [{
    Leading dimensions are a batch. Both operands have one element type, and
    products are summed in `f32`.

    ```mlir
    %y = train.matmul %x, %w : (f32[T, 8], f32[8, 4]) -> f32[T, 4]
    ```
  }];
  let arguments = (ins Train_Floats:$lhs, Train_Floats:$rhs);
  let results = (outs Train_Floats:$result);
  let hasVerifier = 1;
}

class Train_ScatterBase<string mnemonic, Type type, list<Trait> traits>
    : Train_Op<mnemonic, traits # [HasRule,
          DeclareOpInterfaceMethods<SkeletonOp, ["getOverwritten"]>], [{
  DimensionRule $cppClass::getDimensionRule() {
    DimensionRule rule = DimensionRule::pickRows(getTable(), getIndices());
    rule.operands.push_back(std::exchange(rule.results[0], rule.operands[0]));
    return rule;
  }
  Dim $cppClass::getFlops() { return 0; }
  ::mlir::OpOperand *$cppClass::getOverwritten() { return &getTableMutable(); }
}]> {
  string usage = "An index out of range is clamped into it.\n\n```mlir\n%y = train." #
      mnemonic # " %table, %ids, %rows\n"
      "    : (f32[256, 8], i32[T], f32[T, 8]) -> f32[256, 8]\n```";
  let arguments = (ins type:$table, Train_Ints:$indices, type:$updates);
  let results = (outs type:$result);
  let hasVerifier = 1;
}

def Train_ScatterAddOp
    : Train_ScatterBase<"scatter_add", Train_F32s, [FullPrecision, HasGradient]> {
  let summary = "Adds rows into a table";
  let description = "`table`, with `updates[i..., j...]` added to "
      "`[indices[i...], j...]` in order of `i`.\n" # usage;
}

def Train_ScatterOp : Train_ScatterBase<"scatter", Train_Floats, []> {
  let summary = "Replaces rows of a table";
  let description = "`table`, with `updates[i..., j...]` written to "
      "`[indices[i...], j...]` in order of `i`.\nIt has no gradient. " # usage;
}
