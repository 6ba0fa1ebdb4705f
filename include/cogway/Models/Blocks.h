// The pieces that Transformer architectures are built from.

#ifndef COGWAY_MODELS_BLOCKS_H
#define COGWAY_MODELS_BLOCKS_H

#include "cogway/Models/Config.h"
#include "dialects/Train/Signature.h"
#include "runtime/Data/Rules.h"

namespace cogway::models {

using runtime::Task;
using train::Tensor;

// Far above any real model, and low enough that no weight has more elements
// than a tensor may.
inline constexpr int64_t kMostLayers = 1024;
inline constexpr int64_t kMostWidth = int64_t{1} << 18;
inline constexpr int64_t kMostRows = int64_t{1} << 24;

/// A ragged sequence of tokens for each example.
struct Sequence {
  Tensor inputIds, segments, rowKeys;
};

inline train::SegmentsType getSegmentsType(const Sequence &tokens) {
  return mlir::cast<train::SegmentsType>(tokens.segments.get().getType());
}

/// A model's inputs. Those that the task does not have are null.
struct Batch : Sequence {
  /// `length` is the default of `--max-length`, for a model whose positions
  /// have no table to limit them.
  Batch(train::Signature &model, Task task,
        int64_t length = train::Symbol::kUnbounded);

  /// The decoder's side of a translation, whose `labels` they are.
  Sequence target;
  Tensor tokenTypeIds, labels;
  Tensor predictionRows, predictionLabels, predictionWeights, labelCount;
  Tensor exampleLabels, exampleValues, exampleCount;
};

/// How a linear layer stores its weight.
enum class Layout : uint8_t { InOut, OutIn };

/// A linear layer whose parameters exist. `bias` may be null.
Tensor project(Tensor x, Tensor weight, Tensor bias, Layout layout);

/// A place in a model's tree of modules, such as `transformer.h.0.attn`. It
/// names the parameters and locates the ops that are built there.
class Scope {
public:
  /// The root. A weights file may leave out the module called `base`, as one
  /// saved from a model with no head does. `truncates` cuts fresh weights off
  /// at two deviations.
  Scope(train::Signature &model, llvm::StringRef base, bool truncates = false)
      : model(&model), base(base), truncates(truncates) {}

  Scope operator[](const llvm::Twine &child) const;

  /// Gives the ops that are built next this place as their location.
  train::Builder &enter() const;

  /// A `weight` drawn from a normal distribution. `tied` are its other names.
  Tensor weight(llvm::ArrayRef<train::Dim> shape, double deviation,
                llvm::ArrayRef<llvm::StringRef> tied = {}) const;
  /// A `weight` matrix that is uniform within `sqrt(6 / (rows + columns))`.
  Tensor glorotWeight(llvm::ArrayRef<train::Dim> shape) const;
  /// A tensor that is loaded and saved with the weights, but never trained.
  Tensor frozenZeros(llvm::StringRef name,
                     llvm::ArrayRef<train::Dim> shape) const;
  /// A `bias` of zeros.
  Tensor bias(int64_t width, llvm::StringRef tied = {}) const;
  /// A linear layer with `width` outputs.
  Tensor linear(Tensor x, int64_t width, double deviation, Layout layout,
                bool hasBias = true) const;
  /// In a module called `LayerNorm`, a weights file may use TensorFlow's names,
  /// `gamma` and `beta`.
  Tensor layerNorm(Tensor x, double epsilon) const;
  /// Its fresh weight is `gain` throughout.
  Tensor rmsNorm(Tensor x, double epsilon, double gain = 1) const;

private:
  Tensor parameter(llvm::StringRef name, llvm::ArrayRef<train::Dim> shape,
                   llvm::StringRef distribution, double value,
                   llvm::ArrayRef<llvm::StringRef> others) const;
  llvm::StringRef shorten(llvm::StringRef name) const;

  train::Signature *model;
  llvm::StringRef base;
  bool truncates;
  std::string path;
};

using Activation = Tensor (*)(Tensor);

/// The activation that transformers calls `name`, which `key` of the config
/// gave.
Activation findActivation(const Config &config, std::string_view key,
                          const std::string &name);
/// The one that is the value of `key`.
Activation getActivation(const Config &config, std::string_view key,
                         std::string_view absent);

/// Reads a number of heads, which must divide `width`.
int64_t getHeads(const Config &config, Config::Names names, int64_t absent,
                 int64_t width);

/// Each token's position in its example.
Tensor positions(const Sequence &tokens);
/// For each position `p`, all of `sin(p * f[i])` and then all of `cos(p *
/// f[i])`, where `f[i]` is `10000^(-i / span)`.
Tensor sinusoids(Tensor positions, int64_t width, int64_t span);
/// A vector with these elements.
Tensor literal(train::Builder &b, llvm::ArrayRef<double> values,
               mlir::Type element);
/// The row of each example's first token, and that of its last.
Tensor firstRows(Tensor x, const Sequence &tokens);
Tensor lastRows(Tensor x, const Sequence &tokens);
/// `keys` has one for each row. Builds nothing at rate 0.
Tensor dropout(Tensor x, Tensor keys, double rate);
Tensor tanh(Tensor x);
Tensor relu(Tensor x);
/// With the error function.
Tensor gelu(Tensor x);
Tensor layerBoundary(Tensor x);
/// Cuts the last dimension into `count` equal pieces.
train::Tensors split(Tensor x, int64_t count);

struct Attention {
  int64_t heads;
  bool causal;
  /// Multiplies the scores.
  double scale;
  double dropoutRate;
  /// As `train.attention` takes it.
  Tensor bias{};
};

Tensor attention(Tensor query, Tensor key, Tensor value,
                 const Sequence &queries, const Sequence &keys,
                 const Attention &options);

/// The ids in `config`, or else those of `absent`. They must be below
/// `vocabulary`.
runtime::SpecialTokens readSpecialTokens(const Config &config,
                                         int64_t vocabulary,
                                         const runtime::SpecialTokens &absent);
/// These write and read a module's `train.tokens`.
void setSpecialTokens(train::Signature &model, runtime::SpecialTokens tokens);
runtime::SpecialTokens getSpecialTokens(mlir::ModuleOp module);
/// Sets the id that ends generation, if it is in the vocabulary. A small
/// model's config often keeps that of a large one.
void setEndToken(train::Signature &model, int64_t end, int64_t vocabulary);

} // namespace cogway::models

#endif // COGWAY_MODELS_BLOCKS_H
