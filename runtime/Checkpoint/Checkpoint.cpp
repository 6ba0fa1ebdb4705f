#include "runtime/Checkpoint/Checkpoint.h"

#include "runtime/Checkpoint/RankStates.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Hash.h"
#include "runtime/Support/Text.h"

#include <fmt/format.h>

#include <charconv>
#include <map>

namespace fs = std::filesystem;

namespace cogway::runtime {
namespace {

/// Raised whenever a run could no longer continue exactly from an older
/// checkpoint. That includes a change to the shuffle or the row keys.
constexpr std::string_view kVersion = "1";
constexpr const char *kVersionKey = "cogway_checkpoint_version";
constexpr const char *kChecksumKey = "checksum";
constexpr const char *kLossScaleKey = "loss_scale";
constexpr std::string_view kSettingPrefix = "setting:";

constexpr std::string_view kNamePrefix = "step-";
constexpr int kCheckpointsKept = 2;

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

/// The same for the fields that only reports use. A checkpoint may lack them.
template <typename State, typename Visitor>
void visitFigures(State &state, const Visitor &visit) {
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

// The checksum covers the rest of the metadata and then, in order of name, each
// tensor's description and bytes.

Hasher startChecksum(const Metadata &metadata) {
  Hasher hasher;
  for (const auto &[key, value] : metadata) {
    if (key != kChecksumKey) {
      hasher.addField(key);
      hasher.addField(value);
    }
  }
  return hasher;
}

void addDescription(Hasher &hasher, const TensorInfo &tensor) {
  hasher.addField(tensor.name);
  hasher.addField(tensor.type);
  hasher.addField(asChars(std::span(tensor.shape)));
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
        atPlace(path.native(), [&] { checkpoint.verifyChecksum(); });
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

void Checkpoint::save(const fs::path &folder, Executor &executor,
                      const RunState &state, const Settings &settings) {
  StateList states = selectSavedStates(executor.getProgram());
  checkReplicasAgree(executor, states,
                     "That points to faulty hardware, so nothing is saved");
  Group &group = executor.getGroup();
  if (!group.isChief()) {
    for (const schema::State *saved : states)
      gatherState(executor, *saved, {});
    return;
  }

  Metadata metadata{{kVersionKey, std::string(kVersion)}};
  auto record = [&](const char *key, auto value) {
    metadata[key] = fmt::to_string(value);
  };
  visitFields(state, record);
  visitFigures(state, record);
  for (const auto &[name, value] : settings)
    metadata[std::string(kSettingPrefix) + name] = value;

  std::vector<TensorInfo> tensors;
  for (const schema::State *saved : states)
    tensors.push_back(describeStored(*saved, group.getSize()));
  Hasher hasher = startChecksum(metadata);
  // A checksum has a fixed length, so the header can be written before it is
  // known.
  auto makeHeader = [&] {
    metadata[kChecksumKey] = hasher.getHex();
    return makeSafetensorsHeader(tensors, metadata);
  };
  AtomicFile file(folder / getFileName(state.step));
  file.write(makeHeader());
  for (size_t index = 0; index < states.size(); ++index) {
    addDescription(hasher, tensors[index]);
    gatherState(executor, *states[index], [&](std::string_view piece) {
      hasher.add(piece);
      file.write(piece);
    });
  }
  file.rewriteStart(makeHeader());
  file.commit();

  // One from a later step can only be a damaged one that was passed over.
  int kept = 0;
  for (const auto &[step, path] : listCheckpoints(folder))
    if (step > state.step || ++kept > kCheckpointsKept)
      fs::remove(path);
}

StateList Checkpoint::selectSavedStates(const Program &program) {
  return selectStates(program,
                      {schema::Role::Parameter, schema::Role::Optimizer});
}

void Checkpoint::verifyChecksum() const {
  Hasher hasher = startChecksum(file.getMetadata());
  for (const StoredTensor &tensor : file.getTensors()) {
    addDescription(hasher, tensor);
    tensor.stream([&](std::string_view piece) { hasher.add(piece); });
  }
  if (hasher.getHex() != lookUp(file.getMetadata(), kChecksumKey))
    fail("its checksum is wrong");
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
    const StoredTensor *tensor = file.find(state->name()->string_view());
    if (!tensor)
      fail("it lacks the tensor '{}'", state->name()->string_view());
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
                 checkpoint
                     ? checkpoint->file.find(state->name()->string_view())
                     : nullptr,
                 ranks);
}

} // namespace cogway::runtime
