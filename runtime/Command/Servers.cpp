#include "runtime/Command/Servers.h"

#include "runtime/Collectives/Launcher.h"
#include "runtime/Command/Run.h"
#include "runtime/Memory/Allowances.h"
#include "runtime/Memory/Budget.h"
#include "runtime/Memory/Resident.h"
#include "runtime/Servers/Cluster.h"
#include "runtime/Servers/LocalJob.h"
#include "runtime/Servers/Server.h"
#include "runtime/Support/Text.h"

#include <random>

namespace cogway::runtime {

static std::optional<Tls> readTls(const RunOptions &options) {
  auto read = [](const std::string &path) {
    std::string text(MappedFile(path).getContents());
    // gRPC would take an empty authority to mean every public one.
    if (text.find("-----BEGIN ") == std::string::npos)
      fail("{}: it is not in PEM", path);
    return text;
  };
  if (options.tlsAuthority.empty())
    return std::nullopt;
  return Tls{read(options.tlsAuthority), read(options.tlsCertificate),
             read(options.tlsKey)};
}

static int runAsTrainer(Command command, const Program &program,
                        RunOptions options, const Network &network,
                        std::span<const Address> endpoints, int rank) {
  Cluster cluster(program, network, endpoints, rank);
  Group &group = cluster.getTrainers();
  silenceOutput(!group.isChief());
  int status = 1;
  try {
    group.together([&] {
      options.threads =
          fitThreads(program, options.threads, group.getCoreSharers());
    });
    status = runCommand(command, program, options, group, &cluster);
  } catch (const SharedError &error) {
    note("error: {}", error.what());
  } catch (const Error &error) {
    silenceOutput(false);
    if (group.getSize() > 1)
      fail("rank {}: {}", rank, error.what());
    // Alone, it has no one who could go on.
    cluster.leave();
    throw;
  }
  cluster.leave();
  return status;
}

static int runLocally(Command command, const Program &program,
                      const RunOptions &options, Transport &transport) {
  // Other users of the machine can reach its loopback address too.
  std::random_device random;
  Network network{transport, std::nullopt, options.peerTimeout,
                  fmt::format("{:x}.{:x}.{:x}.{:x}", random(), random(),
                              random(), random())};
  auto servers = static_cast<int>(program->servers()->size());
  const schema::Recipe &recipe = program.getRecipe();
  return LocalJob{servers, recipe.ranks(),
                  command == Command::Train && recipe.is_asynchronous(),
                  [&](int number, const auto &onReady) {
                    // The trainers report a job that fails.
                    return serve(program, network,
                                 {number, Address::parse(RunOptions().listen),
                                  options.output, options.threads, servers},
                                 [&](const Address &address) {
                                   silenceOutput();
                                   onReady(address);
                                 });
                  },
                  [&](int rank, std::span<const Address> endpoints) {
                    return runAsTrainer(command, program, options, network,
                                        endpoints, rank);
                  }}
      .run();
}

int runWithServers(Command command, const Program &program,
                   const RunOptions &options, Transport *transport) {
  if (!transport)
    fail("the program has servers, but this trainer was built without gRPC");
  if (command == Command::Generate || command == Command::Predict)
    fail("a trainer whose weights are on servers cannot {0}. Use `cogway "
         "{0}` on its output folder",
         command == Command::Generate ? "generate" : "predict");
  keepFreeMemory(2 * kOutboxBytes);
  std::optional<int> launched = findLaunchedRank();
  int rank = options.rank.value_or(launched.value_or(0));
  if (command != Command::Serve && options.endpoints.empty()) {
    if (options.rank || launched)
      fail("a trainer that is started by itself, or by mpirun or srun, needs "
           "its servers' --endpoints");
    return runLocally(command, program, options, *transport);
  }

  undoDefaultBinding();
  Network network{*transport, readTls(options), options.peerTimeout};
  if (command == Command::Serve)
    return serve(
        program, network,
        {rank,
         atPlace("--listen", [&] { return Address::parse(options.listen); }),
         options.output, options.threads, findLaunchedNeighbours().value_or(1)},
        [](const Address &address) { printResult(address.str() + '\n'); });
  std::vector<Address> endpoints;
  for (const std::string &text : options.endpoints) {
    endpoints.push_back(
        atPlace("--endpoints", [&] { return Address::parse(text); }));
    network.checkSecure(endpoints.back());
  }
  return runAsTrainer(command, program, options, network, endpoints, rank);
}

void refuseServerOptions(Command command, const RunOptions &options) {
  constexpr const char *kReason = "is for a program that has --servers";
  options.fromRecipe.refuse("serve", command == Command::Serve, kReason);
  options.fromRecipe.refuse("--endpoints", !options.endpoints.empty(), kReason);
  options.fromRecipe.refuse("--rank", options.rank.has_value(), kReason);
  options.fromRecipe.refuse("--tls-ca", !options.tlsAuthority.empty(), kReason);
}

} // namespace cogway::runtime
