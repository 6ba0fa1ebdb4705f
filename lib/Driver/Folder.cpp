#include "lib/Driver/Folder.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/Regex.h"

namespace fs = std::filesystem;

namespace cogway::driver {

/// Any one of these makes a tokenizer.
static constexpr std::array kVocabularyFiles{
    "tokenizer.json",  "vocab.json",   "vocab.txt",
    "tokenizer.model", "spiece.model", "source.spm"};

static constexpr std::array kOtherCompanionFiles{
    "merges.txt",        "tokenizer_config.json", "special_tokens_map.json",
    "added_tokens.json", "chat_template.jinja",   "generation_config.json",
    "target.spm",        "target_vocab.json"};

static std::vector<fs::path> findFiles(const fs::path &folder,
                                       llvm::ArrayRef<const char *> names) {
  std::vector<fs::path> found;
  // A broken link counts, so that reading it reports the fault.
  for (const char *name : names)
    if (fs::exists(fs::symlink_status(folder / name)))
      found.push_back(folder / name);
  return found;
}

bool hasWeights(const fs::path &folder) {
  llvm::Regex weights(
      R"(\.(safetensors|h5|msgpack|gguf)|model.*\.(bin|pt|ckpt))");
  return std::ranges::any_of(
      fs::directory_iterator(folder), [&](const fs::directory_entry &entry) {
        return weights.match(entry.path().filename().native());
      });
}

bool hasTokenizer(const fs::path &folder) {
  return !findFiles(folder, kVocabularyFiles).empty();
}

std::vector<fs::path> findCompanionFiles(const fs::path &folder) {
  std::vector<fs::path> files = findFiles(folder, kVocabularyFiles);
  llvm::append_range(files, findFiles(folder, kOtherCompanionFiles));
  return files;
}

} // namespace cogway::driver
