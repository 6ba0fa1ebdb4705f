// How Cogway behaves inside another program, whose output and signals are not
// its own.

#ifndef COGWAY_RUNTIME_SUPPORT_CALLER_H
#define COGWAY_RUNTIME_SUPPORT_CALLER_H

#include <exception>
#include <string_view>

namespace cogway::runtime {

/// While one exists, the text that its thread prints goes to it, and it is
/// asked whether to stop where the commands would catch a signal. They nest. No
/// method may throw.
class Caller {
public:
  Caller();
  Caller(const Caller &) = delete;
  Caller &operator=(const Caller &) = delete;
  virtual ~Caller();

  /// This thread's innermost, or null.
  static Caller *find();

  /// By default, each does what it would without this caller.
  virtual void takeResult(std::string_view text);
  virtual void takeDiagnostic(std::string_view text);
  /// Once it says so, it must go on saying so.
  virtual bool wantsToStop();

private:
  Caller *outer;
};

/// Not an `Error`, so that nothing takes it for a fault and carries on.
class Interrupted : public std::exception {
public:
  const char *what() const noexcept override { return "interrupted"; }
};

/// Whether this thread has a caller that wants to stop.
bool isInterrupted();
/// Throws `Interrupted` if so.
void checkInterrupt();

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SUPPORT_CALLER_H
