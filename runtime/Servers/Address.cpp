#include "runtime/Servers/Address.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"

#include <arpa/inet.h>

#include <charconv>

namespace cogway::runtime {

Address Address::parse(std::string_view text) {
  text = trim(text);
  size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon),
                   digits = text.substr(colon + 1);
  uint16_t port = 0;
  auto [stop, error] = std::from_chars(digits.begin(), digits.end(), port);
  bool isBracketed = host.starts_with('[') && host.ends_with(']');
  if (colon == std::string_view::npos || host.empty() || error != std::errc() ||
      stop != digits.end() ||
      host.find_first_of(isBracketed ? "/" : "/:") != std::string_view::npos)
    fail("'{}' is not an address, such as 127.0.0.1:7000 or [::1]:7000", text);
  return {toLower(host), port};
}

bool Address::isLoopback() const {
  in_addr ip{};
  return host == "localhost" || host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &ip) == 1 &&
          ntohl(ip.s_addr) >> 24 == IN_LOOPBACKNET);
}

} // namespace cogway::runtime
