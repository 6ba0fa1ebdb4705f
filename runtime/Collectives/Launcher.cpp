#include "runtime/Collectives/Launcher.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Signals.h"
#include "runtime/Support/Text.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <string>
#include <vector>

// All of this runs before any thread starts.
// NOLINTBEGIN(concurrency-mt-unsafe)

namespace cogway::runtime {

/// As a shell reports a command that it cannot find.
static constexpr int kNotFound = 127;

static std::optional<int> readCount(const char *variable) {
  const char *text = std::getenv(variable);
  return text ? std::optional(static_cast<int>(std::strtol(text, nullptr, 10)))
              : std::nullopt;
}

std::optional<int> findLaunchedRanks(int wanted) {
  if (std::optional<int> ranks = readCount("OMPI_COMM_WORLD_SIZE"))
    return ranks;
  // A batch script sees SLURM_NTASKS too, but only srun starts a step. One task
  // is what an interactive shell is.
  int tasks = readCount("SLURM_STEP_NUM_TASKS").value_or(1);
  if (wanted == 1 || tasks == 1)
    return std::nullopt;
  if (!readCount("PMIX_RANK") && !readCount("PMI_RANK"))
    fail("srun has started {} tasks, but has given them no way to find each "
         "other. Add --mpi=pmix",
         tasks);
  return tasks;
}

std::optional<int> findLaunchedRank() {
  if (std::optional<int> rank = readCount("OMPI_COMM_WORLD_RANK"))
    return rank;
  return readCount("SLURM_STEP_NUM_TASKS") > 1 ? readCount("SLURM_PROCID")
                                               : std::nullopt;
}

std::optional<int> findLaunchedNeighbours() {
  std::optional<int> ranks = readCount("OMPI_COMM_WORLD_LOCAL_SIZE");
  return ranks > 0 ? ranks : std::nullopt;
}

void undoDefaultBinding() {
  if (!std::getenv("OMPI_MCA_orte_bound_at_launch"))
    return;
  for (const char *choice :
       {"OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_hwloc_base_cpu_set",
        "OMPI_MCA_hwloc_base_cpu_list", "OMPI_MCA_rmaps_base_mapping_policy",
        "OMPI_MCA_orte_rankfile", "OMPI_MCA_rmaps_rank_file_path"})
    if (std::getenv(choice))
      return;
  // More than two ranks get a socket each, which is as it should be.
  cpu_set_t cores;
  if (readCount("OMPI_COMM_WORLD_SIZE") <= 2 &&
      sched_getaffinity(getppid(), sizeof cores, &cores) == 0)
    sched_setaffinity(0, sizeof cores, &cores);
}

static std::vector<std::string>
makeCommand(int ranks, std::span<const char *const> arguments) {
  // The ranks share out the cores themselves. Looking for network cards would
  // take longer than the rest of their start.
  std::string line = fmt::format(
      "mpirun -n {0} --host localhost:{0} --oversubscribe --bind-to none "
      "--allow-run-as-root --quiet --stdin none --mca pml ob1 "
      "--mca btl self,vader --mca osc ^ucx --mca odls_base_sigkill_timeout 0",
      ranks);
  std::vector<std::string> command;
  for (std::string_view word : split(line, ' '))
    command.emplace_back(word);
  command.push_back(std::filesystem::read_symlink("/proc/self/exe"));
  for (std::string_view argument : arguments.subspan(1)) {
    if (argument == ":")
      fail("mpirun would take the argument ':' for the start of another "
           "program. Write it as ./:");
    command.emplace_back(argument);
  }
  return command;
}

/// In a process group of its own, since it would answer a terminal's SIGINT by
/// killing the ranks before they could save.
[[noreturn]] static void becomeLauncher(std::vector<std::string> command,
                                        const sigset_t &mask, pid_t parent) {
  setpgid(0, 0);
  if (prctl(PR_SET_PDEATHSIG, SIGTERM) != 0 || getppid() != parent)
    _exit(1);
  std::signal(SIGTTOU, SIG_IGN);
  sigprocmask(SIG_SETMASK, &mask, nullptr);
  std::vector<char *> words;
  words.reserve(command.size() + 1);
  for (std::string &word : command)
    words.push_back(word.data());
  words.push_back(nullptr);
  execvp(words[0], words.data());
  _exit(kNotFound);
}

int launchRanks(int ranks, std::span<const char *const> arguments) {
  std::vector<std::string> command = makeCommand(ranks, arguments);
  sigset_t awaited, before;
  sigemptyset(&awaited);
  sigaddset(&awaited, SIGCHLD);
  for (int signal : kStopSignals)
    sigaddset(&awaited, signal);
  std::signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &awaited, &before);
  pid_t parent = getpid(), launcher = fork();
  if (launcher < 0)
    failWithErrno("start", "mpirun");
  if (launcher == 0)
    becomeLauncher(std::move(command), before, parent);

  int status = 0, interruption = 0;
  Insistence insistence;
  bool isForced = false;
  while (waitpid(launcher, &status, WNOHANG) == 0) {
    if (int signal = sigwaitinfo(&awaited, nullptr);
        signal > 0 && signal != SIGCHLD) {
      if (std::exchange(interruption, signal) == 0 && signal == SIGINT)
        printDiagnostic(kStoppingNotice);
      // mpirun kills the ranks on the first of these, and passes the other on.
      isForced |= insistence.insists(signal);
      kill(launcher, isForced ? SIGTERM : SIGUSR1);
    }
  }
  if (isForced)
    return 128 + interruption;
  status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  if (status == kNotFound)
    fail("cannot run mpirun, which starts the {} ranks. Debian's package is "
         "openmpi-bin",
         ranks);
  if (status <= 128)
    return status;
  // Ranks that were asked to stop, by whomever, end with that signal's status.
  if (interruption == 0 && std::ranges::count(kStopSignals, status - 128) != 0)
    return status;
  if (interruption == 0)
    fail("a rank was ended by signal {} ({}), and the others with it. The same "
         "command resumes from the last checkpoint",
         status - 128, strsignal(status - 128));
  return 128 + interruption;
}

} // namespace cogway::runtime

// NOLINTEND(concurrency-mt-unsafe)
