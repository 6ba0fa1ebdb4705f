// The signals that ask a run to save a checkpoint and stop.

#ifndef COGWAY_RUNTIME_SUPPORT_SIGNALS_H
#define COGWAY_RUNTIME_SUPPORT_SIGNALS_H

#include <array>
#include <csignal>

namespace cogway::runtime {

/// The last is the one that `mpirun` passes on without killing the ranks.
inline constexpr std::array kStopSignals{SIGINT, SIGTERM, SIGUSR1};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SUPPORT_SIGNALS_H
