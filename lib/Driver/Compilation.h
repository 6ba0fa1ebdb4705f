// One model on its way to a plan or a program.

#ifndef COGWAY_LIB_DRIVER_COMPILATION_H
#define COGWAY_LIB_DRIVER_COMPILATION_H

#include "cogway/Driver/Plan.h"
#include "lib/Driver/Search.h"
#include "runtime/Schema/Program_generated.h"
#include "runtime/Support/Stopwatch.h"

#include <map>

namespace cogway::driver {

/// Call only one of `plan` and `compile`, once.
class Compilation {
public:
  /// Checks the options and imports the model.
  explicit Compilation(const CompileOptions &options);

  const Machine &getMachine() const { return settings.machine; }
  const Source &getSource() const { return source; }

  /// `entries` must include those of training.
  Plan plan(Entries entries);

  /// Uses the cache. `withWeights` says whether the program is to start from
  /// the model's own weights, if it has any.
  std::vector<uint8_t> compile(Entries entries, bool withWeights);

private:
  std::unique_ptr<schema::ProgramT> generateCode(Search &search);
  /// As `Recipe.update_choices` holds them.
  std::map<std::string, std::string> listUpdateChoices() const;
  std::string describeInputs(Entries entries, const Search &search) const;
  std::unique_ptr<schema::RecipeT> makeRecipe(bool withWeights) const;

  runtime::Stopwatch stopwatch;
  CompileOptions options;
  Settings settings;
  Workspace workspace;
  Source source;
  /// As the options give them, until a program settles its micro-batch.
  Bounds bounds;
};

} // namespace cogway::driver

#endif // COGWAY_LIB_DRIVER_COMPILATION_H
