// Prints the bytes a second that gRPC moves between two processes, on one
// stream over loopback, with the best size of message. Nothing reads or writes
// them.

#include "runtime/Memory/Resident.h"
#include "runtime/Servers/Grpc.h"
#include "runtime/Support/Stopwatch.h"
#include "runtime/Support/Text.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>

using namespace cogway::runtime;

static constexpr double kPatience = 60;
static constexpr int64_t kBytes = int64_t{1} << 30;
static constexpr std::array kMessageBytes{64 << 10, 256 << 10, 1 << 20,
                                          kMostMessageBytes};

/// The two sides take turns, as in a push and a pull. Returns the best rate.
static double exchange(Connection &connection, bool startsBySending) {
  double best = 0;
  for (int size : kMessageBytes) {
    Stopwatch stopwatch;
    for (bool sends : {startsBySending, !startsBySending}) {
      for (int64_t done = 0; done < kBytes; done += size) {
        if (sends)
          connection.send(Packet(size), /*hasMore=*/false, kPatience);
        else
          connection.receive(kPatience);
      }
    }
    best = std::max(best, 2 * kBytes / stopwatch.getSeconds());
  }
  return best;
}

int main() {
  return reportErrors([] {
    // No buffer is to be faulted in twice.
    keepFreeMemory(kBytes);
    std::array<int, 2> ends{};
    if (pipe(ends.data()) != 0)
      failWithErrno("create", "a pipe");
    Address address{"127.0.0.1", 0};
    if (fork() == 0) {
      auto listener = getGrpc().listen(address, std::nullopt, kPatience);
      int port = listener->getPort();
      if (write(ends[1], &port, sizeof port) < 0)
        failWithErrno("write to", "a pipe");
      exchange(*listener->accept(), /*startsBySending=*/false);
      return 0;
    }
    if (read(ends[0], &address.port, sizeof address.port) < 0)
      failWithErrno("read", "a pipe");
    double rate = exchange(*getGrpc().connect(address, std::nullopt, kPatience),
                           /*startsBySending=*/true);
    printResult(fmt::format("{}\n", rate));
    wait(nullptr);
    return 0;
  });
}
