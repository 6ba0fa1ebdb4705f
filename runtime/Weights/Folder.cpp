#include "runtime/Weights/Folder.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Files.h"
#include "runtime/Support/Hash.h"
#include "runtime/Support/Json.h"
#include "runtime/Weights/Adapters.h"

#include <algorithm>
#include <set>

namespace fs = std::filesystem;

namespace cogway::runtime {

static std::vector<fs::path> findShards(const fs::path &index) {
  MappedFile file(index);
  std::set<fs::path> shards;
  atPlace(index.native(), [&] {
    JsonObject map =
        JsonObject::parse(file.getContents()).getObject("weight_map");
    for (const std::string &tensor : map.getNames()) {
      // Only the name is judged. Hugging Face's cache links to files elsewhere.
      fs::path shard = map.getString(tensor);
      if (shard.is_absolute() || std::ranges::count(shard, "..") != 0)
        fail("the shard '{}' is outside the model's folder", shard.native());
      shards.insert(index.parent_path() / shard);
    }
    if (shards.empty())
      fail("it names no shard");
  });
  return {shards.begin(), shards.end()};
}

/// True of a broken link too, so that reading it reports the fault.
static bool isListed(const fs::path &path) {
  return fs::exists(fs::symlink_status(path));
}

std::vector<fs::path> findWeightFiles(const fs::path &folder) {
  if (isListed(folder / kWeightsFile))
    return {folder / kWeightsFile};
  if (isListed(folder / kShardIndexFile))
    return findShards(folder / kShardIndexFile);
  for (const char *name : {"pytorch_model.bin", "pytorch_model.bin.index.json"})
    if (isListed(folder / name))
      fail("{0}: pickled weights cannot be read. Convert them to safetensors "
           "with:\n  python -c \"import transformers as t; p = '{1}'; "
           "getattr(t, t.AutoConfig.from_pretrained(p).architectures[0])"
           ".from_pretrained(p).save_pretrained(p)\"",
           (folder / name).native(), folder.native());
  return {};
}

std::vector<fs::path> getWeightFiles(const fs::path &folder) {
  if (!fs::is_directory(folder))
    fail("cannot read weights from {}: {}", folder.native(),
         fs::exists(folder) ? "it is not a folder" : "there is no such folder");
  std::vector<fs::path> files = findWeightFiles(folder);
  if (files.empty())
    fail("cannot read weights from {}: it has no {}", folder.native(),
         kWeightsFile);
  return files;
}

std::string hashBaseWeights(const fs::path &folder) {
  Hasher hasher;
  for (const fs::path &path : getWeightFiles(folder))
    hasher.addFile(MappedFile(path));
  return hasher.getHex();
}

bool holdsWeights(const fs::path &folder) {
  return hasAdapters(folder) || !findWeightFiles(folder).empty();
}

std::string hashWeights(const fs::path &folder) {
  if (!hasAdapters(folder))
    return hashBaseWeights(folder);
  Hasher hasher;
  for (const char *name : {kAdapterConfigFile, kAdaptersFile})
    hasher.addFile(MappedFile(folder / name));
  return hasher.getHex();
}

} // namespace cogway::runtime
