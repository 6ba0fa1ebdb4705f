#include "lib/Driver/Folder.h"

#include "lib/Hub/Hub.h"
#include "lib/Hub/Snapshot.h"
#include "runtime/Support/Error.h"
#include "runtime/Tokenizer/TokenizerFiles.h"
#include "runtime/Weights/Adapters.h"
#include "runtime/Weights/Folder.h"

#include "llvm/Support/Regex.h"

namespace fs = std::filesystem;

namespace cogway::driver {

static std::vector<std::string_view> listCompanionFiles() {
  std::vector names(runtime::kTokenizerFiles.begin(),
                    runtime::kTokenizerFiles.end());
  names.insert(names.end(), {"chat_template.jinja", "generation_config.json"});
  return names;
}

fs::path findModel(const std::string &model) {
  if (fs::exists(model))
    return model;
  std::string place = fmt::format(
      "cannot read the model {}: there is no such file or folder", model);
  std::optional<hub::Name> name = hub::Name::parse(model);
  if (!name)
    runtime::fail("{}", place);
  return runtime::atPlace(place + ". As a name on the hub", [&] {
    return hub::fetchModel(*name, listCompanionFiles());
  });
}

fs::path findBaseModel(const fs::path &folder) {
  if (!runtime::hasAdapters(folder) ||
      !runtime::findWeightFiles(folder).empty())
    return folder;
  auto [name, revision] = runtime::AdapterConfig::read(folder).base;
  if (!revision.empty() && !fs::exists(name))
    name += '@' + revision;
  return runtime::atPlace((folder / runtime::kAdapterConfigFile).native() +
                              ": base_model_name_or_path",
                          [&] { return fs::canonical(findModel(name)); });
}

std::string getHubName(const fs::path &folder) {
  return hub::Snapshot::identify(folder).value_or(hub::Name()).repository;
}

bool hasMoreThanConfig(const fs::path &folder) {
  return hub::isSnapshot(folder) || hasWeights(folder) || hasTokenizer(folder);
}

bool hasWeights(const fs::path &folder) {
  if (hub::isSnapshot(folder))
    hub::fetchWeights(folder);
  llvm::Regex weights(
      R"(\.(safetensors|h5|msgpack|gguf)|model.*\.(bin|pt|ckpt))");
  return std::ranges::any_of(
      fs::directory_iterator(folder), [&](const fs::directory_entry &entry) {
        return weights.match(entry.path().filename().native());
      });
}

bool hasTokenizer(const fs::path &folder) {
  runtime::FileSet files;
  for (const fs::path &path : findCompanionFiles(folder))
    files.try_emplace(path.filename());
  return runtime::hasVocabulary(files);
}

std::vector<fs::path> findCompanionFiles(const fs::path &folder) {
  std::vector<fs::path> found;
  // A broken link counts, so that reading it reports the fault.
  for (std::string_view name : listCompanionFiles())
    if (fs::exists(fs::symlink_status(folder / name)))
      found.push_back(folder / name);
  return found;
}

} // namespace cogway::driver
