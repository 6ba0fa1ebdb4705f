#include "lib/Driver/Folder.h"

#include "runtime/Tokenizer/TokenizerFiles.h"

#include "llvm/Support/Regex.h"

namespace fs = std::filesystem;

namespace cogway::driver {

bool hasWeights(const fs::path &folder) {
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
  std::vector<std::string_view> names = runtime::listTokenizerFiles();
  names.insert(names.end(), {"chat_template.jinja", "generation_config.json"});
  std::vector<fs::path> found;
  // A broken link counts, so that reading it reports the fault.
  for (std::string_view name : names)
    if (fs::exists(fs::symlink_status(folder / name)))
      found.push_back(folder / name);
  return found;
}

} // namespace cogway::driver
