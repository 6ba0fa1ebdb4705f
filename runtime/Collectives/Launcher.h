// How ranks come to be: a launcher starts them, or this process has one do so.

#ifndef COGWAY_RUNTIME_COLLECTIVES_LAUNCHER_H
#define COGWAY_RUNTIME_COLLECTIVES_LAUNCHER_H

#include <optional>
#include <span>

namespace cogway::runtime {

/// How many ranks a launcher has started along with this process, if one has.
/// `wanted` is how many the program is for. A program for one may be one of
/// many independent tasks of `srun`.
std::optional<int> findLaunchedRanks(int wanted);

/// This process's number among those that `mpirun` or `srun` has started, if
/// one has.
std::optional<int> findLaunchedRank();

/// How many of them `mpirun` has put on this machine.
std::optional<int> findLaunchedNeighbours();

/// Undoes the binding that `mpirun` applies when it is asked for none, which
/// would leave each of two ranks a single core. Call it before any thread
/// starts.
void undoDefaultBinding();

/// Runs this program again as `ranks` ranks on this machine, and returns their
/// exit status. SIGINT and SIGTERM reach them as a request to stop.
int launchRanks(int ranks, std::span<const char *const> arguments);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_COLLECTIVES_LAUNCHER_H
