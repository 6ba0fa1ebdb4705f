// Requests to the hub and to where it redirects them, through libcurl.

#ifndef COGWAY_LIB_HUB_HTTP_H
#define COGWAY_LIB_HUB_HTTP_H

#include "lib/Hub/Environment.h"
#include "runtime/Support/Error.h"

#include <functional>
#include <map>
#include <memory>
#include <string_view>

namespace cogway::hub {

/// The server gave no answer, or said that it cannot give one now.
class Unreachable : public runtime::Error {
public:
  Unreachable(const std::string &message, bool mayPass)
      : Error(message), mayPass(mayPass) {}

  /// Whether another try is worth while.
  bool mayPass;
};

struct Response {
  /// Takes a name in lower case. Empty if there is no such header.
  std::string get(const std::string &name) const;

  int64_t status = 0;
  /// A header of the hub's own, with "x-", counts from the first hop that has
  /// it. The others are those of the last.
  std::map<std::string, std::string> headers;
};

/// It keeps its connections open. The token goes only to the scheme, host and
/// port of the endpoint. Requests throw `Unreachable`.
class Http {
public:
  /// Takes the next bytes of a file, and their offset in it.
  using Consume = std::function<void(int64_t, std::string_view)>;

  explicit Http(Access access);

  const Access &getAccess() const { return access; }

  /// Follows redirects only until one describes the file that it leads to.
  Response head(const std::string &url);
  /// Asks for the file from `offset` on, but a server may send all of it.
  Response get(const std::string &url, int64_t offset, const Consume &consume);

private:
  struct Exchange;
  Response follow(std::string url, Exchange &exchange);
  void send(const std::string &url, Exchange &exchange);

  Access access;
  std::unique_ptr<void, void (*)(void *)> handle;
};

/// Percent-encodes all but letters, digits, "._-" and those of `kept`.
std::string escapeUrl(std::string_view text, std::string_view kept = "");

/// Calls `request` again, a few times and ever later, while it throws what may
/// pass. A try in which `progress` grew does not count.
void retry(const std::function<void()> &request, const int64_t &progress = 0);

} // namespace cogway::hub

#endif // COGWAY_LIB_HUB_HTTP_H
