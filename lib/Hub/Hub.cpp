#include "lib/Hub/Hub.h"

#include "lib/Hub/Snapshot.h"
#include "runtime/Support/Text.h"
#include "runtime/Tokenizer/TokenizerFiles.h"
#include "runtime/Weights/Folder.h"

#include <algorithm>

using namespace cogway::runtime;
namespace fs = std::filesystem;

namespace cogway::hub {

static Remote connect(const Name &name) {
  if (isOffline())
    throw Unreachable("HF_HUB_OFFLINE is set", /*mayPass=*/false);
  return Remote(name);
}

[[noreturn]] static void failAsUnreachable(std::string_view what,
                                           const Unreachable &error) {
  fail("{} not in the cache, {}, and the hub cannot be reached: {}", what,
       getCacheFolder().native(), error.what());
}

//===----------------------------------------------------------------------===//
// The config and the tokenizer
//===----------------------------------------------------------------------===//

static bool lacksKnownFile(const Snapshot &snapshot,
                           std::span<const std::string_view> files) {
  return !snapshot.has(kConfigFile) ||
         std::ranges::any_of(files, [&](std::string_view path) {
           return !snapshot.has(path) && snapshot.isListed(path) == true;
         });
}

/// transformers asks only for the files that the tokenizer's class may have.
/// So once it has loaded one, the files that it did not ask for do not matter.
static bool isComplete(const Snapshot &snapshot,
                       std::span<const std::string_view> files) {
  auto isKnown = [&](std::string_view path) {
    return snapshot.isListed(path).has_value();
  };
  return !lacksKnownFile(snapshot, files) &&
         (std::ranges::all_of(files, isKnown) ||
          (snapshot.has(kTokenizerFile) && isKnown(kTokenizerConfigFile) &&
           isKnown(kSpecialTokensFile) && isKnown(kAddedTokensFile)));
}

/// With no vocabulary, a language model would read its text as bytes.
static bool isUsable(const Snapshot &snapshot) {
  FileSet found;
  for (std::string_view path : kTokenizerFiles)
    if (snapshot.has(path))
      found.try_emplace(std::string(path));
  return snapshot.has(kConfigFile) && hasVocabulary(found);
}

static fs::path downloadModel(const Name &name,
                              std::span<const std::string_view> files) {
  Remote remote = connect(name);
  Snapshot snapshot(name.repository, remote.getCommit());
  for (std::string_view path : files)
    snapshot.fetch(remote, std::string(path));
  // Last, so that a download that was cut short never passes for a model.
  if (!snapshot.fetch(remote, kConfigFile))
    fail("it has no {}", kConfigFile);
  snapshot.setReference(name.revision);
  return snapshot.getFolder();
}

fs::path fetchModel(const Name &name, std::span<const std::string_view> files) {
  std::optional<Snapshot> cached = Snapshot::find(name);
  if (cached && isComplete(*cached, files))
    return cached->getFolder();
  try {
    return downloadModel(name, files);
  } catch (const Error &error) {
    // The cache may be read-only, or the token that filled it may be gone.
    if (cached && isUsable(*cached)) {
      note("warning: using {} as the cache has it, which may not be whole: {}",
           name.format(), error.what());
      return cached->getFolder();
    }
    if (const auto *unreachable = dynamic_cast<const Unreachable *>(&error))
      failAsUnreachable(cached ? "some of its files are" : "it is",
                        *unreachable);
    throw;
  }
}

//===----------------------------------------------------------------------===//
// The weights
//===----------------------------------------------------------------------===//

/// Of a snapshot that has the weights or their index. The paths are within it.
static std::vector<std::string> listWeights(const Snapshot &snapshot) {
  std::vector<std::string> paths;
  for (const fs::path &file : findWeightFiles(snapshot.getFolder())) {
    paths.push_back(file.lexically_normal().lexically_relative(
        snapshot.getFolder().lexically_normal()));
    if (file.extension() != ".safetensors" ||
        !std::ranges::all_of(split(paths.back(), '/'), isPlainWord))
      fail("{} names a shard that is no plain name of a safetensors file",
           kShardIndexFile);
  }
  return paths;
}

static bool hasAllWeights(const Snapshot &snapshot) {
  return snapshot.has(kWeightsFile) ||
         (snapshot.has(kShardIndexFile) &&
          std::ranges::all_of(listWeights(snapshot),
                              std::bind_front(&Snapshot::has, &snapshot)));
}

static void downloadWeights(const Name &name, const Snapshot &snapshot) {
  Remote remote = connect(name);
  if (snapshot.fetch(remote, kWeightsFile))
    return;
  if (snapshot.fetch(remote, kShardIndexFile)) {
    for (const std::string &path : listWeights(snapshot))
      if (!snapshot.fetch(remote, path))
        fail("{} names {}, which the model does not have", kShardIndexFile,
             path);
    return;
  }
  if (remote.find("pytorch_model.bin") ||
      remote.find("pytorch_model.bin.index.json"))
    fail(
        "it has only pickled weights, which can run code and are never "
        "downloaded. If you trust them, convert them to safetensors with this, "
        "and then use --model converted:\n"
        "  python -c \"import transformers as t; p = '{}'; "
        "getattr(t, t.AutoConfig.from_pretrained(p).architectures[0])"
        ".from_pretrained(p).save_pretrained('converted'); "
        "t.AutoTokenizer.from_pretrained(p).save_pretrained('converted')\"",
        name.repository);
  fail("it has no {}. For fresh weights, give {} as --model", kWeightsFile,
       (snapshot.getFolder() / kConfigFile).native());
}

bool isSnapshot(const fs::path &folder) {
  return Snapshot::identify(folder).has_value();
}

void fetchWeights(const fs::path &folder) {
  Name name = Snapshot::identify(folder).value();
  Snapshot snapshot(name.repository, name.revision);
  atPlace(fmt::format("cannot get the weights of {}", name.repository), [&] {
    try {
      if (!hasAllWeights(snapshot))
        downloadWeights(name, snapshot);
    } catch (const Unreachable &error) {
      failAsUnreachable("they are", error);
    }
  });
}

} // namespace cogway::hub
