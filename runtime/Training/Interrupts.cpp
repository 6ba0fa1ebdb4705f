#include "runtime/Training/Interrupts.h"

#include <atomic>

namespace cogway::runtime {

/// Atomic, because the handler may run on any thread.
static std::atomic<int> caughtSignal;

Interrupts::Interrupts() {
  caughtSignal = 0;
  struct sigaction action{};
  action.sa_handler = [](int signal) { caughtSignal = signal; };
  action.sa_flags = SA_RESTART;
  for (size_t index = 0; index < kStopSignals.size(); ++index)
    sigaction(kStopSignals[index], &action, &previous[index]);
}

Interrupts::~Interrupts() {
  for (size_t index = 0; index < kStopSignals.size(); ++index)
    sigaction(kStopSignals[index], &previous[index], nullptr);
}

int Interrupts::getSignal() const { return caughtSignal; }

} // namespace cogway::runtime
