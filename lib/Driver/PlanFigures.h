// From a finished search to the figures that `cogway plan` reports.

#ifndef COGWAY_LIB_DRIVER_PLANFIGURES_H
#define COGWAY_LIB_DRIVER_PLANFIGURES_H

#include "cogway/Driver/Plan.h"
#include "lib/Driver/Search.h"

namespace cogway::driver {

/// Runs `search`, whose entries must include those of training.
Plan makePlan(Workspace &workspace, Search &search,
              const CompileOptions &options, const Settings &settings);

} // namespace cogway::driver

#endif // COGWAY_LIB_DRIVER_PLANFIGURES_H
