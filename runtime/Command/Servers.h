// The commands of a program that has parameter servers.

#ifndef COGWAY_RUNTIME_COMMAND_SERVERS_H
#define COGWAY_RUNTIME_COMMAND_SERVERS_H

#include "runtime/Command/Options.h"
#include "runtime/Program/Program.h"

namespace cogway::runtime {

class Transport;

/// Serves, or trains or evaluates against `--endpoints`, or without those runs
/// the whole job on this machine. Returns the exit status.
int runWithServers(Command command, const Program &program,
                   const RunOptions &options, Transport *transport);

/// For a program that has none.
void refuseServerOptions(Command command, const RunOptions &options);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_COMMAND_SERVERS_H
