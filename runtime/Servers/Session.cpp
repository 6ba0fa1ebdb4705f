#include "runtime/Servers/Session.h"

#include "runtime/ABI/Names.h"

#include <csignal>
#include <future>

namespace cogway::runtime {
namespace {

using namespace messages;
using Seconds = std::chrono::duration<double>;

constexpr double kSecondsToJoin = 10;
/// Smaller blocks are copied, to share a message.
constexpr int64_t kFewestLent = 128 << 10;
/// Between requests, only the transport's pings watch over a trainer.
constexpr double kForever = 1e9;

class Session {
public:
  Session(Service &service, Connection &connection)
      : service(service), store(service.store), team(service.team),
        connection(connection) {}

  void run() {
    try {
      refuseFaults(
          [&] { admit(Received(connection.receive(kSecondsToJoin))); });
      while (trainer >= 0) {
        auto pieces = connection.receive(kForever);
        team.setServing(trainer, true);
        refuseFaults([&] { serve(Received(pieces)); });
        if (trainer >= 0)
          team.setServing(trainer, false);
      }
    } catch (const std::exception &) {
      if (trainer >= 0)
        team.leave(trainer, Team::Exit::Lost);
    }
  }

private:
  template <typename Body>
  void refuseFaults(const Body &body) {
    try {
      body();
    } catch (const Broken &) {
      throw;
    } catch (const std::runtime_error &error) {
      reply(RefusalT{.reason = error.what()});
    }
  }

  template <typename Body>
  void reply(Body body) {
    connection.send(pack(std::move(body)), /*hasMore=*/false, timeout);
  }
  Team::Beat getBeat() {
    return [this] { reply(WaitingT()); };
  }

  void admit(const Received &request) {
    const Join *join = request->body_as_Join();
    if (!join)
      fail("a trainer must join before it asks for anything");
    if (join->identity()->string_view() != service.identity)
      fail("it runs another program, or belongs to another job. Start servers "
           "and trainers from one binary");
    if (join->server() != service.server)
      fail("it is server {}. List --endpoints in order of the servers' --rank",
           service.server);
    if (bool isSane = join->timeout() >= 0.1 && join->timeout() <= kForever;
        !isSane)
      fail("the timeout is out of range");
    team.join(join->trainer(), join->timeout());
    trainer = join->trainer();
    timeout = join->timeout();
    store.reset(trainer);
    reply(DoneT());
  }

  void serve(Received request) {
    // Only the first server says who is lost, and who then is chief.
    if (service.server == 0 && !request->body_as_Leave())
      team.checkIsMember(trainer);
    switch (request->body_type()) {
    case Body::Configure:
      return configure(*request->body_as_Configure());
    case Body::Draw:
      return draw(request->body_as_Draw()->seed());
    case Body::Restore:
      return restore(request->body_as_Restore()->step());
    case Body::Save:
      return save(request->body_as_Save()->step());
    case Body::Check:
      return work([](Executor &executor) {
        return findNonFinite(executor).value_or("");
      });
    case Body::Write:
      return store.write(request->body_as_Write()->state(),
                         request->body_as_Write()->start(), request);
    case Body::Read:
      return read(*request->body_as_Read());
    case Body::Pull:
      return pull(listStates(request->body_as_Pull()->states()));
    case Body::Select:
      return store.select(trainer, request->body_as_Select()->state(),
                          request->body_as_Select()->extends(), request);
    case Body::Fetch:
      sendCopies(listStates(request->body_as_Fetch()->states()),
                 /*selected=*/true);
      return reply(DoneT());
    case Body::Push:
      return store.push(trainer, request->body_as_Push()->state(), request);
    case Body::Advance:
      return advance(*request->body_as_Advance());
    case Body::Meet:
      return meet(request);
    case Body::Await:
      return await();
    case Body::Leave:
      team.leave(std::exchange(trainer, -1),
                 request->body_as_Leave()->ends_job() ? Team::Exit::EndedJob
                                                      : Team::Exit::Left);
      return reply(DoneT());
    default:
      fail("message {} is no request", static_cast<int>(request->body_type()));
    }
  }

  void configure(const Configure &request) {
    if (service.checkpoints.empty())
      fail("it has no --output, so it could not save a checkpoint");
    std::filesystem::path token = service.checkpoints / kTokenFile;
    if (!exists(token) ||
        MappedFile(token).getContents() != request.token()->string_view())
      fail("its --output, {}, is not the folder that rank 0 writes to. They "
           "must share one",
           absolute(service.checkpoints.parent_path()).native());
    store.configure(request);
    team.begin();
    reply(DoneT());
  }

  /// For what may outlast the timeout. `body` gives the text of `Done`.
  void work(const std::function<std::string(Executor &)> &body) {
    std::future<std::string> text = std::async(
        std::launch::async, [&] { return store.withExecutor(body); });
    while (text.wait_for(Seconds(timeout / 4)) != std::future_status::ready)
      reply(WaitingT());
    reply(DoneT{.text = text.get()});
  }

  void draw(int32_t seed) {
    work([&](Executor &executor) {
      using abi::entry::kInit;
      if (findByName(executor.getProgram().getEntry(kInit).inputs(),
                     abi::input::kSeed))
        executor.writeInput(kInit, abi::input::kSeed,
                            std::as_bytes(std::span(&seed, 1)));
      executor.call(kInit);
      return "";
    });
  }

  const std::filesystem::path &getCheckpoints(int64_t step) {
    if (step < 0 || !team.getStatus().hasBegun)
      fail("there can be no checkpoint of step {} yet", step);
    return service.checkpoints;
  }

