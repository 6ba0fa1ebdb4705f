// One commit of a model in Hugging Face's cache:
//
//   models--OWNER--MODEL/refs/REVISION             the commit
//   models--OWNER--MODEL/blobs/ETAG                a file's contents
//   models--OWNER--MODEL/snapshots/COMMIT/FILE     a link to its blob
//   models--OWNER--MODEL/.no_exist/COMMIT/FILE     the model has no such file
//   models--OWNER--MODEL/trees/COMMIT.json         all its files, if listed
//   .locks/models--OWNER--MODEL/ETAG.lock

#ifndef COGWAY_LIB_HUB_SNAPSHOT_H
#define COGWAY_LIB_HUB_SNAPSHOT_H

#include "lib/Hub/Remote.h"

namespace cogway::hub {

class Snapshot {
public:
  Snapshot(const std::string &repository, std::string commit);
  /// None if the cache does not know the commit of `name`.
  static std::optional<Snapshot> find(const Name &name);
  /// The name of the model, at its commit, if `folder` is one of the cache's.
  static std::optional<Name> identify(const std::filesystem::path &folder);

  std::filesystem::path getFolder() const;
  bool has(std::string_view path) const;
  /// Whether the model is known to have the file, or not to have it.
  std::optional<bool> isListed(std::string_view path) const;

  /// Downloads the file unless it is here. Returns false if the model has
  /// none. Other processes may do the same at the same time.
  bool fetch(Remote &remote, const std::string &path) const;
  /// Makes `revision` stand for this commit.
  void setReference(const std::string &revision) const;

private:
  std::filesystem::path model;
  std::string commit;
};

} // namespace cogway::hub

#endif // COGWAY_LIB_HUB_SNAPSHOT_H
