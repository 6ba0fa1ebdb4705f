#include "runtime/Servers/Cluster.h"

#include "runtime/ABI/Names.h"
#include "runtime/Memory/Allowances.h"
#include "runtime/Servers/Outbox.h"
#include "runtime/Servers/RemoteWeights.h"
#include "runtime/Servers/Session.h"
#include "runtime/Servers/TrainerGroup.h"
#include "runtime/Support/Text.h"

#include <numeric>
#include <random>

namespace cogway::runtime {

using namespace messages;

namespace {
/// Consecutive bytes of the arena.
struct Stretch {
  int64_t offset, bytes;
};

/// The blocks to ask one server for, and where its answer goes.
struct Order {
  void add(const ServedBlock &block, Stretch destination) {
    if (destination.bytes == 0)
      return;
    states.push_back(block.number);
    destinations.push_back(destination);
  }

  std::vector<uint32_t> states;
  std::deque<Stretch> destinations;
};

std::deque<Link> connect(const Catalog &catalog, const Network &network,
                         std::span<const Address> endpoints, int trainer) {
  if (endpoints.size() != catalog.getServers().size())
    fail("--endpoints has {}, but the program is for {}", endpoints.size(),
         formatCount(std::ssize(catalog.getServers()), "server"));
  std::string identity = catalog.getIdentity(network.secret);
  std::deque<Link> links;
  for (const Address &address : endpoints)
    links.emplace_back(network, address, static_cast<int>(links.size()),
                       trainer, identity);
  return links;
}

/// Sorts a table's ids by block. Returns where each block's start, and then
/// their number.
std::vector<int64_t> sortByBlock(const std::vector<ServedBlock> &blocks,
                                 TableLookups &table) {
  // All blocks but the last have as many rows as the first.
  auto findBlock = [rows = blocks.front().rows](int32_t id) {
    return rows.step > 1 ? id % static_cast<int32_t>(rows.step)
                         : id / static_cast<int32_t>(rows.count);
  };
  std::vector<int64_t> starts(blocks.size() + 1);
  for (int32_t id : table.ids)
    ++starts[findBlock(id) + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<int64_t> next = starts;
  std::vector<int32_t> places(table.ids.size()), sorted(table.ids.size());
  for (size_t index = 0; index < places.size(); ++index) {
    places[index] = static_cast<int32_t>(next[findBlock(table.ids[index])]++);
    sorted[places[index]] = table.ids[index];
  }
  table.ids = std::move(sorted);
  for (int32_t &slot : table.slots)
    slot = places[slot];
  return starts;
}

void select(Link &link, const ServedBlock &block,
            std::span<const int32_t> ids) {
  constexpr size_t kMostIds = kMostPayloadBytes / sizeof(int32_t);
  std::vector<int32_t> rows;
  size_t done = 0;
  do {
    rows.clear();
    for (int32_t id : ids.subspan(done, std::min(kMostIds, ids.size() - done)))
      rows.push_back((id - static_cast<int32_t>(block.rows.first)) /
                     static_cast<int32_t>(block.rows.step));
    link.send(pack(SelectT{.state = block.number, .extends = done > 0},
                   std::as_bytes(std::span(rows))),
              /*hasMore=*/true);
    done += rows.size();
  } while (done < ids.size());
}

/// Takes a message from each server in turn, so that all keep sending.
void collect(std::deque<Link> &links, std::span<Order> orders, Device &device) {
  for (bool hasMore = true; std::exchange(hasMore, false);) {
    for (size_t server = 0; server < links.size(); ++server) {
      std::deque<Stretch> &destinations = orders[server].destinations;
      if (destinations.empty())
        continue;
      Received answer = links[server].receive();
      do {
        if (!answer->body_as_Data() || destinations.empty())
          links[server].reportSurprise();
        Stretch &next = destinations.front();
        answer.take(std::min(next.bytes, answer.getBytesLeft()),
                    [&](std::span<const std::byte> piece) {
                      device.write(next.offset, piece);
                      next.offset += std::ssize(piece);
                      next.bytes -= std::ssize(piece);
                    });
        if (next.bytes == 0)
          destinations.pop_front();
      } while (answer.getBytesLeft() > 0);
      if (destinations.empty())
        links[server].finish();
      hasMore = true;
    }
  }
}
} // namespace

/// Apart, so that the rest of the runtime need not compile the messages.
struct Cluster::Parts {
  Parts(const Program &program, const Network &network,
        std::span<const Address> endpoints, int trainer)
      : catalog(program), links(connect(catalog, network, endpoints, trainer)),
        trainers(links.front(), trainer, program.getRecipe().ranks(),
                 network.timeout),
        weights(catalog, links) {}

