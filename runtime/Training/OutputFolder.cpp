#include "runtime/Training/OutputFolder.h"

#include "runtime/Support/Error.h"
#include "runtime/Weights/Folder.h"
#include "runtime/Weights/Weights.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <utility>
#include <vector>

namespace fs = std::filesystem;

namespace cogway::runtime {

static constexpr const char *kMetrics = "metrics.jsonl";
static constexpr const char *kSummaries = "summaries";
static constexpr const char *kSummary = "summaries/training_summary.txt";
/// Also what shows that a folder is a run's.
static constexpr const char *kLock = "checkpoints/cogway.lock";

static void checkNothingIsReplaced(const fs::path &path,
                                   const schema::Recipe &recipe) {
  std::vector<std::string> names{kWeightsFile, kShardIndexFile, kMetrics,
                                 kSummary};
  for (const schema::File *file : *recipe.files())
    names.push_back(file->name()->str());
  for (const std::string &name : names)
    if (fs::exists(fs::symlink_status(path / name)))
      fail("{} is not the folder of a Cogway run, and training would overwrite "
           "its {}. Choose another --output",
           path.native(), name);
}

/// Readies `path` for a run, and returns its lock file.
static fs::path prepare(const fs::path &path, const schema::Recipe &recipe) {
  createFolder(path);
  if (!fs::exists(path / kLock))
    checkNothingIsReplaced(path, recipe);
  createFolder(path / OutputFolder::kCheckpoints);
  createFolder(path / kSummaries);
  return path / kLock;
}

OutputFolder::OutputFolder(fs::path path, const schema::Recipe &recipe)
    : path(std::move(path)),
      lock(prepare(this->path, recipe), O_RDWR | O_CREAT) {
  // The system releases this lock however the process ends.
  if (flock(lock.getDescriptor(), LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK)
      fail("another run is using {}", this->path.native());
    failWithErrno("lock", lock.getPath().native());
  }
  for (const char *folder : {".", kCheckpoints, kSummaries})
    AtomicFile::removeLeftovers(this->path / folder);
}

fs::path OutputFolder::getMetrics() const { return path / kMetrics; }

void OutputFolder::markFinished(Executor &executor,
                                std::string_view summary) const {
  for (const schema::File *file : *executor.getProgram().getRecipe().files())
    writeFileAtomically(path / file->name()->string_view(),
                        asChars(asSpan(*file->contents())));
  saveWeights(executor, path);
  writeFileAtomically(path / kSummary, summary);
}

void OutputFolder::markUnfinished() const { fs::remove(path / kSummary); }

std::optional<std::string> OutputFolder::readSummary(const fs::path &path) {
  if (!fs::exists(path / kSummary) || !fs::exists(path / kWeightsFile))
    return std::nullopt;
  return std::string(MappedFile(path / kSummary).getContents());
}

} // namespace cogway::runtime
