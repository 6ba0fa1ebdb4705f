// The named arguments and results of a model or an entry point.

#ifndef COGWAY_DIALECTS_TRAIN_SIGNATURE_H
#define COGWAY_DIALECTS_TRAIN_SIGNATURE_H

#include "dialects/Train/Tensor.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace cogway::train {

/// The function that holds a model.
inline constexpr llvm::StringLiteral kModel = "model";

/// Module attributes: the text of `config.json`, and the folder that holds the
/// model's weights and tokenizer.
inline constexpr llvm::StringLiteral kConfig = "train.config";
inline constexpr llvm::StringLiteral kFolder = "train.folder";
/// A module attribute with the ids that the model sets aside, such as
/// `{decoder_start = 1, end = 2}`.
inline constexpr llvm::StringLiteral kTokens = "train.tokens";
inline constexpr std::array<llvm::StringRef, 5> kTokenNames{
    "decoder_start", "begin", "end", "pad", "forced_first"};
/// A module attribute that says why the loss is no sum over examples, so that a
/// batch may not be cut into micro-batches or shared among ranks.
inline constexpr llvm::StringLiteral kWholeBatch = "train.whole_batch";

/// An argument has exactly one of these roles, whose value is its name.
inline constexpr llvm::StringLiteral kInput = "train.input";
inline constexpr llvm::StringLiteral kParameter = "train.parameter";
inline constexpr llvm::StringLiteral kOptimizerState = "train.optimizer_state";
/// State that is never saved.
inline constexpr llvm::StringLiteral kAccumulator = "train.accumulator";
/// State that lasts only until an entry point that has no cache is called.
inline constexpr llvm::StringLiteral kCache = "train.cache";

/// On a field of the data, `{from = 1, except = -100}` makes `label_count` the
/// number of its other integers, from that index of an example on.
inline constexpr llvm::StringLiteral kCounted = "train.counted";

/// A parameter's fresh values: `{normal = deviation}`, `{uniform = limit}`,
/// `{constant = value}`, or `{truncated_normal = deviation}`, which is cut at
/// two deviations.
inline constexpr llvm::StringLiteral kInit = "train.init";
/// Other names that a weights file may use for a parameter.
inline constexpr llvm::StringLiteral kAliases = "train.aliases";
/// Whether weight decay applies, or the parameter's own coefficient. By default
/// it spares vectors, which is to say biases and norm weights.
inline constexpr llvm::StringLiteral kDecay = "train.decay";
/// A factor on the learning rate, for this parameter alone.
inline constexpr llvm::StringLiteral kRateMultiplier = "train.rate_multiplier";

/// A parameter that is not trained. It has no gradient and no optimizer state.
inline constexpr llvm::StringLiteral kFrozen = "train.frozen";

/// Makes a parameter a table, whose gradient is only the rows that a batch
/// reads. A distributed one is dealt out to servers by id, and descends by
/// plain SGD.
inline constexpr llvm::StringLiteral kTable = "train.table";
inline constexpr llvm::StringLiteral kSparseTable = "sparse";
inline constexpr llvm::StringLiteral kDistributedTable = "distributed";

/// On a server's state, a `BlockPlace`.
inline constexpr llvm::StringLiteral kBlock = "train.block";
/// On an accumulator that holds a literal, its elements.
inline constexpr llvm::StringLiteral kValues = "train.values";

/// Row `i` of a block is row `first + i * step` of the tensor `of`, which has
/// `rows` of them. `index` counts that tensor's blocks.
struct BlockPlace {
  /// Nothing unless `attribute` is as `write` makes it.
  static std::optional<BlockPlace> read(mlir::Attribute attribute);
  mlir::DictionaryAttr write(mlir::MLIRContext *context) const;

  std::string of;
  int64_t rows = 1, index = 0, first = 0, step = 1;
};

/// Optimizer state is the same on all ranks, unless it has one of these. A
/// shard is this rank's rows, as `train.reduce_scatter` deals them out, of a
/// tensor with so many rows. Other state is each rank's own.
inline constexpr llvm::StringLiteral kShardOf = "train.shard_of";
inline constexpr llvm::StringLiteral kPerRank = "train.per_rank";

/// A result has exactly one of these roles. An output has a name of its own; a
/// gradient names a parameter; an update names the state that it replaces.
/// What is sent is a parameter's gradient, which leaves for the servers as soon
/// as it is complete.
inline constexpr llvm::StringLiteral kOutput = "train.output";
inline constexpr llvm::StringLiteral kGradient = "train.gradient";
inline constexpr llvm::StringLiteral kUpdates = "train.updates";
inline constexpr llvm::StringLiteral kSends = "train.sends";

/// An argument or a result.
struct Port {
  Port(Tensor tensor, mlir::DictionaryAttr attributes);

  Tensor tensor;
  mlir::DictionaryAttr attributes;
  /// Empty if it has no role.
  llvm::StringRef role, name;
};

/// Reads and edits a function's ports. The function's type and terminator catch
/// up once, on destruction, so that thousands of edits stay cheap.
class Signature {
public:
  /// The builder starts at the end of the body.
  explicit Signature(mlir::func::FuncOp function);
  /// Creates a function with no ports at the end of `module`.
  Signature(mlir::ModuleOp module, llvm::StringRef name,
            mlir::Location location);
  Signature(const Signature &) = delete;
  Signature &operator=(const Signature &) = delete;
  ~Signature();

  mlir::func::FuncOp getFunction() const { return function; }
  Builder &getBuilder() { return builder; }
  llvm::ArrayRef<Port> getArguments() const { return arguments; }
  llvm::ArrayRef<Port> getResults() const { return results; }
  std::vector<Port> getArguments(llvm::StringRef role) const;
  /// The tensor of that result, or null.
  Tensor findResult(llvm::StringRef role, llvm::StringRef name) const;

  /// Adds the argument, unless there is one with that role and name.
  Tensor argument(llvm::StringRef role, llvm::StringRef name, mlir::Type type,
                  llvm::ArrayRef<mlir::NamedAttribute> more = {});
  /// Sets an attribute of one of the arguments. Null removes it.
  void annotate(Tensor argument, llvm::StringRef name, mlir::Attribute value);
  /// An `f32` scalar input.
  Tensor scalarInput(llvm::StringRef name);
  void addResult(llvm::StringRef role, llvm::StringRef name, Tensor tensor);
  /// The same, in place of any result with that role and name.
  void setResult(llvm::StringRef role, llvm::StringRef name, Tensor tensor);
  /// Removes and returns the results with that role.
  std::vector<Port> takeResults(llvm::StringRef role);

private:
  mlir::func::FuncOp function;
  Builder builder;
  std::vector<Port> arguments, results;
  llvm::DenseMap<std::pair<llvm::StringRef, llvm::StringRef>, Tensor> byName;
  bool changed = false;
};

} // namespace cogway::train

#endif // COGWAY_DIALECTS_TRAIN_SIGNATURE_H
