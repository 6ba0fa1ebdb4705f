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
  sigaction(SIGINT, &action, &previousInterrupt);
  sigaction(SIGTERM, &action, &previousTerminate);
}

Interrupts::~Interrupts() {
  sigaction(SIGINT, &previousInterrupt, nullptr);
  sigaction(SIGTERM, &previousTerminate, nullptr);
}

int Interrupts::getSignal() const { return caughtSignal; }

} // namespace cogway::runtime
