// The oracle itself, against answers that can be checked on paper. Composites
// are here too, because their kernels and their oracle share a decomposition.

#include "test/ops/Support.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

using testing::DoubleNear;
using testing::HasSubstr;

namespace cogway::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Operand {
  /// As it is written inside an op, with fixed sizes.
  std::string type;
  std::vector<double> elements;
};

std::string spellFully(const std::string &type) {
  return type.starts_with("segments") ? "!train." + type
                                      : "!train.tensor<" + type + ">";
}

/// Applies one op, such as `slice {dim = 0, start = 1}`, and checks its first
/// result. `otherResults` are the types of the rest, each after a comma.
void expectOp(llvm::StringRef op, const std::vector<Operand> &operands,
              const Operand &result, const std::string &otherResults = "") {
  std::vector<std::string> arguments, names, types;
  for (const Operand &operand : operands) {
    names.push_back("%x" + std::to_string(names.size()));
    types.push_back(operand.type);
    arguments.push_back(names.back() + ": " + spellFully(operand.type));
  }
  auto [name, attributes] = op.split(' ');
  std::string text = llvm::formatv(
      "func.func @f({0}) -> {1} {{\n"
      "  %y:{2} = train.{3} {4} {5} : ({6}) -> ({7}{8})\n"
      "  return %y#0 : {1}\n}",
      llvm::join(arguments, ", "), spellFully(result.type),
      otherResults.empty() ? 1 : 2, name, llvm::join(names, ", "), attributes,
      llvm::join(types, ", "), result.type, otherResults);
  SCOPED_TRACE(text);

  Module module = parse(text);
  Arrays inputs;
  for (auto [type, operand] :
       llvm::zip(getOnlyFunction(module).getArgumentTypes(), operands))
    inputs.push_back(
        {interpreter::makeZeros(type, {}).shape, operand.elements});
  EXPECT_THAT(interpret(module, inputs).front().elements,
              testing::Pointwise(DoubleNear(1e-9), result.elements));
}

void expectUnary(llvm::StringRef op, double x, double y) {
  expectOp(op, {{"f32[]", {x}}}, {"f32[]", {y}});
}

const Operand kMatrix{"f32[2, 3]", {1, 2, 3, 4, 5, 6}};

TEST(Interpreter, Functions) {
  using std::numbers::ln2;
  expectUnary("exp", ln2, 2);
  expectUnary("log", 4, 2 * ln2);
  expectUnary("sqrt", 2.25, 1.5);
  expectUnary("tanh", ln2, 0.6);
  expectUnary("sigmoid", ln2, 2.0 / 3);
  expectUnary("erf", 1, 0.8427007929497149);
  for (double x : {0.0, 1.5, -2.0, 4.7, -1000.25, 99999.0}) {
    expectUnary("sin", x, std::sin(x));
    expectUnary("cos", x, std::cos(x));
  }
  expectUnary("relu", -1, 0);
  expectUnary("relu", 3, 3);
  expectUnary("silu", ln2, ln2 * 2 / 3);
  expectUnary("gelu", 1, 0.8413447460685429);
  expectUnary("gelu {tanh}", -1.5,
              -0.75 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) *
                                     (-1.5 - 0.044715 * 3.375))));
}

TEST(Interpreter, IntegersWrap) {
  Operand largest{"i32[]", {INT32_MAX}};
  expectOp("add", {largest, {"i32[]", {1}}}, {"i32[]", {INT32_MIN}});
  expectOp("sub", {{"i32[]", {-2}}, largest}, largest);
  expectOp("mul", {largest, largest}, {"i32[]", {1}});
  // MurmurHash3's finaliser maps 1 to this, and its first step leaves 1 alone.
  expectOp("hash", {{"i32[]", {1}}, {"i32[]", {0}}}, {"i32[]", {0x514e28b7}});
}

TEST(Interpreter, Casts) {
  expectOp("cast", {{"f32[2]", {-1.9, 1.9}}}, {"i32[2]", {-1, 1}});
  expectOp("cast", {{"f32[3]", {257, 259, 257.5}}},
           {"bf16[3]", {256, 260, 258}});
}

TEST(Interpreter, Movement) {
  expectOp("iota {dim = 0}", {}, {"i32[2, 2]", {0, 0, 1, 1}});
  expectOp("broadcast {dims = [0]}", {{"f32[2]", {1, 2}}},
           {"f32[2, 2]", {1, 1, 2, 2}});
  expectOp("transpose {dims = [2, 0, 1]}", {{"f32[2, 1, 3]", kMatrix.elements}},
           {"f32[3, 2, 1]", {1, 4, 2, 5, 3, 6}});
  expectOp("slice {dim = 1, start = 1}", {kMatrix},
           {"f32[2, 2]", {2, 3, 5, 6}});
  expectOp("concat {dim = 1}", {{"f32[2, 1]", {8, 9}}, kMatrix},
           {"f32[2, 4]", {8, 1, 2, 3, 9, 4, 5, 6}});
  expectOp("split {dim = 1}", {kMatrix}, {"f32[2, 1]", {1, 4}}, ", f32[2, 2]");
  expectOp("gather", {kMatrix, {"i32[2]", {7, -1}}},
           {"f32[2, 3]", {4, 5, 6, 1, 2, 3}});
}

