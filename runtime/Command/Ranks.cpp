#include "runtime/Command/Ranks.h"

#include "runtime/Collectives/Launcher.h"
#include "runtime/Collectives/MpiGroup.h"
#include "runtime/Command/Run.h"
#include "runtime/Memory/Budget.h"
#include "runtime/Support/Files.h"
#include "runtime/Support/Hash.h"
#include "runtime/Support/Text.h"
#include "runtime/Training/Settings.h"

namespace cogway::runtime {

static void checkSameProgram(Group &group, Command command,
                             const Program &program) {
  Hasher hasher;
  hasher.add(asChars(program.getBytes()));
  checkSameOnAllRanks(
      group, {{"the command", command == Command::Train ? "train" : "eval"},
              {"the hash of the program", hasher.getHex()}});
}

int runOnRanks(Command command, const Program &program, RunOptions options,
               std::span<const char *const> arguments, bool isFromCompiler) {
  int wanted = program.getRecipe().ranks();
  bool trains = command == Command::Train;
  std::optional<int> launched;
  if (trains || command == Command::Eval) {
    launched = findLaunchedRanks(wanted);
    if (!launched && wanted > 1 && (trains || isFromCompiler))
      return launchRanks(wanted, arguments);
  }
  auto run = [&](Group &group) {
    group.together([&] {
      if (trains && group.getSize() != wanted)
        fail("{} started, but the program is for {}. Give the compiler --ranks "
             "{}",
             group.getSize() == 1
                 ? "1 rank was"
                 : formatCount(group.getSize(), "rank") + " were",
             wanted, group.getSize());
      options.threads =
          fitThreads(program, options.threads, group.getCoreSharers());
    });
    return runCommand(command, program, options, group);
  };
  if (launched)
    undoDefaultBinding();
  if (launched.value_or(1) == 1)
    return run(getLoneGroup());
  return runAsRank(options.peerTimeout, [&](Group &group) {
    checkSameProgram(group, command, program);
    return run(group);
  });
}

} // namespace cogway::runtime
