#include "lib/Hub/Remote.h"

#include <charconv>

using cogway::runtime::fail;

namespace cogway::hub {

Remote::Remote(Name name) : name(std::move(name)), http(Access::read()) {
  Response response = query(kConfigFile);
  if (response.status >= 400)
    failAsRefused(response);
  commit = response.get("x-repo-commit");
  if (!isCommit(commit))
    fail("{} does not answer as a model hub does: it names no commit",
         http.getAccess().endpoint);
}

std::string Remote::getUrl(const std::string &path) const {
  return fmt::format(
      "{}/{}/resolve/{}/{}", http.getAccess().endpoint, name.repository,
      escapeUrl(commit.empty() ? name.revision : commit), escapeUrl(path, "/"));
}

Response Remote::query(const std::string &path) {
  Response response;
  retry([&] { response = http.head(getUrl(path)); });
  return response;
}

void Remote::failAsRefused(const Response &response) const {
  const Access &access = http.getAccess();
  std::string code = response.get("x-error-code");
  const char *advice = access.token.empty()
                           ? "set HF_TOKEN, or run `hf auth login`"
                           : "check that your token may read it";
  if (code == "GatedRepo")
    fail("the model is gated. Accept its terms at {}/{}, and {}",
         access.endpoint, name.repository, advice);
  if (code == "RevisionNotFound")
    fail("the model has no revision '{}'", name.revision);
  if (code == "EntryNotFound" && commit.empty())
    fail("it has no {}, so it is not a model of transformers", kConfigFile);
  // The hub does not tell a missing model from a private one.
  if (response.status == 401 || response.status == 403 ||
      response.status == 404)
    fail("{} has no such model, or does not let you read it (status {}). Check "
         "the name, and if the model is private, {}",
         access.endpoint, response.status, advice);
  fail("{} answered with status {}", access.endpoint, response.status);
}

std::optional<RemoteFile> Remote::find(const std::string &path) {
  Response response = query(path);
  if (response.status == 404)
    return std::nullopt;
  if (response.status >= 400)
    failAsRefused(response);
  auto getEither = [&](const char *linked, const char *own) {
    return response.get(response.headers.contains(linked) ? linked : own);
  };
  RemoteFile file{path, getEither("x-linked-etag", "etag"), -1};
  if (file.etag.starts_with("W/"))
    file.etag.erase(0, 2);
  std::erase(file.etag, '"');
  std::string size = getEither("x-linked-size", "content-length");
  std::from_chars(size.data(), size.data() + size.size(), file.size);
  if (!isPlainWord(file.etag) || file.size < 0)
    fail("{} gives no usable hash and size for {}", http.getAccess().endpoint,
         path);
  return file;
}

void Remote::read(const RemoteFile &file, int64_t offset,
                  const Http::Consume &consume) {
  Response response = http.get(getUrl(file.path), offset, consume);
  if (response.status != 200 && response.status != 206)
    failAsRefused(response);
}

} // namespace cogway::hub
