// A checkpoint's tensors, whole, however its files have cut them into blocks.

#ifndef COGWAY_RUNTIME_CHECKPOINT_SAVEDTENSORS_H
#define COGWAY_RUNTIME_CHECKPOINT_SAVEDTENSORS_H

#include "runtime/Weights/Blocks.h"
#include "runtime/Weights/States.h"

namespace cogway::runtime {

struct SavedTensor : TensorInfo {
  /// From byte `start` on. It leaves little of the files resident.
  void read(int64_t start, std::span<std::byte> piece) const;

  std::vector<std::pair<BlockRows, StoredTensor>> blocks;
};

using SavedTensors = std::map<std::string, SavedTensor, std::less<>>;

/// The metadata that says where each of `states` that is a block belongs.
Metadata catalogueBlocks(const StateList &states);

/// Fails unless each tensor's blocks tile it exactly. Of a tensor that is no
/// block, such as Adam's corrections, the first file's copy is taken.
SavedTensors joinBlocks(std::span<const SafetensorsFile> files);

/// Copies into `state` its rows of `whole`, whose shape has been checked.
void loadBlock(StateStore &store, const schema::State &state,
               const SavedTensor &whole);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_CHECKPOINT_SAVEDTENSORS_H
