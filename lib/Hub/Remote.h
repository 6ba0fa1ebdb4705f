// The files of one commit of a model, as the hub has them.

#ifndef COGWAY_LIB_HUB_REMOTE_H
#define COGWAY_LIB_HUB_REMOTE_H

#include "lib/Hub/Http.h"
#include "lib/Hub/Name.h"
#include "runtime/Weights/Folder.h"

namespace cogway::hub {

struct RemoteFile {
  /// Within the model.
  std::string path;
  /// The name of its blob: Git's hash of a small file, or the SHA-256 of a
  /// large one.
  std::string etag;
  int64_t size;
};

using runtime::kConfigFile;

/// Its errors say what the user can do about a refusal.
class Remote {
public:
  /// Finds the commit of `name`. Fails unless that has a config.
  explicit Remote(Name name);

  const Name &getName() const { return name; }
  const std::string &getCommit() const { return commit; }

  /// None if the model has no such file.
  std::optional<RemoteFile> find(const std::string &path);
  /// One try, which may throw `Unreachable`.
  void read(const RemoteFile &file, int64_t offset,
            const Http::Consume &consume);

private:
  std::string getUrl(const std::string &path) const;
  Response query(const std::string &path);
  [[noreturn]] void failAsRefused(const Response &response) const;

  Name name;
  Http http;
  std::string commit;
};

} // namespace cogway::hub

#endif // COGWAY_LIB_HUB_REMOTE_H
