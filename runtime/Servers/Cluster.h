// The parameter servers, as a trainer uses them.

#ifndef COGWAY_RUNTIME_SERVERS_CLUSTER_H
#define COGWAY_RUNTIME_SERVERS_CLUSTER_H

#include "runtime/Collectives/Group.h"
#include "runtime/Model/Lookups.h"
#include "runtime/Model/Model.h"
#include "runtime/Servers/Transport.h"
#include "runtime/Training/Schedule.h"

#include <filesystem>
#include <memory>

namespace cogway::runtime {

/// A step is `fetch` if there are tables, `push` for each gradient, and
/// `update`. Any call fails if a server is lost, or in a synchronous job a
/// trainer.
class Cluster {
public:
  /// Joins each server as `trainer`, and waits for the other trainers.
  Cluster(const Program &program, const Network &network,
          std::span<const Address> endpoints, int trainer);
  ~Cluster();

  int64_t countServers() const;
  Group &getTrainers();
  StateStore &getWeights();
  int64_t getBytesSent() const;

  // Only the chief calls these.

  /// Begins training, with the schedule at `updates`.
  void configure(const std::filesystem::path &checkpoints,
                 const UpdateInputs &inputs, const LearningRate &learningRate,
                 int64_t updates);
  void draw(int32_t seed);
  void restore(int64_t step);
  /// Has each server write its slice, and returns their checksums.
  std::vector<std::string> save(int64_t step);
  std::optional<std::string> findNonFinite();

  /// Every trainer calls this once the chief has set the weights, to copy them.
  void share(Executor &executor);
  /// Copies the rows of `tables`, whose ids it sorts by block.
  void fetch(Executor &executor, std::span<TableLookups> tables);
  /// Queues the gradient that `executor` is sending.
  void push(Executor &executor, const schema::Port &gradient, int64_t bytes);

  /// What the servers have last said.
  struct News {
    double gradNorm = 0, learningRate = 0;
    int64_t updates = 0;
    /// As in Messages.fbs.
    int chief = 0, lost = 0, signal = 0;
    bool areOthersTraining = false;
  };
  const News &getNews() const { return news; }
  /// Has the servers update, and copies the new weights.
  const News &update(Executor &executor);
  /// For an asynchronous trainer that is done: waits until the others are too,
  /// and copies the weights.
  void awaitOthers(Executor &executor,
                   const std::function<bool()> &isInterrupted);

  /// The chief's leaving ends the job. Without this, the trainer counts as
  /// lost.
  void leave();

private:
  struct Parts;

  void pull(Executor &executor, bool frozenToo);
  std::map<std::string, double, std::less<>> readOutcomes();

  std::unique_ptr<Parts> parts;
  News news;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SERVERS_CLUSTER_H
