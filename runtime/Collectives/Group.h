// The ranks of a run, and what they can do together in host memory.

#ifndef COGWAY_RUNTIME_COLLECTIVES_GROUP_H
#define COGWAY_RUNTIME_COLLECTIVES_GROUP_H

#include "runtime/Schema/Program_generated.h"
#include "runtime/Support/Error.h"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace cogway::runtime {

/// As in the schema, with addresses and with the dimensions' values filled in.
struct Transfer {
  std::byte *source, *destination;
  int64_t part, whole;
};

struct Collective {
  schema::CollectiveKind kind;
  schema::Element element;
  std::span<const Transfer> transfers;
};

/// A failure that every rank has at the same point, so one report is enough.
class SharedError : public Error {
public:
  using Error::Error;
};

/// Consecutive items.
struct Share {
  int64_t first, count;
};

/// All ranks must make the same calls in the same order, each from one thread
/// at a time. A call fails if the others keep it waiting past the timeout.
class Group {
public:
  virtual ~Group() = default;

  int getRank() const { return rank; }
  int getSize() const { return size; }
  /// Rank 0, which alone reports and writes.
  bool isChief() const { return rank == 0; }
  /// The same two among the ranks on this machine.
  int getLocalRank() const { return localRank; }
  int getLocalSize() const { return localSize; }
  /// The ranks that may run on this one's cores, itself included.
  int getCoreSharers() const { return coreSharers; }
  /// In seconds.
  double getTimeout() const { return timeout; }

  /// This rank's part of `count` items. The parts differ by at most one.
  Share getShare(int64_t count) const {
    int64_t first = (count * rank + size - 1) / size;
    return {first, (count * (rank + 1) + size - 1) / size - first};
  }

  /// The memory must last until its `wait`, or until `abandon`.
  virtual void start(const Collective &collective) = 0;
  /// Waits for the oldest collective that is under way.
  virtual void wait() = 0;
  /// Gives up on those, if there are any. The group is then of no more use.
  virtual void abandon() noexcept = 0;

  // The rest return when they are done. No collective may be under way.

  virtual void broadcast(std::span<std::byte> bytes, int from = 0) = 0;
  /// Only the two ranks that it names do anything.
  virtual void send(std::span<std::byte> bytes, int from, int to) = 0;

  /// Every rank's `own`, in order of rank.
  template <typename T>
    requires std::is_trivially_copyable_v<T>
  std::vector<T> gather(const T &own) {
    std::vector<T> all(size);
    gatherBytes(std::as_bytes(std::span(&own, 1)),
                std::as_writable_bytes(std::span(all)));
    return all;
  }
  /// The chief's `value`.
  template <typename T>
    requires std::is_trivially_copyable_v<T>
  T follow(T value) {
    broadcast(std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }
  std::string broadcastText(std::string text, int from = 0);

  /// Runs `body`, which must not use the group. If that fails on any rank, all
  /// get a `SharedError` with the message of the first.
  void together(const std::function<void()> &body);

  /// The message for a rank that has waited too long for `what`.
  std::string describeSilence(std::string_view what) const;

protected:
  virtual void gatherBytes(std::span<const std::byte> own,
                           std::span<std::byte> all) = 0;

  int rank = 0, size = 1;
  int localRank = 0, localSize = 1, coreSharers = 1;
  double timeout = 300;
};

/// The group of a process that runs alone.
Group &getLoneGroup();

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_COLLECTIVES_GROUP_H
