// One model on its way to a plan or a program.

#ifndef COGWAY_LIB_DRIVER_COMPILATION_H
#define COGWAY_LIB_DRIVER_COMPILATION_H

#include "cogway/Driver/Plan.h"
#include "lib/Driver/Settings.h"
#include "lib/Driver/Source.h"
#include "runtime/Schema/Program_generated.h"
#include "runtime/Support/Stopwatch.h"

namespace cogway::driver {

/// The entry points to compile. Those that the model lacks are ignored.
using Entries = llvm::ArrayRef<const char *>;

/// `plan` and `compile` rewrite the model, so call only one of them, once.
class Compilation {
public:
  /// Checks the options and imports the model.
  explicit Compilation(const CompileOptions &options);

  const Machine &getMachine() const { return settings.machine; }

  /// `entries` must include those of training.
  Plan plan(Entries entries);

  /// Uses the cache. `withWeights` says whether the program is to start from
  /// the model's own weights, if it has any.
  std::vector<uint8_t> compile(Entries entries, bool withWeights);

private:
  void lowerToExec(Entries entries);
  std::unique_ptr<schema::ProgramT> generateCode(Entries entries);
  std::string describeInputs(Entries entries) const;
  std::unique_ptr<schema::RecipeT> makeRecipe(bool withWeights) const;

  runtime::Stopwatch stopwatch;
  CompileOptions options;
  Settings settings;
  Workspace workspace;
  Source source;
  Bounds bounds;
};

} // namespace cogway::driver

#endif // COGWAY_LIB_DRIVER_COMPILATION_H
