#include "runtime/Servers/Outbox.h"

#include "runtime/Memory/Allowances.h"

namespace cogway::runtime {

/// Less is not worth waking the thread for.
static constexpr int64_t kFewestBytes = 256 * kKiB;

Outbox::Outbox()
    : thread([this](const std::stop_token &token) {
        Lock lock(mutex);
        while (changed.wait(lock, token, [&] {
          return queuedBytes >= kFewestBytes && !isSending && !failure;
        }) && !token.stop_requested())
          sendOldest(lock);
      }) {}

void Outbox::sendOldest(Lock &lock) {
  auto [link, packet] = std::move(queue.front());
  queue.pop_front();
  queuedBytes -= packet.getTotalBytes();
  isSending = true;
  lock.unlock();
  std::exception_ptr error;
  try {
    link->send(std::move(packet), /*hasMore=*/true);
  } catch (const Error &) {
    error = std::current_exception();
  }
  lock.lock();
  failure = error;
  isSending = false;
  changed.notify_all();
}

void Outbox::post(Link &link, Packet packet) {
  Lock lock(mutex);
  changed.wait(lock, [&] { return queuedBytes < kOutboxBytes || failure; });
  if (failure)
    std::rethrow_exception(failure);
  queuedBytes += packet.getTotalBytes();
  queue.emplace_back(&link, std::move(packet));
  if (queuedBytes >= kFewestBytes)
    changed.notify_all();
}

void Outbox::drain() {
  for (Lock lock(mutex);; sendOldest(lock)) {
    changed.wait(lock, [&] { return !isSending; });
    if (failure)
      std::rethrow_exception(failure);
    if (queue.empty())
      return;
  }
}

} // namespace cogway::runtime
