#include "runtime/Servers/Server.h"

#include "runtime/CPU/Host.h"
#include "runtime/Servers/Session.h"
#include "runtime/Support/Text.h"
#include "runtime/Training/Interrupts.h"
#include "runtime/Training/OutputFolder.h"

#include <future>
#include <list>
#include <thread>

namespace cogway::runtime {

/// Connections beyond the trainers' own, each of which has a thread until it
/// joins or its time is up.
static constexpr size_t kMostStrangers = 64;
static constexpr double kSecondsBetweenSignalChecks = 0.1;

/// Returns when the listener has stopped, and every session with it.
static void acceptAll(Listener &listener, Service &service) {
  std::list<std::future<void>> sessions;
  while (std::unique_ptr<Connection> connection = listener.accept()) {
    sessions.remove_if([](const std::future<void> &session) {
      return session.wait_for(std::chrono::seconds(0)) ==
             std::future_status::ready;
    });
    if (sessions.size() < service.trainers + kMostStrangers)
      sessions.push_back(
          std::async(std::launch::async,
                     [&service, given = std::move(connection)]() mutable {
                       std::unique_ptr<Connection> own = std::move(given);
                       runSession(service, *own);
                     }));
  }
}

int serve(const Program &trainer, const Network &network,
          const ServerPlace &place,
          const std::function<void(const Address &)> &onReady) {
  network.checkSecure(place.address);
  Catalog catalog(trainer);
  if (place.number >= std::ssize(catalog.getServers()))
    fail("--rank is {}, but the program has {}", place.number,
         formatCount(std::ssize(catalog.getServers()), "server"));
  int64_t needed = catalog.getServers()[place.number]->arena_bytes();
  if (int64_t room = getUsableMemory() / place.neighbours; needed > room)
    fail("server {} needs {} of memory, but this machine has {} for it. Use "
         "more machines, with more --servers",
         place.number, formatBytes(needed), formatBytes(room));

  const schema::Recipe &recipe = trainer.getRecipe();
  BlockStore store(catalog, place.number, recipe.ranks(),
                   place.threads > 0
                       ? place.threads
                       : std::max(getUsableCores() / place.neighbours, 1));
  Team team(recipe.ranks(), recipe.is_asynchronous());
  std::unique_ptr<Listener> listener =
      network.transport.listen(place.address, network.tls, network.timeout);
  Address address{place.address.host, listener->getPort()};
  Service service{place.number,
                  recipe.ranks(),
                  recipe.is_asynchronous(),
                  catalog.getIdentity(network.secret),
                  address.str(),
                  place.output.empty() ? ""
                                       : std::filesystem::path(place.output) /
                                             OutputFolder::kCheckpoints,
                  store,
                  team};

  Interrupts interrupts;
  std::jthread acceptor([&](const std::stop_token &token) {
    std::stop_callback stop(token, [&] { listener->stop(); });
    acceptAll(*listener, service);
  });
  onReady(address);
  // Once training has begun, a signal asks the trainers to save and stop.
  while (!team.awaitEnd(kSecondsBetweenSignalChecks))
    if (service.signal = interrupts.getSignal();
        service.signal != 0 && !team.getStatus().hasBegun)
      return 128 + service.signal;
  return 0;
}

} // namespace cogway::runtime