  void restore(int64_t step) {
    work([&, &folder = getCheckpoints(step)](Executor &executor) {
      Checkpoint::restoreBlocks(folder, step, executor);
      return "";
    });
  }

  void save(int64_t step) {
    work([&, &folder = getCheckpoints(step)](Executor &executor) {
      return Checkpoint::saveSlice(folder, step, service.server,
                                   service.endpoint, executor);
    });
  }

  /// Sends `bytes`, which `fill` gives a piece at a time.
  void
  sendData(int64_t bytes,
           const std::function<void(int64_t, std::span<std::byte>)> &fill) {
    for (int64_t start = 0; start < bytes; start += kMostPayloadBytes) {
      int64_t size = std::min(kMostPayloadBytes, bytes - start);
      Packet packet = pack(DataT(), size);
      fill(start, packet.get().last(size));
      connection.send(std::move(packet), /*hasMore=*/true, timeout);
    }
  }

  void read(const Read &request) {
    store.checkRange(request.state(), request.start(), request.bytes());
    sendData(request.bytes(), [&](int64_t start, std::span<std::byte> piece) {
      store.read(request.state(), request.start() + start, piece);
    });
    reply(DoneT());
  }

  /// Fails unless all are blocks.
  std::span<const uint32_t>
  listStates(const flatbuffers::Vector<uint32_t> *list) const {
    std::span states = list ? asSpan(*list) : std::span<const uint32_t>();
    for (uint32_t state : states)
      store.getBytes(state);
    return states;
  }

  /// A synchronous update waits for this trainer, so until then large blocks
  /// can leave from where they are.
  void pull(std::span<const uint32_t> states) {
    while (!states.empty()) {
      auto large = std::ranges::find_if(states, [&](uint32_t state) {
        return !service.isAsynchronous && store.getBytes(state) >= kFewestLent;
      });
      sendCopies({states.begin(), large}, /*selected=*/false);
      if (large == states.end())
        break;
      for (std::span rest = store.lend(*large); !rest.empty();) {
        Packet packet = pack(DataT());
        packet.borrowed =
            rest.first(std::min(std::ssize(rest), kMostPayloadBytes));
        rest = rest.subspan(packet.borrowed.size());
        connection.send(std::move(packet), /*hasMore=*/false, timeout);
      }
      states = {large + 1, states.end()};
    }
    reply(DoneT());
  }

  void sendCopies(std::span<const uint32_t> states, bool selected) {
    auto getBytes = [&](uint32_t state) {
      return selected ? store.getSelectedBytes(trainer, state)
                      : store.getBytes(state);
    };
    int64_t bytes = 0, done = 0;
    for (uint32_t state : states)
      bytes = addSizes(bytes, getBytes(state));
    sendData(bytes, [&](int64_t, std::span<std::byte> piece) {
      while (!piece.empty()) {
        int64_t left = getBytes(states.front()) - done;
        std::span part = piece.first(std::min(left, std::ssize(piece)));
        if (selected)
          store.readSelected(trainer, states.front(), done, part);
        else
          store.read(states.front(), done, part);
        piece = piece.subspan(part.size());
        done = std::ssize(part) == left ? 0 : done + std::ssize(part);
        states = states.subspan(std::ssize(part) == left ? 1 : 0);
      }
    });
  }

  OutcomeT addNews(OutcomeT outcome) {
    Team::Status status = team.getStatus();
    outcome.chief = status.chief;
    outcome.lost = status.lost;
    outcome.signal = status.chief < 0 ? SIGTERM : service.signal.load();
    return outcome;
  }

  void advance(const Advance &request) {
    store.prepare(trainer, request);
    if (service.isAsynchronous) {
      OutcomeT outcome = store.advance(trainer, 1);
      store.finishStage(trainer);
      return reply(addNews(std::move(outcome)));
    }
    std::string outcome = team.meet(
        trainer, "advance", "",
        [&](std::span<const std::string>) {
          return std::string(
              asChars(pack(addNews(store.advance(0, service.trainers))).get()));
        },
        getBeat());
    store.finishStage(trainer);
    Packet packet(outcome.size());
    std::ranges::copy(std::as_bytes(std::span(outcome)), packet.bytes.get());
    connection.send(std::move(packet), /*hasMore=*/false, timeout);
  }

  void await() {
    bool haveFinished = team.awaitOthers(trainer);
    OutcomeT outcome = addNews(store.describe());
    outcome.are_others_training = !haveFinished;
    reply(std::move(outcome));
  }

  void meet(Received &request) {
    std::string own(request.getBytesLeft(), '\0');
    request.copyTo(std::as_writable_bytes(std::span(own)));
    std::string all = team.meet(
        trainer, "meet", std::move(own),
        [](std::span<const std::string> brought) {
          std::string joined;
          for (const std::string &each : brought)
            joined += each;
          return joined;
        },
        getBeat());
    sendData(std::ssize(all), [&](int64_t start, std::span<std::byte> piece) {
      std::ranges::copy(
          std::as_bytes(std::span(all)).subspan(start, piece.size()),
          piece.begin());
    });
    reply(DoneT());
  }

  Service &service;
  BlockStore &store;
  Team &team;
  Connection &connection;
  /// Negative unless one has joined.
  int trainer = -1;
  double timeout = kSecondsToJoin;
};

} // namespace

void runSession(Service &service, Connection &connection) noexcept {
  Session(service, connection).run();
}

} // namespace cogway::runtime
