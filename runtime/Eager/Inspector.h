// Looks at each op's result in eager mode, for `--stop-on-non-finite` and
// `--dump`. `docs/debugging.md` describes both.

#ifndef COGWAY_RUNTIME_EAGER_INSPECTOR_H
#define COGWAY_RUNTIME_EAGER_INSPECTOR_H

#include "runtime/Command/Options.h"
#include "runtime/Eager/DumpFile.h"
#include "runtime/Executor/Executor.h"
#include "runtime/LossScale/LossScale.h"
#include "runtime/Weights/States.h"

#include <functional>
#include <optional>
#include <set>

namespace cogway::runtime {

/// Watches every call of the executor for as long as it exists. A value that is
/// not finite ends the call with an `Error`. Without either option, it does
/// nothing.
class Inspector {
public:
  /// Fails if the program is not eager, or if a pattern matches no tensor.
  Inspector(Executor &executor, const RunOptions &options);
  Inspector(const Inspector &) = delete;
  Inspector &operator=(const Inspector &) = delete;
  ~Inspector() { executor.setObserver(nullptr); }

  /// Calls `train`, which runs that step. A dump is written even if it fails.
  void watchStep(int64_t step, std::optional<LossScale> scale,
                 const std::function<void()> &train);

private:
  struct Step {
    int64_t number;
    std::optional<LossScale> scale;
    std::optional<DumpFile> dump = std::nullopt;
    /// Whether a gradient has, while the scale could still back off.
    bool hasOverflowed = false;
  };

  void chooseDumped();
  void observe(const schema::Entry &entry, const schema::Probe &probe);
  void report(const schema::Entry &entry, const schema::Probe &probe,
              const NonFinite &fault);
  void finishStep();

  Executor &executor;
  const RunOptions &options;
  std::set<const schema::Probe *> dumped;
  /// Empty during an evaluation.
  std::optional<Step> current;
  std::vector<std::byte> piece;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_EAGER_INSPECTOR_H
