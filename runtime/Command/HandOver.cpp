#include "runtime/Command/HandOver.h"

#include "runtime/Memory/Resident.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <sstream>

namespace cogway::runtime {

/// Starts the stub's first argument. The numbers follow, with spaces between.
static constexpr std::string_view kMarker = "--handed-over=";

void handOver(const std::filesystem::path &stub,
              std::span<const uint8_t> program, double compileSeconds,
              std::span<const char *const> arguments) {
  // The file has no name. The stub keeps it open, for any ranks that it starts.
  int descriptor = memfd_create("cogway-program", 0);
  if (descriptor < 0)
    failWithErrno("create", "a file in memory for the program");
  OpenFile(fmt::format("/proc/self/fd/{}", descriptor), O_WRONLY)
      .write(asChars(program));

  std::string added =
      fmt::format("{}{} {} {} {}", kMarker, getpid(), descriptor,
                  compileSeconds, getPeakResidentBytes());
  std::vector<const char *> next(arguments.begin(), arguments.end());
  next.insert(next.begin() + 1, added.c_str());
  next.push_back(nullptr);
  execv(stub.c_str(), const_cast<char *const *>(next.data()));
  failWithErrno("run", stub.native());
}

std::optional<HandedOver> takeOver(std::vector<const char *> &arguments) {
  if (arguments.size() < 2 ||
      !std::string_view(arguments[1]).starts_with(kMarker))
    return std::nullopt;
  std::istringstream numbers(arguments[1] + kMarker.size());
  int holder = -1, descriptor = -1;
  double seconds = 0;
  int64_t bytes = 0;
  if (!(numbers >> holder >> descriptor >> seconds >> bytes))
    fail("{} is for `cogway` alone to give", arguments[1]);
  arguments.erase(arguments.begin() + 1);

  bool isOwn = holder == getpid();
  MappedFile file(fmt::format(
      "/proc/{}/fd/{}", isOwn ? "self" : fmt::to_string(holder), descriptor));
  std::string_view contents = file.getContents();
  return HandedOver{Program({contents.begin(), contents.end()}), seconds,
                    isOwn ? bytes : 0};
}

} // namespace cogway::runtime
