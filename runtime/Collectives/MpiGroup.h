// The ranks that `mpirun` or `srun` has started, joined by Open MPI.

#ifndef COGWAY_RUNTIME_COLLECTIVES_MPIGROUP_H
#define COGWAY_RUNTIME_COLLECTIVES_MPIGROUP_H

#include "runtime/Collectives/Group.h"

#include <functional>

namespace cogway::runtime {

/// Joins the other ranks, runs `body`, and returns its exit status. Only the
/// chief prints, unless a rank fails alone. A process can do this only once.
int runAsRank(double timeout, const std::function<int(Group &)> &body);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_COLLECTIVES_MPIGROUP_H
