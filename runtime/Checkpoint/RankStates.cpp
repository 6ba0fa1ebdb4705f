#include "runtime/Checkpoint/RankStates.h"

#include "runtime/ABI/Exchange.h"
#include "runtime/Support/Hash.h"
#include "runtime/Weights/Blocks.h"

#include <algorithm>
#include <cstring>

namespace cogway::runtime {

static bool isShared(const schema::State &state) {
  return state.shard_of() == 0 && !state.per_rank();
}

TensorInfo describeStored(const schema::State &state, int64_t ranks) {
  TensorInfo tensor = describeWhole(state);
  if (state.shard_of() > 0)
    tensor.shape.front() = state.shard_of();
  else if (state.per_rank())
    tensor.shape.insert(tensor.shape.begin(), ranks);
  tensor.bytes = getTensorBytes(tensor.shape, getElementBytes(state.element()));
  return tensor;
}

/// The bytes that `rank` has in the stored tensor.
static int64_t countOwnBytes(const schema::State &state, const Group &group,
                             int rank) {
  return abi::countOwned(describeStored(state, group.getSize()).bytes,
                         state.bytes(), rank);
}

void gatherState(Executor &executor, const schema::State &state,
                 const std::function<void(std::string_view)> &consume) {
  Group &group = executor.getGroup();
  for (int owner = 0; owner < group.getSize(); ++owner)
    forEachPiece(countOwnBytes(state, group, owner),
                 [&](int64_t start, std::span<std::byte> piece) {
                   if (group.getRank() == owner)
                     executor.readState(state.name()->string_view(), piece,
                                        start);
                   group.send(piece, owner, 0);
                   if (group.isChief())
                     consume(asChars(piece));
                 });
}

/// The mean of a piece of each of the `f32` tensors that `tensor` stacks.
static void readMean(const SavedTensor &tensor, int64_t start,
                     std::span<std::byte> piece) {
  int64_t ranks = tensor.shape.front();
  std::vector<float> values(piece.size() / sizeof(float));
  std::vector<double> sums(values.size());
  for (int64_t rank = 0; rank < ranks; ++rank) {
    tensor.read(rank * (tensor.bytes / ranks) + start,
                std::as_writable_bytes(std::span(values)));
    std::ranges::transform(sums, values, sums.begin(), std::plus());
  }
  std::ranges::transform(sums, values.begin(), [&](double sum) {
    return static_cast<float>(sum / static_cast<double>(ranks));
  });
  std::memcpy(piece.data(), values.data(), piece.size());
}

void scatterState(Executor &executor, const schema::State &state,
                  const SavedTensor *tensor, int64_t storedRanks) {
  Group &group = executor.getGroup();
  std::string_view name = state.name()->string_view();
  if (isShared(state) || (state.per_rank() && storedRanks != group.getSize())) {
    forEachPiece(state.bytes(), [&](int64_t start, std::span<std::byte> piece) {
      if (tensor && state.per_rank())
        readMean(*tensor, start, piece);
      else if (tensor)
        tensor->read(start, piece);
      group.broadcast(piece);
      executor.writeState(name, piece, start);
    });
    return;
  }
  for (int owner = 0; owner < group.getSize(); ++owner)
    forEachPiece(countOwnBytes(state, group, owner),
                 [&](int64_t start, std::span<std::byte> piece) {
                   if (tensor)
                     tensor->read(owner * state.bytes() + start, piece);
                   group.send(piece, 0, owner);
                   if (group.getRank() == owner)
                     executor.writeState(name, piece, start);
                 });
}

void checkReplicasAgree(Executor &executor, const StateList &states,
                        std::string_view cause) {
  Group &group = executor.getGroup();
  if (group.getSize() == 1)
    return;
  for (const schema::State *state : states) {
    if (!isShared(*state))
      continue;
    Hasher hasher;
    streamState(executor, *state,
                [&](std::string_view piece) { hasher.add(piece); });
    std::vector<uint64_t> hashes = group.gather(hasher.getValue());
    for (int rank = 1; rank < group.getSize(); ++rank)
      if (hashes[rank] != hashes[0])
        throw SharedError(
            fmt::format("ranks 0 and {} do not hold the same '{}'. {}", rank,
                        state->name()->string_view(), cause));
  }
}

} // namespace cogway::runtime
