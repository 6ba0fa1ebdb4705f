// Primitives that compute each element on its own. Included by Ops.td.

class Train_PointwiseOp<string mnemonic, string formula, list<Trait> traits>
    : Train_ElementwiseOp<mnemonic,
                          traits # [DeclareOpInterfaceMethods<PointwiseOp>]> {
  let summary = formula;
}

class Train_UnaryOp<string mnemonic, string formula, list<Trait> traits = []>
    : Train_PointwiseOp<mnemonic, formula, traits # [SameElements, HasGradient]> {
  let description = "```mlir\n%y = train." # mnemonic # " %x : f32[T, 8]\n```";
  let arguments = (ins Train_Floats:$input);
  let results = (outs Train_Floats:$result);
}

class Train_BinaryOp<string mnemonic, string formula, Type type = Train_Numbers,
                     string example = "f32", list<Trait> traits = [HasGradient]>
    : Train_PointwiseOp<mnemonic, formula, traits # [SameElements]> {
  let description =
      "```mlir\n%y = train." # mnemonic # " %a, %b : " # example # "[T, 8]\n```";
  let arguments = (ins type:$lhs, type:$rhs);
  let results = (outs type:$result);
}

def Train_NegOp : Train_UnaryOp<"neg", "-x">;
def Train_ExpOp : Train_UnaryOp<"exp", "e to the power x", [FullPrecision]>;
def Train_LogOp : Train_UnaryOp<"log", "The natural logarithm", [FullPrecision]>;
def Train_SqrtOp : Train_UnaryOp<"sqrt", "The square root", [FullPrecision]>;
def Train_TanhOp : Train_UnaryOp<"tanh", "The hyperbolic tangent">;
def Train_ErfOp : Train_UnaryOp<"erf", "The error function">;
def Train_SigmoidOp : Train_UnaryOp<"sigmoid", "1 / (1 + exp(-x))">;
def Train_StopGradientOp : Train_UnaryOp<"stop_gradient", "x, as a constant to autodiff">;

def Train_AddOp : Train_BinaryOp<"add", "lhs + rhs"> { let hasCanonicalizeMethod = 1; }
def Train_SubOp : Train_BinaryOp<"sub", "lhs - rhs">;
def Train_MulOp : Train_BinaryOp<"mul", "lhs * rhs"> { let hasFolder = 1; }
def Train_DivOp : Train_BinaryOp<"div", "lhs / rhs", Train_Floats>;
def Train_MaxOp : Train_BinaryOp<"max", "rhs if lhs < rhs, else lhs">;
def Train_MinOp : Train_BinaryOp<"min", "rhs if rhs < lhs, else lhs">;
def Train_AndOp : Train_BinaryOp<"and", "Whether both hold", Train_Bools, "i1", []>;
def Train_HashOp : Train_BinaryOp<"hash",
    "32 random bits from a key and a counter; the source of all randomness",
    Train_Ints, "i32", []>;

def Train_CompareOp : Train_PointwiseOp<"compare", "Compares two numbers", []> {
  let description = [{
    A comparison with NaN holds only for `!=`.

    ```mlir
    %p = train.compare %a, %b {relation = "<"} : (f32[T], f32[T]) -> i1[T]
    ```
  }];
  let arguments = (ins Train_Numbers:$lhs, Train_Numbers:$rhs,
                       Train_Choice<["==", "!=", "<", "<=", ">", ">="]>:$relation);
  let results = (outs Train_Bools:$result);
  let hasVerifier = 1;
}

def Train_SelectOp : Train_PointwiseOp<"select",
    "lhs where the condition holds, else rhs", [HasGradient]> {
  let description = [{
    ```mlir
    %y = train.select %p, %a, %b : (i1[T], f32[T], f32[T]) -> f32[T]
    ```
  }];
  let arguments = (ins Train_Bools:$condition, Train_Numbers:$lhs, Train_Numbers:$rhs);
  let results = (outs Train_Numbers:$result);
  let hasVerifier = 1;
}

def Train_CastOp : Train_PointwiseOp<"cast", "Changes the element type", [HasGradient]> {
  let description = [{
    Rounds to the nearest even for `bf16` and `f16`, and toward zero for `i32`.

    ```mlir
    %y = train.cast %x : (f32[T]) -> bf16[T]
    ```
  }];
  let arguments = (ins Train_Tensor:$input);
  let results = (outs Train_Numbers:$result);
  let hasFolder = 1;
  let extraClassDeclaration = [{
    /// Whether this is from 16 bits to `f32`, which changes no value.
    bool isWidening();
  }];
}
