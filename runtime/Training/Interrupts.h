// Turns a signal into a request to stop at the next safe point.

#ifndef COGWAY_RUNTIME_TRAINING_INTERRUPTS_H
#define COGWAY_RUNTIME_TRAINING_INTERRUPTS_H

#include "runtime/Support/Signals.h"

namespace cogway::runtime {

/// Catches the signals for as long as it exists. A second Ctrl-C ends the
/// process at once. Any other repeated signal is the same request. Under a
/// `Caller`, it leaves the signals alone and asks that instead.
class Interrupts {
public:
  /// `speaks` says whether this process is the one to answer a Ctrl-C.
  explicit Interrupts(bool speaks = false);
  Interrupts(const Interrupts &) = delete;
  Interrupts &operator=(const Interrupts &) = delete;
  ~Interrupts();

  /// The signal that has arrived, or 0.
  int getSignal() const;

private:
  bool catches;
  std::array<struct sigaction, kStopSignals.size()> previous{};
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TRAINING_INTERRUPTS_H
