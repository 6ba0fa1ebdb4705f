#include "runtime/Checkpoint/Checkpoint.h"

#include "runtime/Checkpoint/Checksum.h"
#include "runtime/Checkpoint/RankStates.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"
#include "runtime/Weights/Blocks.h"

#include <fmt/format.h>

#include <charconv>
#include <map>
#include <set>

namespace fs = std::filesystem;

namespace cogway::runtime {
namespace {

/// Raised whenever a run could no longer continue exactly from an older
/// checkpoint. That includes a change to the shuffle or the row keys.
constexpr std::string_view kVersion = "1";
constexpr const char *kVersionKey = "cogway_checkpoint_version";
/// The checksum of each slice.
constexpr const char *kSlicesKey = "slices";
constexpr const char *kLossScaleKey = "loss_scale";
constexpr std::string_view kSettingPrefix = "setting:";

constexpr std::string_view kNamePrefix = "step-";
constexpr std::string_view kSliceInfix = ".slice-";

std::string getFileName(int64_t step) {
  return fmt::format("{}{:09}.safetensors", kNamePrefix, step);
}

/// Calls `visit(key, field)` on each field of a `RunState`.
template <typename State, typename Visitor>
void visitFields(State &state, const Visitor &visit) {
  visit("step", state.step);
  visit("updates", state.updates);
  visit("skips_in_a_row", state.skipsInARow);
  visit("tokens", state.tokens);
  visit("loss", state.scores.loss);
  visit("seconds", state.seconds);
  if (state.lossScale) {
    visit(kLossScaleKey, state.lossScale->value);
    visit("clean_steps", state.lossScale->cleanSteps);
  }
}

/// The same for the fields that a checkpoint may lack.
template <typename State, typename Visitor>
void visitFigures(State &state, const Visitor &visit) {
  visit("others_updates", state.othersUpdates);
  visit("loop_steps", state.loopSteps);
  visit("label_loss", state.scores.labels.loss);
  visit("label_accuracy", state.scores.labels.accuracy);
  visit("example_loss", state.scores.examples.loss);
  visit("example_accuracy", state.scores.examples.accuracy);
  visit("examples_per_second", state.examplesPerSecond);
}

/// Reads the number at the start of `text`, if there is one.
template <typename Number>
bool parseNumber(std::string_view text, Number &number) {
  return std::from_chars(text.begin(), text.end(), number).ec == std::errc();
}

const std::string &lookUp(const Metadata &metadata, std::string_view key) {
  auto entry = metadata.find(key);
  if (entry == metadata.end())
    fail("its metadata lacks '{}'", key);
  return entry->second;
}

/// The checkpoints by step, newest first. Other files are not ours to touch.
std::map<int64_t, fs::path, std::greater<>>
listCheckpoints(const fs::path &folder) {
  std::map<int64_t, fs::path, std::greater<>> paths;
  if (!fs::is_directory(folder))
    return paths;
  for (const fs::directory_entry &entry : fs::directory_iterator(folder)) {
    std::string name = entry.path().filename();
    int64_t step = 0;
    if (name.starts_with(kNamePrefix) &&
        parseNumber(std::string_view(name).substr(kNamePrefix.size()), step) &&
        name == getFileName(step))
      paths.emplace(step, entry.path());
  }
  return paths;
}

std::string getSliceName(int64_t step, int64_t server) {
  return fmt::format("{}{:09}{}{}.safetensors", kNamePrefix, step, kSliceInfix,
                     server);
}

Metadata describe(const RunState &state, const Settings &settings) {
  Metadata metadata{{kVersionKey, std::string(kVersion)}};
  auto record = [&](const char *key, auto value) {
    metadata[key] = fmt::to_string(value);
  };
  visitFields(state, record);
  visitFigures(state, record);
  for (const auto &[name, value] : settings)
    metadata[std::string(kSettingPrefix) + name] = value;
  return metadata;
}

/// Keeps `count` checkpoints: that of `newest`, and those before it.
void removeOthers(const fs::path &folder, int64_t newest, int64_t count) {
  // One from a later step can only be a damaged one that was passed over.
  std::set<int64_t> kept;
  for (const auto &[step, path] : listCheckpoints(folder)) {
    if (step > newest || std::ssize(kept) == count)
      fs::remove(path);
    else
      kept.insert(step);
  }
  for (const fs::path &path :
       std::vector<fs::path>(fs::directory_iterator(folder), {})) {
    std::string name = path.filename();
    size_t infix = name.find(kSliceInfix);
    int64_t step = 0, server = 0;
    if (infix != std::string::npos && name.starts_with(kNamePrefix) &&
        parseNumber(name.substr(kNamePrefix.size()), step) &&
        parseNumber(name.substr(infix + kSliceInfix.size()), server) &&
        name == getSliceName(step, server) && !kept.contains(step))
      fs::remove(path);
  }
}

} // namespace

std::optional<Checkpoint> Checkpoint::findNewest(const fs::path &folder) {
  auto paths = listCheckpoints(folder);
  for (const auto &[step, path] : paths) {
    std::string version;
    try {
      Checkpoint checkpoint(path);
      version = atPlace(path.native(), [&] {
        return lookUp(checkpoint.file.getMetadata(), kVersionKey);
      });
      if (version == kVersion) {
        checkpoint.openTensors(/*verifies=*/true);
        return checkpoint;
      }
    } catch (const Error &error) {
      note("warning: ignoring a damaged checkpoint: {}", error.what());
      continue;
    }
    fail("{}: the checkpoint has format version {}, but this runtime reads "
         "version {}",
         path.native(), version, kVersion);
  }
  if (!paths.empty())
    fail("every checkpoint in {} is damaged. Remove them to start again",
         folder.native());
  return std::nullopt;
}

std::optional<Settings> Checkpoint::findSettings(const fs::path &folder) {
  for (const auto &[step, path] : listCheckpoints(folder)) {
    try {
      return Checkpoint(path).getSettings();
    } catch (const Error &) {
      // Resuming reports the damage.
      continue;
    }
  }
  return std::nullopt;
}

int64_t Checkpoint::findLastStep(const fs::path &folder) {
  auto paths = listCheckpoints(folder);
  return paths.empty() ? 0 : paths.begin()->first;
}

void Checkpoint::save(const fs::path &folder, Executor &executor,
                      const RunState &state, const Settings &settings,
                      int64_t kept) {
  StateList states = selectSavedStates(executor.getProgram());
  checkReplicasAgree(executor, states,
                     "That points to faulty hardware, so nothing is saved");
  Group &group = executor.getGroup();
  if (!group.isChief()) {
    for (const schema::State *saved : states)
      gatherState(executor, *saved, {});
    return;
  }

  std::vector<TensorInfo> tensors;
  for (const schema::State *saved : states)
    tensors.push_back(describeStored(*saved, group.getSize()));
  writeChecked(folder / getFileName(state.step), describe(state, settings),
               tensors, [&](size_t index, const Consumer &consume) {
                 gatherState(executor, *states[index], consume);
               });
  removeOthers(folder, state.step, kept);
}

std::string Checkpoint::saveSlice(const fs::path &folder, int64_t step,
                                  int64_t server, std::string_view endpoint,
                                  Executor &executor) {
  StateList states = selectSavedStates(executor.getProgram());
  Metadata metadata = catalogueBlocks(states);
  metadata["endpoint"] = endpoint;
  std::vector<TensorInfo> tensors;
  for (const schema::State *saved : states)
    tensors.push_back(describeState(*saved));
  return writeChecked(folder / getSliceName(step, server), metadata, tensors,
                      [&](size_t index, const Consumer &consume) {
                        streamState(executor, *states[index], consume);
                      });
}

void Checkpoint::saveSliced(const fs::path &folder,
                            std::span<const std::string> checksums,
                            const RunState &state, const Settings &settings,
                            int64_t kept) {
  Metadata metadata = describe(state, settings);
  metadata[kSlicesKey] = fmt::to_string(fmt::join(checksums, ","));
  writeChecked(folder / getFileName(state.step), metadata, {}, {});
  removeOthers(folder, state.step, kept);
}

StateList Checkpoint::selectSavedStates(const Program &program) {
  StateList states =
      selectStates(program, {schema::Role::Parameter, schema::Role::Optimizer});
  std::erase_if(states, std::mem_fn(&schema::State::frozen));
  return states;
}

void Checkpoint::openTensors(bool verifies) {
  if (verifies)
    verifyChecksum(file);
  std::vector<SafetensorsFile> files{file};
  if (auto slices = file.getMetadata().find(kSlicesKey);
      slices != file.getMetadata().end()) {
    files.clear();
    int64_t step = getState().step;
    for (std::string_view checksum : split(slices->second, ',')) {
      const SafetensorsFile &slice = files.emplace_back(
          file.getPath().parent_path() / getSliceName(step, std::ssize(files)));
      if (verifies && verifyChecksum(slice) != checksum)
        fail("{}: it is from another checkpoint", slice.getPath().native());
    }
  }
  tensors = atPlace(file.getPath().native(), [&] { return joinBlocks(files); });
}

RunState Checkpoint::getState() const {
  RunState state;
  if (file.getMetadata().contains(kLossScaleKey))
    state.lossScale.emplace();
  auto read = [&](const char *key, auto &field) {
    if (!parseNumber(lookUp(file.getMetadata(), key), field))
      fail("its '{}' is not a number", key);
  };
  atPlace(file.getPath().native(), [&] {
    visitFields(state, read);
    visitFigures(state, [&](const char *key, auto &field) {
      if (file.getMetadata().contains(key))
        read(key, field);
    });
  });
  return state;
}

Settings Checkpoint::getSettings() const {
  Settings settings;
  for (const auto &[key, value] : file.getMetadata())
    if (key.starts_with(kSettingPrefix))
      settings[key.substr(kSettingPrefix.size())] = value;
  return settings;
}

int64_t Checkpoint::checkStates(const StateList &states) const {
  int64_t ranks = 0;
  for (const schema::State *state : states) {
    auto found = tensors.find(getWholeName(*state));
    if (found == tensors.end())
      fail("it lacks the tensor '{}'", getWholeName(*state));
    const SavedTensor *tensor = &found->second;
    if (state->per_rank() && ranks == 0)
      ranks =
          tensor->shape.empty() ? 1 : std::max<int64_t>(tensor->shape[0], 1);
    TensorInfo wanted = describeStored(*state, ranks);
    if (tensor->shape != wanted.shape || tensor->type != wanted.type)
      fail("tensor '{}' is {}[{}], but the model needs {}[{}]", wanted.name,
           tensor->type, fmt::join(tensor->shape, ", "), wanted.type,
           fmt::join(wanted.shape, ", "));
  }
  return ranks;
}

void Checkpoint::restore(const Checkpoint *checkpoint, Executor &executor) {
  Group &group = executor.getGroup();
  StateList states = selectSavedStates(executor.getProgram());
  int64_t ranks = 0;
  group.together([&] {
    if (checkpoint)
      ranks = atPlace(checkpoint->file.getPath().native(),
                      [&] { return checkpoint->checkStates(states); });
  });
  ranks = group.follow(ranks);
  for (const schema::State *state : states)
    scatterState(executor, *state,
                 checkpoint ? &checkpoint->tensors.at(state->name()->str())
                            : nullptr,
                 ranks);
}

void Checkpoint::restoreBlocks(const fs::path &folder, int64_t step,
                               Executor &executor) {
  Checkpoint checkpoint(folder / getFileName(step));
  checkpoint.openTensors(/*verifies=*/false);
  StateList states = selectSavedStates(executor.getProgram());
  atPlace(checkpoint.file.getPath().native(),
          [&] { checkpoint.checkStates(states); });
  for (const schema::State *state : states)
    loadBlock(executor, *state,
              checkpoint.tensors.find(getWholeName(*state))->second);
}

} // namespace cogway::runtime
