#include "lib/Hub/Environment.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Files.h"
#include "runtime/Support/Text.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

using cogway::runtime::fail;
namespace fs = std::filesystem;

namespace cogway::hub {

/// The first of them that is set and not empty. Otherwise empty.
static std::string getVariable(std::initializer_list<const char *> names) {
  for (const char *name : names)
    // NOLINTNEXTLINE(concurrency-mt-unsafe)
    if (const char *value = std::getenv(name); value && *value)
      return value;
  return "";
}

static bool isOn(std::initializer_list<const char *> names) {
  std::string value = runtime::toLower(getVariable(names));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

static fs::path getUserFolder() {
  if (std::string home = getVariable({"HOME"}); !home.empty())
    return home;
  const passwd *user = getpwuid(getuid()); // NOLINT(concurrency-mt-unsafe)
  return user ? user->pw_dir : "/";
}

static fs::path getPath(std::initializer_list<const char *> names,
                        const fs::path &fallback) {
  std::string value = getVariable(names);
  if (value.starts_with("~/"))
    return getUserFolder() / value.substr(2);
  return value.empty() ? fallback : fs::absolute(value);
}

static fs::path getHome() {
  fs::path caches = getPath({"XDG_CACHE_HOME"}, getUserFolder() / ".cache");
  return getPath({"HF_HOME"}, caches / "huggingface");
}

fs::path getCacheFolder() {
  return getPath({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, getHome() / "hub");
}

bool isOffline() { return isOn({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}); }

bool showsProgress() {
  return isatty(STDERR_FILENO) && !isOn({"HF_HUB_DISABLE_PROGRESS_BARS"});
}

static int64_t getSeconds(const char *name) {
  // libcurl turns down much more than the longest.
  constexpr int64_t kDefault = 10, kLongest = 1'000'000;
  std::string text = getVariable({name});
  int64_t seconds = 0;
  const char *end = text.data() + text.size();
  auto [stop, error] = std::from_chars(text.data(), end, seconds);
  if (!text.empty() && (error != std::errc() || stop != end || seconds < 0))
    fail("{} must be a whole number of seconds, but is '{}'", name, text);
  return seconds == 0 ? kDefault : std::min(seconds, kLongest);
}

static std::string getToken() {
  if (isOn({"HF_HUB_DISABLE_IMPLICIT_TOKEN"}))
    return "";
  std::string origin = "HF_TOKEN";
  std::string text = getVariable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  if (fs::path file = getPath({"HF_TOKEN_PATH"}, getHome() / "token");
      text.empty() && fs::exists(file)) {
    origin = file;
    text = runtime::MappedFile(file).getContents();
  }
  std::erase_if(text, [](char c) { return c == '\r' || c == '\n'; });
  std::string_view token = runtime::trim(text);
  if (!std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; }))
    fail("the token in {} has a character that no token has", origin);
  return std::string(token);
}

Access Access::read() {
  std::string endpoint = getVariable({"HF_ENDPOINT"});
  if (endpoint.empty())
    endpoint = "https://huggingface.co";
  if (!endpoint.starts_with("https://") && !endpoint.starts_with("http://"))
    fail("HF_ENDPOINT must start with https:// or http://, but is '{}'",
         endpoint);
  return {.endpoint = endpoint.substr(0, endpoint.find_last_not_of('/') + 1),
          .token = getToken(),
          .certificateFile = getVariable(
              {"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}),
          .certificateFolder = getVariable({"SSL_CERT_DIR"}),
          .querySeconds = getSeconds("HF_HUB_ETAG_TIMEOUT"),
          .stallSeconds = getSeconds("HF_HUB_DOWNLOAD_TIMEOUT")};
}

} // namespace cogway::hub
