#include "runtime/Training/Interrupts.h"

#include "runtime/Support/Caller.h"

#include <unistd.h>

#include <cerrno>
#include <tuple>

namespace cogway::runtime {

/// Atomic, because the handler may run on any thread.
static std::atomic<int> caughtSignal;
static std::atomic<bool> owesNotice;
static Insistence insistence;

static void catchSignal(int signal) {
  int before = errno;
  caughtSignal = signal;
  if (insistence.insists(signal)) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
  if (signal == SIGINT && owesNotice.exchange(false))
    std::ignore =
        write(STDERR_FILENO, kStoppingNotice.data(), kStoppingNotice.size());
  errno = before;
}

Interrupts::Interrupts(bool speaks) : catches(Caller::find() == nullptr) {
  if (!catches)
    return;
  caughtSignal = 0;
  owesNotice = speaks;
  insistence.forget();
  struct sigaction action{};
  action.sa_handler = catchSignal;
  action.sa_flags = SA_RESTART;
  for (size_t index = 0; index < kStopSignals.size(); ++index)
    sigaction(kStopSignals[index], &action, &previous[index]);
}

Interrupts::~Interrupts() {
  if (!catches)
    return;
  for (size_t index = 0; index < kStopSignals.size(); ++index)
    sigaction(kStopSignals[index], &previous[index], nullptr);
}

int Interrupts::getSignal() const {
  if (catches)
    return caughtSignal;
  return isInterrupted() ? SIGINT : 0;
}

} // namespace cogway::runtime
