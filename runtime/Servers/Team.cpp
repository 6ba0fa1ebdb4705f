#include "runtime/Servers/Team.h"

#include "runtime/Support/Error.h"

#include <algorithm>

namespace cogway::runtime {

using Seconds = std::chrono::duration<double>;

/// Long enough to tell every waiting trainer why a job has failed.
static constexpr double kSecondsAfterFailure = 2;

void Team::join(int trainer, double timeout) {
  Lock lock(mutex);
  if (trainer < 0 || trainer >= std::ssize(members))
    fail("there is no rank {}: the program is for {}", trainer, members.size());
  if (members[trainer].isHere)
    fail("rank {} has already joined. Give each trainer its own --rank",
         trainer);
  if (hasBegun || isEnding)
    fail("the job has already begun, so no trainer can join");
  members[trainer] = {.isHere = true, .timeout = timeout, .sinceHeard = {}};
}

void Team::begin() {
  Lock lock(mutex);
  hasBegun = true;
}

void Team::failMeeting(const std::string &reason) {
  if (meeting && !meeting->isConcluding)
    std::exchange(meeting, nullptr)->failure = reason;
  changed.notify_all();
}

void Team::lose(int trainer, const std::string &reason) {
  members[trainer].isLost = hasBegun;
  if (hasBegun && !isAsynchronous && !failure && !isEnding) {
    failure = reason;
    graceSeconds = kSecondsAfterFailure;
    sinceOver = {};
  }
  failMeeting(reason);
}

void Team::leave(int trainer, Exit exit) {
  Lock lock(mutex);
  Member &member = members[trainer];
  member.isHere = member.isServing = false;
  ended.notify_all();
  std::string reason = fmt::format("trainer {} is gone", trainer);
  if (exit == Exit::EndedJob && !failure) {
    isEnding = true;
    graceSeconds = member.timeout;
    sinceOver = {};
  }
  if (exit == Exit::Lost ||
      (isAsynchronous && !isEnding && !member.hasFinished))
    lose(trainer, reason);
  else
    failMeeting(reason);
}

void Team::setServing(int trainer, bool isServing) {
  Lock lock(mutex);
  members[trainer].isServing = isServing;
  members[trainer].sinceHeard = {};
}

bool Team::isSilent(int other, double timeout) const {
  return !members[other].isServing &&
         members[other].sinceHeard.getSeconds() > timeout;
}

Seconds Team::getBeatPeriod(int trainer) const {
  return Seconds(std::min(members[trainer].timeout / 4, 1.0));
}

void Team::wait(Lock &lock, int trainer, const Beat &beat,
                const std::function<bool()> &isDone) {
  while (!changed.wait_for(lock, getBeatPeriod(trainer), isDone)) {
    lock.unlock();
    beat();
    lock.lock();
  }
}

std::string Team::meet(int trainer, const std::string &topic, std::string own,
                       const Conclusion &conclude, const Beat &beat) {
  Lock lock(mutex);
  if (failure)
    throw Error(*failure);
  if (!meeting)
    meeting = std::make_shared<Meeting>(
        Meeting{topic,
                std::vector<std::string>(members.size()),
                std::vector<bool>(members.size()),
                {},
                false,
                {},
                {}});
  std::shared_ptr<Meeting> ours = meeting;
  ours->brought[trainer] = std::move(own);
  ours->hasCome[trainer] = true;
  if (ours->topic != topic) {
    failMeeting("the trainers are out of step");
  } else if (std::ranges::count(ours->hasCome, false) == 0) {
    ours->isConcluding = true;
    lock.unlock();
    std::optional<std::string> result, error;
    try {
      result = conclude(ours->brought);
    } catch (const std::exception &cause) {
      error = cause.what();
    }
    lock.lock();
    ours->result = result;
    ours->failure = error;
    meeting = nullptr;
    changed.notify_all();
  }

  double timeout = members[trainer].timeout;
  wait(lock, trainer, beat, [&] {
    for (int other = 0; meeting == ours && other < std::ssize(members);
         ++other) {
      if (ours->hasCome[other])
        continue;
      if (hasBegun && !members[other].isHere)
        failMeeting(fmt::format("trainer {} is gone", other));
      else if (ours->sinceStart.getSeconds() > timeout &&
               isSilent(other, timeout))
        lose(other,
             fmt::format("trainer {} has {} for {} s. If it was only "
                         "slow, raise --peer-timeout",
                         other,
                         members[other].isHere ? "been silent" : "not joined",
                         timeout));
    }
    return ours->result || ours->failure;
  });
  if (ours->failure)
    throw Error(*ours->failure);
  return ours->result.value_or("");
}

void Team::checkIsMember(int trainer) {
  Lock lock(mutex);
  if (isAsynchronous && members[trainer].isLost)
    fail("this trainer was silent for so long that the others went on without "
         "it. If it was only slow, raise --peer-timeout");
}

bool Team::awaitOthers(int trainer) {
  Lock lock(mutex);
  members[trainer].hasFinished = true;
  changed.notify_all();
  return changed.wait_for(lock, getBeatPeriod(trainer), [&] {
    for (int other = 0; other < std::ssize(members); ++other) {
      Member &member = members[other];
      if (!member.isHere || member.hasFinished || member.isLost)
        continue;
      if (!isSilent(other, members[trainer].timeout))
        return false;
      member.isLost = true;
    }
    return true;
  });
}

Team::Status Team::getStatus() {
  Lock lock(mutex);
  auto first = std::ranges::find_if(members, [](const Member &member) {
    return member.isHere && !member.isLost;
  });
  return {isEnding ? -1 : static_cast<int>(first - members.begin()),
          static_cast<int>(std::ranges::count_if(members, &Member::isLost)),
          hasBegun};
}

bool Team::awaitEnd(double seconds) {
  Lock lock(mutex);
  bool isOver = ended.wait_for(lock, Seconds(seconds), [&] {
    bool isStopping = isEnding || failure;
    if (isStopping && sinceOver.getSeconds() > graceSeconds)
      return true;
    return (hasBegun || isStopping) &&
           std::ranges::none_of(members, [](const Member &member) {
             return member.isHere && !member.isLost;
           });
  });
  if (isOver && !isEnding)
    fail("{}. The job resumes from its last checkpoint",
         failure.value_or("every trainer is gone"));
  return isOver;
}

} // namespace cogway::runtime
