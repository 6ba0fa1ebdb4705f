#include "runtime/Weights/Export.h"

#include "runtime/ABI/Names.h"
#include "runtime/Weights/Folder.h"
#include "runtime/Weights/ReplacedWeights.h"
#include "runtime/Weights/States.h"

#include <algorithm>
#include <set>

namespace fs = std::filesystem;

namespace cogway::runtime {

static constexpr const char *kAdaptersFolder = "adapters";

static const schema::Adapters *findAdapters(const TrainedModel &model) {
  return model.recipe ? model.recipe->adapters() : nullptr;
}

static AdapterConfig describe(const schema::Adapters &adapters) {
  return {.base = {},
          .task = "",
          .rank = adapters.rank(),
          .alpha = adapters.alpha(),
          .dropout = adapters.dropout(),
          .isInOut = adapters.is_in_out()};
}

static StateList listParameters(const TrainedModel &model) {
  return selectStates(model.store.getProgram(), {schema::Role::Parameter});
}

/// Null unless `weight` has an adapter.
static const schema::State *findPart(const TrainedModel &model,
                                     const schema::State &weight,
                                     std::string_view part) {
  if (!findAdapters(model) || getShape(weight).size() != 2)
    return nullptr;
  return findByName(
      model.store.getProgram()->states(),
      std::string(abi::adapter::getModule(weight.name()->string_view()))
          .append(part));
}

void streamWeight(const TrainedModel &model, const schema::State &state,
                  const FloatConsumer &consume) {
  std::optional<AdapterProduct> product;
  if (const schema::State *down = findPart(model, state, abi::adapter::kDown))
    product.emplace(
        describe(*findAdapters(model)), readFloats(model.store, *down),
        readFloats(model.store, *findPart(model, state, abi::adapter::kUp)));
  auto write = [&](int64_t first, std::span<float> piece) {
    if (product)
      product->addTo(first, piece);
    consume(first, piece);
  };
  if (!state.frozen())
    streamFloats(model.store, state, consume);
  else if (model.replaced && model.replaced->has(state))
    model.replaced->stream(model.store, state, write);
  else if (model.initial && model.initial->has(state))
    model.initial->stream(state, write);
  else
    streamFloats(model.store, state, write);
}

static void saveTensors(const TrainedModel &model, const StateList &states,
                        std::string_view namePrefix, Metadata metadata,
                        const fs::path &path) {
  std::vector<TensorInfo> tensors;
  for (const schema::State *state : states) {
    TensorInfo &tensor = tensors.emplace_back(describeState(*state));
    tensor.name.insert(0, namePrefix);
    tensor.bytes *= tensor.type == "F32" ? 1 : 2;
    tensor.type = "F32";
  }
  // transformers refuses a file that does not name its framework.
  metadata["format"] = "pt";
  AtomicFile file(path);
  file.write(makeSafetensorsHeader(tensors, metadata));
  for (const schema::State *state : states)
    streamWeight(model, *state, [&](int64_t, std::span<float> piece) {
      file.write(asChars(piece));
    });
  file.commit();
}

void saveWeights(const TrainedModel &model, const fs::path &folder,
                 std::string_view prefix) {
  StateList states = listParameters(model);
  std::erase_if(states, [&](const schema::State *state) {
    std::string_view name = state->name()->string_view();
    return !name.starts_with(prefix) ||
           (findAdapters(model) && abi::adapter::isPart(name));
  });
  saveTensors(model, states, "", {}, folder / kWeightsFile);
}

/// The largest module that holds the parameter `name`, and none that is frozen.
static std::string findTrainedModule(const std::string &name,
                                     const StateList &frozen) {
  for (size_t end = name.find('.'); end != std::string::npos;
       end = name.find('.', end + 1))
    if (std::ranges::none_of(frozen, [&](const schema::State *state) {
          return state->name()->string_view().starts_with(
              name.substr(0, end + 1));
        }))
      return name.substr(0, end);
  return name;
}

static void saveAdapters(const TrainedModel &model, FileSet files,
                         const fs::path &folder) {
  AdapterConfig config = describe(*findAdapters(model));
  config.base = model.initial->getBase();
  for (auto [task, spelling] : abi::adapter::kTasks)
    if (model.recipe->task()->string_view() == task)
      config.task = spelling;

  StateList trained, frozen;
  for (const schema::State *state : listParameters(model))
    (state->frozen() ? frozen : trained).push_back(state);
  std::set<std::string> whole;
  for (const schema::State *state : trained) {
    std::string name = state->name()->str();
    if (name.ends_with(abi::adapter::kDown))
      config.adapted.push_back(
          name.substr(0, name.size() - abi::adapter::kDown.size()));
    else if (!abi::adapter::isPart(name))
      whole.insert(findTrainedModule(name, frozen));
  }
  config.trained.assign(whole.begin(), whole.end());

  if (auto node = files.extract(kConfigFile))
    files[kAdaptedConfigFile] = node.mapped();
  files[kAdapterConfigFile] = config.format();
  writeFiles(folder, files);
  saveTensors(model, trained, kAdapterPrefix,
              {{kBaseHashKey, model.initial->getBaseHash()}},
              folder / kAdaptersFile);
}

void exportModel(const TrainedModel &model, const FileSet &files,
                 const fs::path &folder, bool merges) {
  // Adapters on weights that no folder holds would be of no use without them.
  if (findAdapters(model) && model.initial && !model.replaced) {
    // The same run may have been saved in the other form, and transformers
    // would add the adapters to weights that have them already.
    if (!merges && fs::exists(folder / kWeightsFile))
      fs::remove_all(folder / kAdaptersFolder);
    for (const char *name : merges
                                ? std::vector{kAdapterConfigFile, kAdaptersFile,
                                              kAdaptedConfigFile}
                                : std::vector{kWeightsFile, kConfigFile})
      fs::remove(folder / name);
    saveAdapters(model, files, merges ? folder / kAdaptersFolder : folder);
    if (!merges)
      return;
  }
  writeFiles(folder, files);
  saveWeights(model, folder);
}

bool isExported(const fs::path &folder, bool hasAdaptersOnly) {
  return fs::exists(folder / (hasAdaptersOnly ? kAdaptersFile : kWeightsFile));
}

std::vector<std::string> listExportedFiles(const FileSet &files,
                                           bool hasAdapters) {
  std::vector<std::string> names{kWeightsFile, kShardIndexFile, kAdaptersFile,
                                 kAdapterConfigFile};
  if (hasAdapters)
    names.insert(names.end(), {kAdaptedConfigFile, kAdaptersFolder});
  for (const auto &[name, contents] : files)
    names.push_back(name);
  return names;
}

} // namespace cogway::runtime
