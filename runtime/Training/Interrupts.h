// Turns a signal into a request to stop at the next safe point.

#ifndef COGWAY_RUNTIME_TRAINING_INTERRUPTS_H
#define COGWAY_RUNTIME_TRAINING_INTERRUPTS_H

#include "runtime/Support/Signals.h"

namespace cogway::runtime {

/// Catches the signals for as long as it exists. A repeated signal is the same
/// request: launchers often send one to the process and one to its group.
class Interrupts {
public:
  Interrupts();
  Interrupts(const Interrupts &) = delete;
  Interrupts &operator=(const Interrupts &) = delete;
  ~Interrupts();

  /// The signal that has arrived, or 0.
  int getSignal() const;

private:
  std::array<struct sigaction, kStopSignals.size()> previous{};
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TRAINING_INTERRUPTS_H
