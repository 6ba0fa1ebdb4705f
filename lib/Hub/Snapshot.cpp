#include "lib/Hub/Snapshot.h"

#include "lib/Hub/Download.h"
#include "runtime/Support/Files.h"
#include "runtime/Support/Json.h"
#include "runtime/Support/Text.h"

#include <fcntl.h>
#include <sys/file.h>

using namespace cogway::runtime;
namespace fs = std::filesystem;

namespace cogway::hub {

static constexpr std::string_view kPrefix = "models--";

static fs::path getModelFolder(std::string repository) {
  if (size_t slash = repository.find('/'); slash != std::string::npos)
    repository.replace(slash, 1, "--");
  return getCacheFolder() / repository.insert(0, kPrefix);
}

Snapshot::Snapshot(const std::string &repository, std::string commit)
    : model(getModelFolder(repository)), commit(std::move(commit)) {}

std::optional<Snapshot> Snapshot::find(const Name &name) {
  std::string commit = name.revision;
  if (fs::path reference = getModelFolder(name.repository) / "refs" / commit;
      !isCommit(commit) && fs::is_regular_file(reference)) {
    MappedFile file(reference);
    std::string_view text = file.getContents();
    commit = trim(takeLine(text));
  }
  if (!isCommit(commit))
    return std::nullopt;
  return Snapshot(name.repository, commit);
}

std::optional<Name> Snapshot::identify(const fs::path &folder) {
  std::string repository = folder.parent_path().parent_path().filename();
  std::string commit = folder.filename();
  if (!repository.starts_with(kPrefix) || !isCommit(commit))
    return std::nullopt;
  repository.erase(0, kPrefix.size());
  if (size_t slash = repository.find("--"); slash != std::string::npos)
    repository.replace(slash, 2, "/");
  std::error_code absent;
  if (!fs::equivalent(folder, Snapshot(repository, commit).getFolder(), absent))
    return std::nullopt;
  return Name::parse(repository + '@' + commit);
}

fs::path Snapshot::getFolder() const { return model / "snapshots" / commit; }

bool Snapshot::has(std::string_view path) const {
  return fs::exists(getFolder() / path);
}

std::optional<bool> Snapshot::isListed(std::string_view path) const {
  if (fs::exists(fs::symlink_status(getFolder() / path)))
    return true;
  if (fs::exists(model / ".no_exist" / commit / path))
    return false;
  // As in huggingface_hub, a listing that cannot be read is none.
  try {
    MappedFile listing(model / "trees" / (commit + ".json"));
    return JsonObject::parse(listing.getContents())
        .getObject("files")
        .has(path);
  } catch (const Error &) {
    return std::nullopt;
  }
}

/// The system releases it however the process ends.
static void lock(const OpenFile &file, const std::string &path) {
  if (flock(file.getDescriptor(), LOCK_EX | LOCK_NB) == 0)
    return;
  if (errno == EWOULDBLOCK)
    note("waiting for another download of {}", path);
  if (flock(file.getDescriptor(), LOCK_EX) != 0)
    failWithErrno("lock", file.getPath().native());
}

bool Snapshot::fetch(Remote &remote, const std::string &path) const {
  if (has(path))
    return true;
  if (isListed(path) == false)
    return false;
  std::optional<RemoteFile> file = remote.find(path);
  if (!file) {
    fs::path marker = model / ".no_exist" / commit / path;
    createFolder(marker.parent_path());
    writeFileAtomically(marker, "");
    return false;
  }

  fs::path blob = model / "blobs" / file->etag;
  fs::path link = getFolder() / path;
  fs::path locks = model.parent_path() / ".locks" / model.filename();
  for (const fs::path &folder : {blob.parent_path(), link.parent_path(), locks})
    createFolder(folder);
  OpenFile guard(locks / (file->etag + ".lock"), O_RDWR | O_CREAT);
  lock(guard, path);
  if (!fs::exists(blob))
    download(remote, *file, blob);
  if (!fs::exists(link)) {
    fs::remove(link);
    fs::create_symlink(blob.lexically_relative(link.parent_path()), link);
  }
  return true;
}

void Snapshot::setReference(const std::string &revision) const {
  if (isCommit(revision))
    return;
  fs::path reference = model / "refs" / revision;
  createFolder(reference.parent_path());
  writeFileAtomically(reference, commit);
}

} // namespace cogway::hub
