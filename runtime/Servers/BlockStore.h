// A server's blocks, the gradients that have come for them, and their update.

#ifndef COGWAY_RUNTIME_SERVERS_BLOCKSTORE_H
#define COGWAY_RUNTIME_SERVERS_BLOCKSTORE_H

#include "runtime/Executor/Executor.h"
#include "runtime/Servers/Catalog.h"
#include "runtime/Servers/Wire.h"
#include "runtime/Training/Schedule.h"

#include <mutex>

namespace cogway::runtime {

/// Every argument may come from the network. What is wrong with one is an
/// `Error`, which changes nothing. A call that names a trainer must come from
/// that trainer's one thread, and any thread may make the others.
class BlockStore {
public:
  BlockStore(const Catalog &catalog, size_t server, int trainers, int threads);

  void configure(const messages::Configure &request);

  /// Runs `body` while no update can.
  template <typename Body>
  auto withExecutor(const Body &body) {
    std::scoped_lock lock(mutex);
    return body(executor);
  }

  /// Fails unless `state` is a parameter.
  int64_t getBytes(uint32_t state) const;
  /// Fails unless it has so many bytes from `start` on.
  void checkRange(uint32_t state, int64_t start, int64_t bytes) const;
  void write(uint32_t state, int64_t start, Received &payload);
  void read(uint32_t state, int64_t start, std::span<std::byte> bytes);
  /// The block itself, which the next update will change.
  std::span<const std::byte> lend(uint32_t state);

  /// Forgets what an earlier trainer of that number has sent.
  void reset(int trainer);
  void select(int trainer, uint32_t state, bool extends, Received &payload);
  /// The same as `getBytes` and `read`, for the selected rows end to end.
  int64_t getSelectedBytes(int trainer, uint32_t state) const;
  void readSelected(int trainer, uint32_t state, int64_t start,
                    std::span<std::byte> bytes);
  void push(int trainer, uint32_t state, Received &payload);

  /// Fails unless `request` is the trainer's next, and it has pushed all.
  void prepare(int trainer, const messages::Advance &request);
  /// Runs that stage on the gradients of `count` trainers from `first` on. All
  /// of them must have prepared it, and be waiting.
  messages::OutcomeT advance(int first, int count);
  /// Each of them then calls this.
  void finishStage(int trainer);

  /// With the count of updates.
  messages::OutcomeT describe();

private:
  struct Block {
    const schema::State *state = nullptr, *inbox = nullptr;
    BlockRows rows{};
    /// If its gradient is rows, its number among such blocks.
    std::optional<int> table{};
  };

  /// What a trainer has sent for a block.
  struct Parcel {
    std::vector<int32_t> selected;
    int64_t pushed = 0;
    /// The update's inputs, in the parcel of the first trainer that it is for.
    std::vector<int32_t> ids, slots, sources;
  };

  struct Sender {
    /// By state.
    std::vector<Parcel> parcels;
    int stage = 0;
    Numbers totals;
  };

  const Block &getBlock(uint32_t state) const;
  int64_t getRoom(const Block &block) const;
  int64_t getGradientBytes(const Block &block, const Parcel &parcel) const;
  std::byte *locate(const schema::State &state);
  void mergeRows(uint32_t state, int first, int count);
  void call(const schema::Entry &entry, int first);

  int stages;
  /// By state. One that is no parameter has no `state`.
  std::vector<Block> blocks;
  std::vector<Sender> senders;

  /// Guards the rest, but for the inboxes, of which each trainer has its own
  /// part.
  std::mutex mutex;
  Executor executor;
  Numbers inputs;
  std::optional<LearningRate> learningRate;
  int64_t updates = 0;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SERVERS_BLOCKSTORE_H
