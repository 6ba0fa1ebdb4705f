// Where the rows of a block lie in its whole tensor.

#ifndef COGWAY_RUNTIME_WEIGHTS_BLOCKS_H
#define COGWAY_RUNTIME_WEIGHTS_BLOCKS_H

#include "runtime/Program/Program.h"
#include "runtime/Weights/Safetensors.h"

#include <span>

namespace cogway::runtime {

/// The rows `first + i * step` of a tensor, for `i` below `count`.
struct BlockRows {
  /// A state that is no block is all of itself.
  static BlockRows of(const schema::State &state);
  /// For a tensor of `bytes` that is the block.
  static BlockRows of(std::span<const int64_t> shape, int64_t bytes,
                      int64_t first, int64_t step);

  /// Consecutive bytes of the block.
  struct Range {
    int64_t start, bytes;
  };
  /// What the block has of so many bytes of the whole, from `start` on.
  Range findPart(int64_t start, int64_t bytes) const;

  /// `whole` is bytes of the whole from `start` on, and `part` is what
  /// `findPart` gives for them. These copy from one to the other.
  void extract(std::span<const std::byte> whole, int64_t start,
               std::byte *part) const;
  void insert(std::span<std::byte> whole, int64_t start,
              const std::byte *part) const;

  int64_t first, step, count, rowBytes;
};

/// Whether `blocks` cover each of `rows` once, in runs or in turns.
bool tileExactly(std::vector<BlockRows> blocks, int64_t rows);

/// Those of the tensor that `state` is a block of, or else its own.
std::string_view getWholeName(const schema::State &state);
TensorInfo describeWhole(const schema::State &state);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_WEIGHTS_BLOCKS_H
