#include "lib/Hub/Http.h"

#include "runtime/Support/Caller.h"
#include "runtime/Support/Text.h"

#include <curl/curl.h>
#include <unistd.h>

#include <array>
#include <cctype>
#include <thread>

using cogway::runtime::fail;

namespace cogway::hub {

std::string Response::get(const std::string &name) const {
  auto header = headers.find(name);
  return header == headers.end() ? "" : header->second;
}

/// One request, with its redirects.
struct Http::Exchange {
  static size_t receive(char *bytes, size_t, size_t size, void *self) {
    auto &exchange = *static_cast<Exchange *>(self);
    long status = 0;
    curl_easy_getinfo(exchange.curl, CURLINFO_RESPONSE_CODE, &status);
    if (status != 200 && status != 206)
      return size;
    // No exception may pass through libcurl.
    try {
      (*exchange.consume)((status == 206 ? exchange.offset : 0) +
                              exchange.received,
                          {bytes, size});
    } catch (...) {
      exchange.error = std::current_exception();
      return 0;
    }
    exchange.received += static_cast<int64_t>(size);
    return size;
  }

  void readResponse() {
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    response.status = status;
    std::erase_if(response.headers, [](const auto &header) {
      return !header.first.starts_with("x-");
    });
    for (curl_header *header = nullptr;
         (header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header));)
      response.headers.emplace(runtime::toLower(header->name), header->value);
  }

  CURL *curl;
  /// Null for a query of the headers alone.
  const Consume *consume = nullptr;
  int64_t offset = 0;
  int64_t received = 0;
  std::exception_ptr error{};
  Response response{};
};

Http::Http(Access access)
    : access(std::move(access)), handle(curl_easy_init(), curl_easy_cleanup) {
  if (!handle)
    fail("libcurl cannot start");
}

/// The scheme, host and port, and the slash after them.
static std::string getOrigin(const std::string &url) {
  return url.substr(0, url.find('/', url.find("//") + 2)) + '/';
}

static bool mayPass(CURLcode code) {
  return code == CURLE_COULDNT_CONNECT || code == CURLE_OPERATION_TIMEDOUT ||
         code == CURLE_PARTIAL_FILE || code == CURLE_GOT_NOTHING ||
         code == CURLE_SEND_ERROR || code == CURLE_RECV_ERROR ||
         code == CURLE_HTTP2 || code == CURLE_HTTP2_STREAM ||
         code == CURLE_SSL_CONNECT_ERROR;
}

/// A wheel's libcurl knows only where the system that built it keeps its
/// certificates. Null if there is no such file.
static const char *findSystemCertificates(CURL *curl) {
  const char *builtIn = nullptr;
  curl_easy_getinfo(curl, CURLINFO_CAINFO, &builtIn);
  for (const char *path : {builtIn, "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"})
    if (path && access(path, R_OK) == 0)
      return path;
  return nullptr;
}

void Http::send(const std::string &url, Exchange &exchange) {
  CURL *curl = handle.get();
  curl_easy_reset(curl);
  auto set = [&](CURLoption option, auto value) {
    if (CURLcode code = curl_easy_setopt(curl, option, value))
      fail("libcurl refuses an option: {}", curl_easy_strerror(code));
  };
  std::array<char, CURL_ERROR_SIZE> message{};
  set(CURLOPT_ERRORBUFFER, message.data());
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_PROTOCOLS_STR,
      access.endpoint.starts_with("https") ? "https" : "http,https");
  set(CURLOPT_USERAGENT, "cogway");
  set(CURLOPT_NOPROGRESS, 0L);
  set(
      CURLOPT_XFERINFOFUNCTION,
      +[](void *, curl_off_t, curl_off_t, curl_off_t, curl_off_t) -> int {
        return runtime::isInterrupted();
      });
  set(CURLOPT_CAINFO, access.certificateFile.empty()
                          ? findSystemCertificates(curl)
                          : access.certificateFile.c_str());
  if (!access.certificateFolder.empty())
    set(CURLOPT_CAPATH, access.certificateFolder.c_str());
  if (!access.token.empty() && url.starts_with(getOrigin(access.endpoint))) {
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, access.token.c_str());
  }
  if (exchange.consume) {
    set(CURLOPT_CONNECTTIMEOUT, long{access.stallSeconds});
    set(CURLOPT_LOW_SPEED_TIME, long{access.stallSeconds});
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_BUFFERSIZE, 1L << 19);
    set(CURLOPT_WRITEFUNCTION, &Exchange::receive);
    set(CURLOPT_WRITEDATA, &exchange);
    if (exchange.offset > 0)
      set(CURLOPT_RANGE, fmt::format("{}-", exchange.offset).c_str());
  } else {
    set(CURLOPT_NOBODY, 1L);
    set(CURLOPT_TIMEOUT, long{access.querySeconds});
  }

  CURLcode code = curl_easy_perform(curl);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, nullptr);
  runtime::checkInterrupt();
  if (exchange.error)
    std::rethrow_exception(exchange.error);
  if (code != CURLE_OK)
    throw Unreachable(message.front() ? message.data()
                                      : curl_easy_strerror(code),
                      mayPass(code));
  exchange.readResponse();
  if (int64_t status = exchange.response.status;
      status == 408 || status == 429 || status >= 500)
    throw Unreachable(fmt::format("the server answered with status {}", status),
                      /*mayPass=*/true);
}

Response Http::follow(std::string url, Exchange &exchange) {
  constexpr int kMostRedirects = 10;
  for (int hop = 0; hop <= kMostRedirects; ++hop) {
    send(url, exchange);
    const char *next = nullptr;
    curl_easy_getinfo(exchange.curl, CURLINFO_REDIRECT_URL, &next);
    if (!next || (!exchange.consume &&
                  exchange.response.headers.contains("x-linked-size")))
      return exchange.response;
    url = next;
  }
  fail("the server redirects more than {} times", kMostRedirects);
}

Response Http::head(const std::string &url) {
  Exchange exchange{handle.get()};
  return follow(url, exchange);
}

Response Http::get(const std::string &url, int64_t offset,
                   const Consume &consume) {
  Exchange exchange{handle.get(), &consume, offset};
  return follow(url, exchange);
}

std::string escapeUrl(std::string_view text, std::string_view kept) {
  std::string escaped;
  for (char c : text) {
    auto byte = static_cast<uint8_t>(c);
    if (std::isalnum(byte) || c == '.' || c == '_' || c == '-' ||
        kept.find(c) != std::string_view::npos)
      escaped += c;
    else
      escaped += fmt::format("%{:02X}", byte);
  }
  return escaped;
}

void retry(const std::function<void()> &request, const int64_t &progress) {
  constexpr int kMostFailures = 4;
  constexpr std::chrono::milliseconds kFirstWait{250};
  int64_t furthest = progress;
  for (int failures = 0;;) {
    try {
      return request();
    } catch (const Unreachable &error) {
      failures = progress > furthest ? 1 : failures + 1;
      furthest = std::max(furthest, progress);
      if (!error.mayPass || failures == kMostFailures)
        throw;
      std::this_thread::sleep_for(kFirstWait * (1 << (failures - 1)));
    }
  }
}

} // namespace cogway::hub
