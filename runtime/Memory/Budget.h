// Holds a run to its memory budget. The compiler planned with allowances for
// what it could not know: the threads, the data and the machine.

#ifndef COGWAY_RUNTIME_MEMORY_BUDGET_H
#define COGWAY_RUNTIME_MEMORY_BUDGET_H

#include "runtime/Program/Program.h"

namespace cogway::runtime {

/// The threads to run `program` with. `requested` 0 means an equal part, among
/// `sharers` ranks, of the usable cores, or with a warning as many as the
/// budget has room for. Fails if it has no room for an explicit number.
int fitThreads(const Program &program, int requested, int sharers = 1);

/// Fails unless training fits in the budget and in the device's `capacity`,
/// given what the process holds now. Call it once the data is read, and before
/// the arena is touched. Unless it `ownsProcess`, what that holds does not
/// count.
void checkRoomToTrain(const Program &program, int threads, int64_t capacity,
                      bool ownsProcess = true);

/// Prints the most that has been resident beside what was planned, as a warning
/// if that is over the budget.
void reportPeakMemory(const Program &program);

/// Warns if compiling, which took `bytes` in this same process, was over the
/// budget. Only a very small budget has no room for the compiler.
void reportCompilerMemory(const Program &program, int64_t bytes);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_MEMORY_BUDGET_H
