// Saves and restores all that a run needs to continue exactly. A checkpoint is
// one safetensors file, or that and a slice from each server. `docs/running.md`
// describes the metadata.

#ifndef COGWAY_RUNTIME_CHECKPOINT_CHECKPOINT_H
#define COGWAY_RUNTIME_CHECKPOINT_CHECKPOINT_H

#include "runtime/Checkpoint/SavedTensors.h"
#include "runtime/Executor/Executor.h"
#include "runtime/LossScale/LossScale.h"
#include "runtime/Model/Scores.h"
#include "runtime/Weights/Safetensors.h"
#include "runtime/Weights/States.h"

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

namespace cogway::runtime {

/// How far a run has come.
struct RunState {
  int64_t getSchedulePosition() const { return updates + othersUpdates; }

  /// Batches consumed.
  int64_t step = 0;
  /// Steps that were not skipped, and those of other asynchronous trainers.
  int64_t updates = 0, othersUpdates = 0;
  /// Those that a lower loss scale might have avoided are left out.
  int64_t skipsInARow = 0;
  /// For the next step, if the run scales its loss.
  std::optional<LossScale> lossScale;
  int64_t tokens = 0;
  /// The means over the latest loop's `loopSteps` steps.
  Scores scores;
  int64_t loopSteps = 1;
  double examplesPerSecond = 0;
  /// Wall time, over this process and those that it resumes.
  double seconds = 0;
};

/// All that decides the weights at each step, by the names that users know.
using Settings = Metadata;

class Checkpoint {
public:
  /// The newest checkpoint in `folder` that is intact, if it has any. Fails if
  /// all are damaged, or if one is in another version of the format.
  static std::optional<Checkpoint>
  findNewest(const std::filesystem::path &folder);

  /// The settings in `folder`, found without reading any tensor.
  static std::optional<Settings>
  findSettings(const std::filesystem::path &folder);

  /// The step of the newest in `folder`, intact or not, or 0.
  static int64_t findLastStep(const std::filesystem::path &folder);

  /// Adds a checkpoint to `folder`, atomically, and then removes all but
  /// the newest `kept`. All ranks call this together, and the chief writes.
  static void save(const std::filesystem::path &folder, Executor &executor,
                   const RunState &state, const Settings &settings,
                   int64_t kept);

  /// Writes a server's part of the checkpoint of `step`, and returns its
  /// checksum.
  static std::string saveSlice(const std::filesystem::path &folder,
                               int64_t step, int64_t server,
                               std::string_view endpoint, Executor &executor);
  /// As `save`, once every server has done that.
  static void saveSliced(const std::filesystem::path &folder,
                         std::span<const std::string> checksums,
                         const RunState &state, const Settings &settings,
                         int64_t kept);
  /// Loads a server's blocks from the checkpoint of `step`, whose checksums the
  /// chief has verified.
  static void restoreBlocks(const std::filesystem::path &folder, int64_t step,
                            Executor &executor);

  /// The states that a checkpoint holds.
  static StateList selectSavedStates(const Program &program);

  /// All ranks call this together, and only the chief has a `checkpoint`.
  static void restore(const Checkpoint *checkpoint, Executor &executor);

  RunState getState() const;
  Settings getSettings() const;

private:
  explicit Checkpoint(const std::filesystem::path &path) : file(path) {}

  /// Opens the slices too, if there are any.
  void openTensors(bool verifies);
  /// Fails unless it has all of `states`. Returns how many ranks have their own
  /// values in it, or 0 if none do.
  int64_t checkStates(const StateList &states) const;

  SafetensorsFile file;
  SavedTensors tensors;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_CHECKPOINT_CHECKPOINT_H