TEST(Interpreter, Reductions) {
  expectOp(R"(reduce {kind = "sum", dims = [0]})", {kMatrix},
           {"f32[3]", {5, 7, 9}});
  expectOp(R"(reduce {kind = "max", dims = [1]})", {kMatrix},
           {"f32[2]", {3, 6}});
  expectOp("partial_sum", {{"f32[5, 1]", {1, 2, 3, 4, 5}}},
           {"f32[4, 1]", {3, 7, 5, 0}});
  expectOp("matmul", {{"f32[1, 2]", {1, 10}}, kMatrix},
           {"f32[1, 3]", {41, 52, 63}});
  expectOp("scatter_add",
           {{"f32[2]", {1, 2}}, {"i32[2]", {1, 1}}, {"f32[2]", {10, 100}}},
           {"f32[2]", {1, 112}});
  expectOp("scatter",
           {{"f32[2]", {1, 2}}, {"i32[2]", {1, 1}}, {"f32[2]", {10, 100}}},
           {"f32[2]", {1, 100}});
}

TEST(Interpreter, Segments) {
  Operand segments{"segments<3, 5, 3>", {0, 3, 4, 5}};
  expectOp("segment_ids", {segments}, {"i32[5]", {0, 0, 0, 1, 2}});
  expectOp("positions", {segments}, {"i32[5]", {0, 1, 2, 0, 0}});
  expectOp("shift_labels", {{"i32[5]", {1, 2, 3, 4, 5}}, segments},
           {"i32[5]", {2, 3, -100, -100, -100}});
  expectOp("last_rows", {{"f32[5]", {1, 2, 3, 4, 5}}, segments},
           {"f32[3]", {3, 4, 5}});
}

TEST(Interpreter, Layers) {
  double ln3 = std::log(3);
  expectOp("linear {transposed}",
           {{"f32[1, 3]", {1, 10, 100}}, kMatrix, {"f32[2]", {0.5, 0}}},
           {"f32[1, 2]", {321.5, 654}});
  expectOp(R"(einsum {spec = "ij,ij->j"})", {kMatrix, kMatrix},
           {"f32[3]", {17, 29, 45}});
  expectOp("layer_norm {epsilon = 7.0}",
           {{"f32[2]", {1, 7}}, {"f32[2]", {4, 8}}, {"f32[2]", {0, 1}}},
           {"f32[2]", {-3, 7}});
  expectOp("softmax", {{"f32[2, 2]", {0, ln3, -kInfinity, -kInfinity}}},
           {"f32[2, 2]", {0.25, 0.75, 0, 0}});
  expectOp("cross_entropy",
           {{"f32[2, 2]", {0, ln3, 0, ln3}}, {"i32[2]", {0, -100}}},
           {"f32[2]", {std::log(4), 0}});
}

TEST(Interpreter, Attention) {
  Operand ones{"f32[3, 1]", {1, 1, 1}}, values{"f32[3, 1]", {4, 8, 100}};
  Operand keys{"f32[3, 1]", {0, std::log(3), 5}};
  Operand segments{"segments<2, 3, 3>", {0, 2, 3}};
  expectOp("attention {heads = 1}", {ones, keys, values, segments, segments},
           {"f32[3, 1]", {7, 7, 100}}, ", f32[1, 3]");
  expectOp("attention {heads = 1, causal, scale = 2.0}",
           {ones, keys, values, segments, segments},
           {"f32[3, 1]", {4, 7.6, 100}}, ", f32[1, 3]");
  // Four heads in two groups, and an example with no keys.
  expectOp("attention {heads = 4}",
           {{"f32[2, 4]", std::vector(8, 1.0)},
            {"f32[1, 2]", {1, 1}},
            {"f32[1, 2]", {5, 6}},
            {"segments<2, 2, 1>", {0, 1, 2}},
            {"segments<2, 1, 1>", {0, 0, 1}}},
           {"f32[2, 4]", {0, 0, 0, 0, 5, 5, 6, 6}}, ", f32[4, 2]");
}

TEST(Interpreter, RefusesWhatItCannotRun) {
  Module module = parse(R"(
      func.func @f(%x: !train.tensor<f32[T]>) -> !train.tensor<f32[T]> {
        %y = train.relu %x : f32[T]
        return %y : !train.tensor<f32[T]>
      })");
  auto getError = [&](const Arrays &arguments, const Sizes &sizes) {
    std::string message;
    mlir::ScopedDiagnosticHandler handler(
        &getContext(), [&](mlir::Diagnostic &error) { message = error.str(); });
    EXPECT_TRUE(failed(interpreter::interpret(
        getOnlyFunction(module), arguments, sizes, Rounding::None)));
    return message;
  };
  Array one{{1}, {1}};
  EXPECT_THAT(getError({one}, {}), HasSubstr("the size T has no value"));
  EXPECT_THAT(getError({}, {{"T", 1}}), HasSubstr("takes 1 arguments"));
  EXPECT_THAT(getError({one}, {{"T", 2}}), HasSubstr("do not fit"));
  EXPECT_THAT(getError({one}, {{"T", 1}}), HasSubstr("is not a primitive"));
}

} // namespace
} // namespace cogway::test
