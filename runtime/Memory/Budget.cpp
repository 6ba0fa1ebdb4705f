#include "runtime/Memory/Budget.h"

#include "runtime/ABI/Names.h"
#include "runtime/CPU/Host.h"
#include "runtime/Memory/Allowances.h"
#include "runtime/Memory/Resident.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"

#include <algorithm>

namespace cogway::runtime {

/// Null unless the program has a plan for the host's memory. A GPU's budget is
/// for the device's, which the program alone decides.
static const schema::MemoryPlan *findHostPlan(const Program &program) {
  return isForGpu(*program->executable()) ? nullptr
                                          : program.getRecipe().memory();
}

static bool isOverBudget(const schema::MemoryPlan *plan, int64_t bytes) {
  return plan && plan->budget_bytes() > 0 && bytes > plan->budget_bytes();
}

static int64_t getWorkerBytes(const Program &program) {
  return addSizes(getScratchBytes(*program->executable()), kWorkerStackBytes);
}

int fitThreads(const Program &program, int requested, int sharers) {
  int threads =
      requested > 0 ? requested : std::max(getUsableCores() / sharers, 1);
  const schema::MemoryPlan *plan = findHostPlan(program);
  if (!plan || plan->budget_bytes() == 0)
    return threads;
  int64_t each = getWorkerBytes(program);
  int64_t room =
      plan->budget_bytes() - (plan->peak_bytes() - plan->scratch_bytes());
  int64_t most = std::max<int64_t>(room / each, 1);
  if (threads <= most)
    return threads;
  std::string cause =
      fmt::format("the memory budget of {} has room for {}, as each takes {}",
                  formatBytes(plan->budget_bytes()),
                  formatCount(most, "thread"), formatBytes(each));
  if (requested > 0)
    fail("--threads is {}, but {}", requested, cause);
  note("warning: not all {} cores are used: {}", threads, cause);
  return static_cast<int>(most);
}

static int64_t getBatchBytes(const schema::Recipe &recipe) {
  int64_t examples =
      (recipe.batch_size() + recipe.ranks() - 1) / recipe.ranks();
  int64_t tokens = multiplySizes(examples, recipe.max_length());
  if (recipe.batch_tokens() > 0)
    tokens = std::min(tokens, recipe.batch_tokens());
  bool translates = recipe.task()->string_view() == abi::task::kTranslate;
  return getBatchBytes(examples, tokens, translates ? 2 : 1,
                       recipe.max_predictions());
}

void checkRoomToTrain(const Program &program, int threads, int64_t capacity,
                      bool ownsProcess) {
  const schema::MemoryPlan *plan = findHostPlan(program);
  const schema::Recipe &recipe = program.getRecipe();
  releaseFreeMemory();
  int64_t held = ownsProcess ? getResidentBytes() : 0;
  int64_t needed = program->arena_bytes();
  if (plan)
    for (int64_t bytes : {held, kStreamingBytes,
                          hasServers(program)  ? 2 * kOutboxBytes
                          : recipe.ranks() > 1 ? 2 * kMpiStagingBytes
                                               : 0,
                          multiplySizes(threads, getWorkerBytes(program)),
                          getBatchBytes(recipe)})
      needed = addSizes(needed, bytes);
  if (needed > capacity)
    fail("training needs {} of memory, but this machine has {}. Compile with a "
         "smaller --memory-budget",
         formatBytes(needed), formatBytes(capacity));
  if (isOverBudget(plan, needed))
    fail("with this data and {}, training needs {} more than its memory budget "
         "of {}: the process already holds {}. Compile with a larger "
         "--memory-budget",
         formatCount(threads, "thread"),
         formatBytes(needed - plan->budget_bytes()),
         formatBytes(plan->budget_bytes()), formatBytes(held));
}

void reportPeakMemory(const Program &program) {
  const schema::MemoryPlan *plan = findHostPlan(program);
  int64_t peak = getPeakResidentBytes();
  if (!plan || peak == 0)
    return;
  if (isOverBudget(plan, peak))
    note("warning: resident memory peaked at {}, over the budget of {}",
         formatBytes(peak), formatBytes(plan->budget_bytes()));
  else
    note("Resident memory peaked at {}, of {} planned", formatBytes(peak),
         formatBytes(plan->peak_bytes()));
}

void reportCompilerMemory(const Program &program, int64_t bytes) {
  if (const schema::MemoryPlan *plan = findHostPlan(program);
      isOverBudget(plan, bytes))
    note("warning: the compiler took {}, over the memory budget of {}, and has "
         "given it all back. A binary from `cogway compile` needs no compiler",
         formatBytes(bytes), formatBytes(plan->budget_bytes()));
}

} // namespace cogway::runtime