  /// Returns each server's text.
  template <typename Request>
  std::vector<std::string> askAll(const Request &request) {
    for (Link &link : links)
      link.send(pack(request));
    std::vector<std::string> texts{links.front().finish()};
    // The other trainers wait at the first server, which must not take this one
    // to be silent while another server works.
    while (texts.size() < links.size())
      texts.push_back(links[texts.size()].finish([&] {
        links.front().send(pack(PullT()));
        links.front().finish();
      }));
    return texts;
  }

  /// For the parameters that `program` has whole.
  std::vector<Order> orderWeights(const Program &program, bool frozenToo) {
    std::vector<Order> orders(links.size());
    for (const schema::State *state : *program->states())
      if (state->role() == schema::Role::Parameter)
        for (const ServedBlock &block :
             catalog.getBlocks(state->name()->string_view()))
          if (block.inbox || frozenToo)
            orders[block.server].add(
                block,
                {state->offset() + block.rows.first * block.rows.rowBytes,
                 block.state->bytes()});
    return orders;
  }

  template <typename Request>
  void place(std::span<const Order> orders) {
    for (size_t server = 0; server < links.size(); ++server)
      if (!orders[server].states.empty())
        links[server].send(pack(Request{.states = orders[server].states}));
  }

  Catalog catalog;
  std::deque<Link> links;
  TrainerGroup trainers;
  RemoteWeights weights;
  /// For each table, what `sortByBlock` last gave.
  std::map<std::string, std::vector<int64_t>, std::less<>> starts;
  Outbox outbox;
};

Cluster::Cluster(const Program &program, const Network &network,
                 std::span<const Address> endpoints, int trainer)
    : parts(std::make_unique<Parts>(program, network, endpoints, trainer)) {}

Cluster::~Cluster() = default;

int64_t Cluster::countServers() const { return std::ssize(parts->links); }
Group &Cluster::getTrainers() { return parts->trainers; }
StateStore &Cluster::getWeights() { return parts->weights; }

int64_t Cluster::getBytesSent() const {
  int64_t bytes = 0;
  for (const Link &link : parts->links)
    bytes += link.getBytesSent();
  return bytes;
}

void Cluster::configure(const std::filesystem::path &checkpoints,
                        const UpdateInputs &inputs, const LearningRate &rate,
                        int64_t updates) {
  ConfigureT request;
  request.token = std::to_string(std::random_device()());
  request.inputs = packNumbers({inputs.begin(), inputs.end()});
  request.schedule =
      std::make_unique<ScheduleT>(ScheduleT{{},
                                            rate.base,
                                            static_cast<uint8_t>(rate.shape),
                                            rate.warmupSteps,
                                            rate.totalSteps,
                                            rate.end,
                                            rate.hiddenSize,
                                            rate.decayStart,
                                            rate.decaySteps,
                                            rate.decayRate,
                                            rate.staircase,
                                            rate.boundaries,
                                            rate.values});
  request.updates = updates;
  writeFileAtomically(checkpoints / kTokenFile, request.token);
  parts->askAll(request);
  std::filesystem::remove(checkpoints / kTokenFile);
}

void Cluster::draw(int32_t seed) { parts->askAll(DrawT{.seed = seed}); }
void Cluster::restore(int64_t step) { parts->askAll(RestoreT{.step = step}); }

std::vector<std::string> Cluster::save(int64_t step) {
  return parts->askAll(SaveT{.step = step});
}

std::optional<std::string> Cluster::findNonFinite() {
  for (std::string &name : parts->askAll(CheckT()))
    if (!name.empty())
      return name;
  return std::nullopt;
}

void Cluster::share(Executor &executor) {
  // An answer from each server shows that the chief's writes have arrived.
  parts->trainers.together([&] {
    if (parts->trainers.isChief())
      parts->askAll(PullT());
  });
  pull(executor, /*frozenToo=*/true);
}

void Cluster::pull(Executor &executor, bool frozenToo) {
  std::vector<Order> orders =
      parts->orderWeights(executor.getProgram(), frozenToo);
  parts->place<PullT>(orders);
  collect(parts->links, orders, executor.getDevice());
}

void Cluster::fetch(Executor &executor, std::span<TableLookups> tables) {
  std::vector<Order> orders(parts->links.size());
  for (TableLookups &table : tables) {
    const std::vector<ServedBlock> &blocks =
        parts->catalog.getBlocks(table.name);
    const std::vector<int64_t> &starts = parts->starts[table.name] =
        sortByBlock(blocks, table);
    int64_t offset = getByName(executor.getProgram()->states(), "state",
                               abi::prefix::kRows + table.name)
                         .offset();
    for (size_t index = 0; index < blocks.size(); ++index) {
      const ServedBlock &block = blocks[index];
      int64_t count = starts[index + 1] - starts[index];
      select(parts->links[block.server], block,
             std::span(table.ids).subspan(starts[index], count));
      orders[block.server].add(block,
                               {offset + starts[index] * block.rows.rowBytes,
                                count * block.rows.rowBytes});
    }
  }
  // Only now, since a server that is answering reads no more.
  parts->place<FetchT>(orders);
  collect(parts->links, orders, executor.getDevice());
}

void Cluster::push(Executor &executor, const schema::Port &gradient,
                   int64_t bytes) {
  std::string_view name = gradient.name()->string_view();
  const std::vector<ServedBlock> &blocks = parts->catalog.getBlocks(name);
  auto table = parts->starts.find(name);
  auto getStart = [&](size_t index) {
    if (index == blocks.size())
      return bytes;
    const BlockRows &rows = blocks[index].rows;
    return rows.rowBytes *
           (table == parts->starts.end() ? rows.first : table->second[index]);
  };
  // The step must wait for what the outbox has no room for, so that part of a
  // large gradient may as well leave from where it is.
  int64_t lendable =
      isForGpu(*executor.getProgram()->executable()) ? 0 : bytes - kOutboxBytes;
  if (lendable > 0)
    parts->outbox.drain();
  Device &device = executor.getDevice();
  // A piece for each server in turn.
  bool hasMore = true;
  for (int64_t done = 0; std::exchange(hasMore, false);
       done += kMostPayloadBytes) {
    for (size_t index = 0; index < blocks.size(); ++index) {
      int64_t start = getStart(index) + done;
      int64_t size = std::min(getStart(index + 1) - start, kMostPayloadBytes);
      if (size <= 0)
        continue;
      bool lends = (lendable -= size) >= 0;
      Packet packet =
          pack(PushT{.state = blocks[index].number}, lends ? 0 : size);
      Link &link = parts->links[blocks[index].server];
      if (lends) {
        packet.borrowed =
            device.getArena().subspan(gradient.offset() + start, size);
        link.send(std::move(packet));
      } else {
        device.startRead(gradient.offset() + start, packet.get().last(size));
        device.wait();
        parts->outbox.post(link, std::move(packet));
      }
      hasMore = true;
    }
  }
}

/// Returns the sums of the servers' parts.
Numbers Cluster::readOutcomes() {
  Numbers totals;
  bool hasUpdate = false;
  news.areOthersTraining = false;
  for (Link &link : parts->links) {
    Received answer = link.receive();
    const Outcome *outcome = answer->body_as_Outcome();
    if (!outcome)
      link.reportSurprise();
    addNumbers(outcome->parts(), totals);
    news.signal = std::max(news.signal, outcome->signal());
    news.areOthersTraining |= outcome->are_others_training();
    if (&link == &parts->links.front()) {
      news.chief = outcome->chief();
      news.lost = outcome->lost();
    }
    if (outcome->has_update() && !std::exchange(hasUpdate, true)) {
      news.gradNorm = outcome->grad_norm();
      news.learningRate = outcome->learning_rate();
      news.updates = outcome->updates();
    }
  }
  return totals;
}

const Cluster::News &Cluster::update(Executor &executor) {
  parts->outbox.drain();
  std::vector<Order> orders =
      parts->orderWeights(executor.getProgram(), /*frozenToo=*/false);
  Numbers totals;
  for (int stage = 0, last = parts->catalog.countStages(); stage <= last;
       ++stage) {
    AdvanceT request;
    request.stage = stage;
    request.totals = packNumbers(totals);
    for (size_t server = 0; server < orders.size(); ++server)
      parts->links[server].send(
          pack(request), stage == last && !orders[server].states.empty());
    if (stage == last)
      parts->place<PullT>(orders);
    totals = readOutcomes();
  }
  collect(parts->links, orders, executor.getDevice());
  return news;
}

void Cluster::awaitOthers(Executor &executor,
                          const std::function<bool()> &isInterrupted) {
  do {
    for (Link &link : parts->links)
      link.send(pack(AwaitT()));
    readOutcomes();
  } while (news.areOthersTraining && !isInterrupted());
  if (news.chief == parts->trainers.getRank())
    pull(executor, /*frozenToo=*/false);
}

void Cluster::leave() {
  bool isChief = news.chief == parts->trainers.getRank();
  // The first server last, since the others learn from it who the chief is.
  for (auto link = parts->links.rbegin(); link != parts->links.rend(); ++link) {
    try {
      link->send(pack(LeaveT{.ends_job = isChief}));
      link->finish();
    } catch (const Error &) {
      // The work is done, so a server that has gone first is no loss.
      continue;
    }
  }
}

} // namespace cogway::runtime
