// A server's view of the trainers: who is there, and where they wait for one
// another.

#ifndef COGWAY_RUNTIME_SERVERS_TEAM_H
#define COGWAY_RUNTIME_SERVERS_TEAM_H

#include "runtime/Support/Stopwatch.h"

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace cogway::runtime {

/// Any thread may call it. Until the job begins, trainers may come and go.
class Team {
public:
  Team(int trainers, bool isAsynchronous)
      : members(trainers), isAsynchronous(isAsynchronous) {}

  /// Fails if the place is not free. `timeout` is how long this trainer waits
  /// for one that says nothing.
  void join(int trainer, double timeout);
  void begin();
  enum class Exit : uint8_t { Lost, Left, EndedJob };
  void leave(int trainer, Exit exit);
  /// A trainer is not silent while one of its requests is being served.
  void setServing(int trainer, bool isServing);

  /// Called a few times in each timeout while a trainer waits. If it throws,
  /// the wait ends.
  using Beat = std::function<void()>;
  /// Turns what each trainer has brought into what all of them get.
  using Conclusion = std::function<std::string(std::span<const std::string>)>;

  /// Waits for all. The last to come concludes. Fails on all if one is gone or
  /// silent, or has come with another `topic`.
  std::string meet(int trainer, const std::string &topic, std::string own,
                   const Conclusion &conclude, const Beat &beat);
  /// Whether each of the others has done the same, is gone or is silent, after
  /// a short wait for that.
  bool awaitOthers(int trainer);
  /// Fails if the others have given up on this trainer, and gone on without it.
  void checkIsMember(int trainer);

  struct Status {
    /// The first that is still there, or -1 once the job is ending.
    int chief;
    int lost;
    bool hasBegun;
  };
  Status getStatus();

  /// Whether the job is over within so many seconds. Fails if it has ended
  /// badly.
  bool awaitEnd(double seconds);

private:
  struct Member {
    bool isHere = false, isServing = false, hasFinished = false, isLost = false;
    double timeout = 0;
    Stopwatch sinceHeard;
  };

  struct Meeting {
    std::string topic;
    std::vector<std::string> brought;
    std::vector<bool> hasCome;
    Stopwatch sinceStart;
    /// Set once. A meeting that is concluding can no longer fail for silence.
    bool isConcluding = false;
    std::optional<std::string> result, failure;
  };

  using Lock = std::unique_lock<std::mutex>;
  std::chrono::duration<double> getBeatPeriod(int trainer) const;
  void wait(Lock &lock, int trainer, const Beat &beat,
            const std::function<bool()> &isDone);
  bool isSilent(int other, double timeout) const;
  void failMeeting(const std::string &reason);
  void lose(int trainer, const std::string &reason);

  std::mutex mutex;
  /// For trainers that wait, and for `awaitEnd`.
  std::condition_variable changed, ended;
  std::vector<Member> members;
  bool isAsynchronous, hasBegun = false;
  std::shared_ptr<Meeting> meeting;
  /// Why a synchronous job cannot go on.
  std::optional<std::string> failure;
  bool isEnding = false;
  /// Once either of those is set, how long the server waits for all to leave.
  double graceSeconds = 0;
  Stopwatch sinceOver;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SERVERS_TEAM_H
