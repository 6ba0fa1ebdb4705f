#include "runtime/Training/OutputFolder.h"

#include "runtime/Model/ClassNames.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Json.h"
#include "runtime/Tokenizer/TokenizerFiles.h"
#include "runtime/Weights/Folder.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <utility>
#include <vector>

namespace fs = std::filesystem;

namespace cogway::runtime {

static constexpr const char *kMetrics = "metrics.jsonl";
static constexpr const char *kTrace = "summaries/trace.json";
static constexpr const char *kLossCurve = "loss.svg";
static constexpr const char *kSummaries = "summaries";
static constexpr const char *kSummary = "summaries/training_summary.txt";
/// TensorBoard reads any file with "tfevents" in its name.
static constexpr const char *kEvents = "summaries/events.out.tfevents.0.cogway";
static constexpr const char *kEncoder = "encoder";
/// Also what shows that a folder is a run's.
static constexpr const char *kLock = "checkpoints/cogway.lock";

FileSet listModelFiles(const schema::Recipe &recipe, const DataRules &rules) {
  FileSet files = rules.tokenizerFiles;
  for (const schema::File *file : *recipe.files())
    if (!isTokenizerFile(file->name()->string_view()))
      files[file->name()->str()] = asChars(asSpan(*file->contents()));

  if (auto config = files.find(kConfigFile);
      config != files.end() && hasClasses(rules.task))
    config->second = setClassNames(config->second, rules.classes);
  return files;
}

static void checkNothingIsReplaced(const fs::path &path,
                                   std::vector<std::string> names) {
  names.insert(names.end(), {kMetrics, kLossCurve, kTrace, kSummary,
                             fs::path(kEncoder) / kWeightsFile});
  for (const std::string &name : names)
    if (fs::exists(fs::symlink_status(path / name)))
      fail("{} is not the folder of a Cogway run, and training would overwrite "
           "its {}. Choose another --output",
           path.native(), name);
}

/// Readies `path` for a run, and returns its lock file.
static fs::path prepare(const fs::path &path,
                        const std::vector<std::string> &modelFiles) {
  createFolder(path);
  if (!fs::exists(path / kLock))
    checkNothingIsReplaced(path, modelFiles);
  createFolder(path / OutputFolder::kCheckpoints);
  createFolder(path / kSummaries);
  return path / kLock;
}

OutputFolder::OutputFolder(fs::path path, FileSet files,
                           const schema::Recipe &recipe,
                           const InitialWeights &initial, bool takesOver)
    : recipe(recipe), initial(initial), path(std::move(path)),
      modelFiles(std::move(files)),
      lock(prepare(this->path,
                   listExportedFiles(modelFiles, recipe.adapters() != nullptr)),
           O_RDWR | O_CREAT) {
  // The system releases this lock however the process ends.
  if (flock(lock.getDescriptor(), LOCK_EX | LOCK_NB) != 0 && !takesOver) {
    if (errno == EWOULDBLOCK)
      fail("another run is using {}", this->path.native());
    failWithErrno("lock", lock.getPath().native());
  }
  for (const char *folder : {".", kCheckpoints, kSummaries})
    AtomicFile::removeLeftovers(this->path / folder);
}

fs::path OutputFolder::getMetrics() const { return path / kMetrics; }
fs::path OutputFolder::getEvents() const { return path / kEvents; }
fs::path OutputFolder::getTrace() const { return path / kTrace; }

void OutputFolder::saveModel(StateStore &weights,
                             const fs::path &folder) const {
  exportModel(initial.describe(weights), modelFiles, folder, /*merges=*/false);
}

void OutputFolder::saveLossCurve(std::string_view svg) const {
  writeFileAtomically(path / kLossCurve, svg);
}

void OutputFolder::saveEncoder(StateStore &weights) const {
  std::string prefix = flatbuffers::GetString(recipe.encoder_prefix());
  if (prefix.empty())
    return;
  FileSet files = modelFiles;
  // The architecture that it names has heads.
  if (auto config = files.find(kConfigFile); config != files.end())
    config->second =
        replaceMembers(config->second, JsonWriter().addNull("architectures"));
  writeFiles(path / kEncoder, files);
  saveWeights(initial.describe(weights), path / kEncoder, prefix);
}

void OutputFolder::markFinished(StateStore &weights,
                                std::string_view summary) const {
  exportModel(initial.describe(weights), modelFiles, path, merges());
  writeFileAtomically(path / kSummary, summary);
}

bool OutputFolder::hasFinalForm() const {
  return isExported(path, recipe.adapters() && !merges() && initial.areBase());
}

void OutputFolder::markUnfinished() const { fs::remove(path / kSummary); }

std::optional<std::string> OutputFolder::readSummary(const fs::path &path) {
  if (!fs::exists(path / kSummary) ||
      !(isExported(path, false) || isExported(path, true)))
    return std::nullopt;
  return std::string(MappedFile(path / kSummary).getContents());
}

} // namespace cogway::runtime
