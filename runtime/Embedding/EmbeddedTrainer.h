// A model that trains inside another program. The Python package and the C API
// are thin layers over it.

#ifndef COGWAY_RUNTIME_EMBEDDING_EMBEDDEDTRAINER_H
#define COGWAY_RUNTIME_EMBEDDING_EMBEDDEDTRAINER_H

#include "runtime/Command/Keywords.h"
#include "runtime/Embedding/BatchReader.h"
#include "runtime/Model/InitialWeights.h"
#include "runtime/Support/Caller.h"
#include "runtime/Training/Hyperparameters.h"
#include "runtime/Training/Schedule.h"

#include <sys/types.h>

#include <mutex>

namespace cogway::runtime {

struct TrainingPlan;

/// Fails unless a program for so many can train in this process.
void checkIsOneProcess(int64_t ranks, bool hasServers);

/// Calls from several threads take turns. One that fails on its input changes
/// nothing. Figures come as JSON, in the form that the commands print. A
/// method's keywords are the options of its command, and default to the
/// trainer's own.
class EmbeddedTrainer {
public:
  /// A forked child has none of the threads, and so cannot destroy one.
  struct Deleter {
    void operator()(EmbeddedTrainer *trainer) const;
  };
  using Pointer = std::unique_ptr<EmbeddedTrainer, Deleter>;

  /// Loads the initial weights. `keywords` are run options of `train`.
  /// `isPretrained` says that trained weights are about to be written, which
  /// lowers the default learning rate.
  static Pointer create(const Program &program, Keywords keywords,
                        bool isPretrained = false);

  /// `rate` replaces the schedule's.
  std::string step(HostBatch batch, std::optional<double> rate = {});
  int64_t countSteps();

  /// A run of its own from the present weights, with a new optimizer and
  /// schedule. A source that is null leaves its data to the keywords.
  /// `onRecord` may be null, and may call the methods that change nothing.
  std::string fit(BatchSource *batches, BatchSource *evalBatches,
                  const Keywords &keywords,
                  const std::function<void(const std::string &)> &onRecord);

  /// Without `batches` or a `batch`, these read the files that the keywords
  /// name.
  std::string evaluate(BatchSource *batches, const Keywords &keywords);
  std::string predict(std::optional<HostBatch> batch, const Keywords &keywords);
  std::string generate(const Keywords &keywords);

  struct Parameter {
    std::string name;
    /// Its other names in a PyTorch module.
    std::vector<std::string> tiedNames;
    std::vector<int64_t> shape;
  };
  /// Sorted by name. Adapters are among them, unless it `merges` those into
  /// their weights.
  std::vector<Parameter> listParameters(bool merges) const;
  /// Fills the memory that `locate` gives for each of `names`, which may be
  /// aliases. No step comes between them.
  void
  readWeights(std::span<const std::string> names, bool merges,
              const std::function<std::span<float>(size_t index, int64_t count)>
                  &locate);

  struct Weight {
    std::string name;
    /// Without it, only the number of values is checked.
    std::optional<std::vector<int64_t>> shape;
    std::span<const float> values;
  };
  enum class Mismatch : uint8_t { Allow, RefuseUnknown, RefuseAny };
  /// Returns the names of the parameters that were left out, and then the names
  /// that are unknown. The optimizer's state stays. A weight that comes without
  /// its adapter is taken to have it merged.
  std::pair<std::vector<std::string>, std::vector<std::string>>
  writeWeights(std::span<const Weight> weights, Mismatch mismatch);

  /// Writes what an output folder has of the model. `merges` replaces
  /// `--lora-merge`.
  void save(const std::filesystem::path &folder,
            std::optional<bool> merges = {});
  /// Whether the weights are no longer those that the program itself starts
  /// from.
  bool hasOtherWeights();

  /// These use the folder's `checkpoints`, as a run does.
  void saveCheckpoint(const std::filesystem::path &folder);
  void loadCheckpoint(const std::filesystem::path &folder);

private:
  /// Holds the trainer for one call, and collects what that prints as results.
  class Turn final : public Caller {
  public:
    enum class Purpose : uint8_t { Read, Change };
    Turn(EmbeddedTrainer &trainer, Purpose purpose);
    void takeResult(std::string_view text) override { results += text; }

    std::string results;

  private:
    std::unique_lock<std::recursive_timed_mutex> lock;
  };

  EmbeddedTrainer(const Program &program, Keywords keywords, bool isPretrained);

  ParsedKeywords parseForInference(Command command,
                                   const Keywords &given) const;
  /// The trainer's rules, with the columns and any tokenizer of `options`.
  DataRules describe(const RunOptions &options) const;
  void noteChange();
  std::optional<InitialWeights> holdWeights(const ParsedKeywords &run);
  void startRun(const TrainingPlan &plan, const RunOptions &options);

  const pid_t process;
  std::recursive_timed_mutex mutex;
  const Program program;
  const Keywords keywords;
  const ParsedKeywords own;
  const bool isPretrained;
  const int threads;
  const Hyperparameters numbers;
  Model model;
  std::optional<InitialWeights> initial;
  const LearningRate schedule;
  std::optional<BatchReader> reader;

  RunState state;
  /// Whether anything has trained or written the weights.
  bool hasChanged = false;
  /// Whether some weights are as they were drawn.
  bool hasFreshWeights = true;
  bool isFitting = false;
  /// The run that the weights have come from, while nothing else has changed
  /// them, and what it knows its initial weights by.
  struct LastRun {
    std::filesystem::path output;
    std::string identity;
  };
  std::optional<LastRun> lastRun;
  /// This is kept between steps only so that its memory is.
  Batch batch;
};

/// A schedule that follows from the length of the run cannot be the default
/// where that is unknown.
void defaultToConstantRate(ParsedKeywords &parsed);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_EMBEDDING_EMBEDDEDTRAINER_H
