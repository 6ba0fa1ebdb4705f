#include "runtime/Eager/Inspector.h"

#include "runtime/ABI/Names.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Patterns.h"
#include "runtime/Support/Text.h"

#include <fmt/format.h>

#include <algorithm>

namespace cogway::runtime {

static std::string getName(const schema::Probe &probe) {
  return probe.tensor()->name()->str();
}

/// The probes of training that have a name, in the order in which they run.
static std::vector<const schema::Probe *> listNamed(const Program &program) {
  std::vector<const schema::Probe *> probes;
  for (const schema::Entry *entry : *program->entries()) {
    if (entry->name()->string_view() == abi::entry::kEval)
      continue;
    for (const schema::Command *command : *entry->commands())
      if (const schema::Dispatch *dispatch = command->action_as_Dispatch();
          dispatch && dispatch->probes())
        for (const schema::Probe *probe : *dispatch->probes())
          if (!getName(*probe).empty())
            probes.push_back(probe);
  }
  return probes;
}

/// Turns an index in row-major order into one for each dimension.
static std::vector<int64_t> unflatten(int64_t index,
                                      std::vector<int64_t> shape) {
  for (auto size = shape.rbegin(); size != shape.rend(); ++size)
    index /= std::exchange(*size, index % *size);
  return shape;
}

Inspector::Inspector(Executor &executor, const RunOptions &options)
    : executor(executor), options(options) {
  if (!options.stopOnNonFinite && options.dump.empty())
    return;
  if (!executor.getProgram().getRecipe().is_eager())
    fail("{} needs a program that is compiled with --mode eager",
         options.stopOnNonFinite ? "--stop-on-non-finite" : "--dump");
  chooseDumped();
  executor.setObserver(std::bind_front(&Inspector::observe, this));
}

void Inspector::chooseDumped() {
  std::vector<const schema::Probe *> probes = listNamed(executor.getProgram());
  for (const std::string &pattern : options.dump) {
    std::vector<std::string> others;
    for (const schema::Probe *probe : probes) {
      if (std::string name = getName(*probe); matchesPattern(pattern, name))
        dumped.insert(probe);
      else
        others.push_back(std::move(name));
    }
    if (others.size() == probes.size())
      fail("--dump: '{}' matches no tensor. The program has {}", pattern,
           formatBriefly(others));
  }
}

void Inspector::watchStep(int64_t step, std::optional<LossScale> scale,
                          const std::function<void()> &train) {
  current = Step{.number = step, .scale = scale};
  if (!dumped.empty() && step % options.dumpEvery == 0 &&
      executor.getGroup().isChief())
    current->dump.emplace();
  try {
    train();
  } catch (const Error &) {
    finishStep();
    throw;
  }
  finishStep();
}

void Inspector::finishStep() {
  std::optional<Step> step = std::exchange(current, std::nullopt);
  if (!step->dump)
    return;
  Metadata metadata{{"format", "pt"}, {"step", fmt::to_string(step->number)}};
  if (step->scale)
    metadata["loss_scale"] = fmt::to_string(step->scale->value);
  step->dump->write(std::filesystem::path(options.output) / "dumps" /
                        fmt::format("step-{:09}.safetensors", step->number),
                    metadata);
}

void Inspector::observe(const schema::Entry &entry,
                        const schema::Probe &probe) {
  bool dumps = current && current->dump && dumped.contains(&probe);
  bool checks = options.stopOnNonFinite &&
                !(probe.is_gradient() && current && current->hasOverflowed);
  if (!dumps && !checks)
    return;

  schema::Element element = probe.tensor()->element();
  std::vector<int64_t> shape = executor.getShape(probe);
  int64_t elementBytes = getElementBytes(element);
  int64_t bytes = getTensorBytes(shape, elementBytes);
  if (dumps)
    current->dump->addTensor(
        {getName(probe), getTypeName(element), shape, bytes}, elementBytes);
  std::optional<NonFinite> fault;
  for (int64_t start = 0; start < bytes; start += kPieceBytes) {
    piece.resize(std::min(kPieceBytes, bytes - start));
    executor.readProbe(probe, piece, start);
    if (dumps)
      current->dump->append(piece);
    if (!checks || fault)
      continue;
    fault = findNonFinite(asChars(std::span(piece)), element,
                          probe.may_be_infinite());
    if (fault)
      fault->index += start / elementBytes;
  }
  if (fault)
    report(entry, probe, *fault);
}

void Inspector::report(const schema::Entry &entry, const schema::Probe &probe,
                       const NonFinite &fault) {
  std::vector<int64_t> shape = executor.getShape(probe);
  std::string what =
      fmt::format("{} gave {} at [{}] of {}[{}], in the entry point '{}'",
                  probe.source()->string_view(), fault.value,
                  fmt::join(unflatten(fault.index, shape), ", "),
                  toLower(getTypeName(probe.tensor()->element())),
                  fmt::join(shape, ", "), entry.name()->string_view());
  if (current && current->scale && current->scale->canBackOff() &&
      probe.is_gradient()) {
    current->hasOverflowed = true;
    note("Step {} overflows at a loss scale of {}: {}", current->number,
         current->scale->value, what);
    return;
  }

  if (!getName(probe).empty())
    what += fmt::format("\nnote: --dump knows it as '{}'", getName(probe));
  if (std::optional<std::string> name =
          findNonFinite(executor, selectStates(executor.getProgram(),
                                               {schema::Role::Parameter})))
    what += fmt::format("\nnote: the parameter '{}' is not finite", *name);
  if (current)
    fail("training stopped at step {}: {}", current->number, what);
  fail("the evaluation stopped: {}", what);
}

} // namespace cogway::runtime
