#include "runtime/Servers/LocalJob.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Signals.h"
#include "runtime/Support/Stopwatch.h"
#include "runtime/Support/Text.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

// This process has no other thread.
// NOLINTBEGIN(concurrency-mt-unsafe)

namespace cogway::runtime {
namespace {

/// Once a job is over, how long its other processes get to say why and to end.
constexpr double kSecondsToEnd = 5;

struct Child {
  std::string name;
  bool isServer;
  pid_t id;
  /// As a shell would report it.
  std::optional<int> status{};
  bool wasKilled = false;

  bool hasFailed() const { return wasKilled || status == 1; }
};

class Supervisor {
public:
  Supervisor() {
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    for (int signal : kStopSignals)
      sigaddset(&awaited, signal);
    std::signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &awaited, &before);
  }
  Supervisor(const Supervisor &) = delete;
  Supervisor &operator=(const Supervisor &) = delete;

  ~Supervisor() {
    for (const Child &child : children) {
      if (!child.status) {
        kill(child.id, SIGKILL);
        waitpid(child.id, nullptr, 0);
      }
    }
  }

  void start(bool isServer, int number, const std::function<int()> &body) {
    std::string name =
        fmt::format("{} {}", isServer ? "server" : "trainer", number);
    pid_t parent = getpid(), id = fork();
    if (id < 0)
      failWithErrno("start", name);
    if (id > 0)
      return children.push_back({name, isServer, id});
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
      _exit(1);
    prctl(PR_SET_NAME, name.c_str());
    sigprocmask(SIG_SETMASK, &before, nullptr);
    _exit(reportErrors(body));
  }

  int await(bool isAsynchronous) {
    std::optional<Stopwatch> sinceOver;
    while (!std::ranges::all_of(children, hasEnded) &&
           (!sinceOver || sinceOver->getSeconds() < kSecondsToEnd)) {
      timespec tick{0, 100'000'000};
      if (int signal = sigtimedwait(&awaited, nullptr, &tick);
          signal > 0 && signal != SIGCHLD)
        passOn(signal);
      reap();
      // Servers that no job has begun on would wait for ever.
      if (std::ranges::all_of(children, [](const Child &child) {
            return child.isServer || child.hasFailed();
          }))
        break;
      if (!sinceOver && isOver(isAsynchronous))
        sinceOver.emplace();
    }
    return conclude(isAsynchronous);
  }

private:
  static bool hasEnded(const Child &child) { return child.status.has_value(); }

  void passOn(int signal) {
    interruption = signal;
    for (const Child &child : children)
      if (!child.isServer && !child.status)
        kill(child.id, signal);
  }

  void reap() {
    for (Child &child : children) {
      int status = 0;
      if (child.status || waitpid(child.id, &status, WNOHANG) <= 0)
        continue;
      child.wasKilled = WIFSIGNALED(status);
      child.status =
          child.wasKilled ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
      if (child.wasKilled && interruption == 0)
        note("{} was ended by signal {} ({})", child.name, WTERMSIG(status),
             strsignal(WTERMSIG(status)));
    }
  }

  bool isOver(bool isAsynchronous) const {
    return std::ranges::any_of(children, [&](const Child &child) {
      return child.isServer ? hasEnded(child)
                            : child.hasFailed() && !isAsynchronous;
    });
  }

  /// The chief's status, which is that of the first trainer left. A server ends
  /// well only if the chief has.
  int conclude(bool isAsynchronous) const {
    int status = -1;
    for (const Child &child : children) {
      bool hasEndedWell = child.status && !child.hasFailed();
      if (!hasEndedWell && (child.isServer || !isAsynchronous))
        return interruption == 0 ? 1 : 128 + interruption;
      if (hasEndedWell && !child.isServer && status < 0)
        status = *child.status;
    }
    return status < 0 ? 1 : status;
  }

  sigset_t awaited{}, before{};
  std::vector<Child> children;
  int interruption = 0;
};

/// Nothing if the server ends before it listens.
std::optional<Address> startServer(Supervisor &supervisor, const LocalJob &job,
                                   int number) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0)
    failWithErrno("start", "a server");
  supervisor.start(/*isServer=*/true, number, [&] {
    return job.serve(number, [&](const Address &address) {
      std::string text = address.str();
      if (write(ends[1], text.data(), text.size()) < 0)
        failWithErrno("report", "the server's address");
    });
  });
  close(ends[1]);
  std::array<char, 64> text{};
  ssize_t length = read(ends[0], text.data(), text.size());
  close(ends[0]);
  if (length <= 0)
    return std::nullopt;
  return Address::parse({text.data(), static_cast<size_t>(length)});
}

} // namespace

int LocalJob::run() const {
  Supervisor supervisor;
  std::vector<Address> endpoints;
  for (int number = 0; number < servers; ++number) {
    std::optional<Address> address = startServer(supervisor, *this, number);
    if (!address)
      fail("server {} could not start", number);
    endpoints.push_back(*address);
  }
  for (int number = 0; number < trainers; ++number)
    supervisor.start(/*isServer=*/false, number,
                     [&] { return train(number, endpoints); });
  return supervisor.await(isAsynchronous);
}

} // namespace cogway::runtime

// NOLINTEND(concurrency-mt-unsafe)
