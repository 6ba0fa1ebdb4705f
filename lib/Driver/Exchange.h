// The compile options that say how ranks combine their gradients.

#ifndef COGWAY_LIB_DRIVER_EXCHANGE_H
#define COGWAY_LIB_DRIVER_EXCHANGE_H

#include "cogway/Driver/Options.h"
#include "cogway/Pipeline/Pipeline.h"

#include <map>

namespace cogway::driver {

/// Checks them against each other and the update. Nothing unless the
/// strategy is `all-reduce`.
std::optional<ExchangeOptions> chooseExchange(const CompileOptions &options,
                                              const UpdateOptions &update);

/// The same for `parameter-server`.
std::optional<ServerOptions> chooseServers(const CompileOptions &options);

/// Their values as a recipe spells them, by name.
std::map<std::string, std::string>
listExchangeChoices(const CompileOptions &options);

/// DGC's sparsity at each stage of its ramp.
std::vector<double> getSparsities(const CompileOptions &options);

/// For a command that does not train.
void dropExchange(CompileOptions &options);

} // namespace cogway::driver

#endif // COGWAY_LIB_DRIVER_EXCHANGE_H
