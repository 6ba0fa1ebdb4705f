#include "runtime/Support/Caller.h"

#include <cstdio>
#include <utility>

namespace cogway::runtime {

static thread_local Caller *innermostCaller = nullptr;

Caller::Caller() : outer(std::exchange(innermostCaller, this)) {}
Caller::~Caller() { innermostCaller = outer; }

Caller *Caller::find() { return innermostCaller; }

void Caller::takeResult(std::string_view text) {
  if (outer)
    outer->takeResult(text);
  else
    std::fwrite(text.data(), 1, text.size(), stdout);
}

void Caller::takeDiagnostic(std::string_view text) {
  if (outer)
    outer->takeDiagnostic(text);
  else
    std::fwrite(text.data(), 1, text.size(), stderr);
}

bool Caller::wantsToStop() { return outer && outer->wantsToStop(); }

bool isInterrupted() {
  return innermostCaller && innermostCaller->wantsToStop();
}

void checkInterrupt() {
  if (isInterrupted())
    throw Interrupted();
}

} // namespace cogway::runtime
