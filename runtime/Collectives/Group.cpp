#include "runtime/Collectives/Group.h"

#include "runtime/Program/Program.h"

#include <algorithm>
#include <cstring>

namespace cogway::runtime {

std::string Group::broadcastText(std::string text, int from) {
  size_t length = text.size();
  broadcast(std::as_writable_bytes(std::span(&length, 1)), from);
  text.resize(length);
  broadcast(std::as_writable_bytes(std::span(text)), from);
  return text;
}

void Group::together(const std::function<void()> &body) {
  if (size == 1)
    return body();
  char hasFailed = 0;
  std::string message;
  try {
    body();
  } catch (const std::runtime_error &error) {
    hasFailed = 1;
    message = error.what();
  }
  std::vector<char> failures = gather(hasFailed);
  auto first =
      static_cast<int>(std::ranges::find(failures, 1) - failures.begin());
  if (first == size)
    return;
  message = broadcastText(message, first);
  throw SharedError(first == 0 ? message
                               : fmt::format("rank {}: {}", first, message));
}

std::string Group::describeSilence(std::string_view what) const {
  return fmt::format(
      "rank {} has waited {} s for {}, so another rank has died, has stalled "
      "or cannot be reached. Training resumes from its last checkpoint. If the "
      "others were only slow, raise --peer-timeout",
      rank, timeout, what);
}

namespace {
class LoneGroup final : public Group {
public:
  void start(const Collective &collective) override {
    for (const Transfer &transfer : collective.transfers)
      std::memmove(transfer.destination, transfer.source,
                   transfer.whole * getElementBytes(collective.element));
  }
  void wait() override {}
  void abandon() noexcept override {}
  void broadcast(std::span<std::byte>, int) override {}
  void send(std::span<std::byte>, int, int) override {}

private:
  void gatherBytes(std::span<const std::byte> own,
                   std::span<std::byte> all) override {
    std::ranges::copy(own, all.begin());
  }
};
} // namespace

Group &getLoneGroup() {
  static LoneGroup group;
  return group;
}

} // namespace cogway::runtime
