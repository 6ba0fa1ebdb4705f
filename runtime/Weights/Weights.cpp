#include "runtime/Weights/Weights.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"
#include "runtime/Weights/Folder.h"
#include "runtime/Weights/States.h"

#include <fmt/format.h>

#include <map>

namespace fs = std::filesystem;

namespace cogway::runtime {
namespace {

struct Located {
  const SafetensorsFile *file;
  const StoredTensor *tensor;
};

using TensorsByName = std::map<std::string_view, Located>;

/// Removes from `unclaimed` the tensor that `state` loads from. A tied weight
/// may be stored under both its names, so equal copies are removed too.
std::optional<Located> claim(TensorsByName &unclaimed,
                             const schema::State &state) {
  std::optional<Located> found;
  auto claimName = [&](const flatbuffers::String *name) {
    auto entry = unclaimed.find(name->string_view());
    if (entry == unclaimed.end() ||
        (found && !found->tensor->hasSameBytes(*entry->second.tensor)))
      return;
    found = found.value_or(entry->second);
    unclaimed.erase(entry);
  };
  claimName(state.name());
  for (const flatbuffers::String *alias : *state.aliases())
    claimName(alias);
  return found;
}

} // namespace

void loadWeights(StateStore &store, const fs::path &folder,
                 const std::function<void()> &drawFresh,
                 std::string_view prefix) {
  std::vector<fs::path> paths = getWeightFiles(folder);
  std::vector<SafetensorsFile> files(paths.begin(), paths.end());
  TensorsByName unclaimed;
  for (const SafetensorsFile &file : files)
    for (const StoredTensor &tensor : file.getTensors())
      unclaimed.emplace(tensor.name, Located{&file, &tensor});

  std::vector<std::pair<const schema::State *, Located>> matches;
  std::vector<std::string> missing;
  std::vector<std::string> heads;
  for (const schema::State *state :
       selectStates(store.getProgram(), {schema::Role::Parameter})) {
    if (!state->name()->string_view().starts_with(prefix))
      heads.push_back(state->name()->str());
    else if (std::optional<Located> source = claim(unclaimed, *state))
      matches.emplace_back(state, *source);
    else
      missing.push_back(state->name()->str());
  }
  std::vector<std::string> unused;
  for (const auto &entry : unclaimed)
    unused.emplace_back(entry.first);

  if (matches.empty() && !missing.empty())
    fail("{} has none of the model's weights. The model needs {}; the folder "
         "has {}",
         folder.native(), formatBriefly(missing),
         unused.empty() ? "no tensors" : formatBriefly(unused));
  if (!missing.empty() || !heads.empty())
    drawFresh();
  for (const auto &[state, source] : matches)
    atPlace(source.file->getPath().native(),
            [&] { loadState(store, *state, *source.tensor); });

  note("Loaded {} from {}", formatCount(std::ssize(matches), "tensor"),
       folder.native());
  if (!missing.empty())
    note("  Missing, so starting fresh: {}", fmt::join(missing, ", "));
  if (!heads.empty())
    note("  Heads, so starting fresh: {}", fmt::join(heads, ", "));
  if (!unused.empty())
    note("  Unused: {}", formatBriefly(unused));
}

void saveWeights(StateStore &store, const fs::path &folder,
                 std::string_view prefix) {
  StateList states =
      selectStates(store.getProgram(), {schema::Role::Parameter});
  std::erase_if(states, [&](const schema::State *state) {
    return !state->name()->string_view().starts_with(prefix);
  });
  // transformers refuses a file that does not name its framework.
  saveStates(store, states, {{"format", "pt"}}, folder / kWeightsFile);
}

} // namespace cogway::runtime
