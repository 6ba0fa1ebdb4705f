// The driver's streams, events and graphs.
//
// Nothing runs until the host waits. Then the other streams' work runs either
// as early or as late as events allow, by the toss of a coin. So a missing
// event, or a buffer that is reused too soon, gives wrong results. So does a
// missing edge in a graph, whose later nodes run as early as edges allow.

#include "test/cuda/StandIns/Machine.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <deque>
#include <optional>
#include <random>
#include <set>
#include <thread>

namespace cogway::standin {
namespace {

using Clock = std::chrono::steady_clock;
struct Stream;

/// One recording of an event.
struct Mark {
  Stream *stream;
  std::optional<Clock::time_point> reached{};
};

struct Event : Object {
  bool hasTiming = false;
  std::shared_ptr<Mark> latest;
};

/// Work, an event's recording or a wait for one.
struct Operation {
  std::function<void()> work{};
  std::shared_ptr<Mark> awaited{};
};

/// A captured call. A handle to one is its index plus one.
struct Node {
  /// Adds to a stream what the call itself would have.
  std::function<void(Stream &)> replay;
  std::vector<CUgraphNode> awaited;
};
using Nodes = std::vector<Node>;

size_t getIndex(CUgraphNode node) { return std::bit_cast<size_t>(node) - 1; }

/// Always takes the latest node that is ready, which is the furthest from the
/// order of capture.
void replay(const Nodes &nodes, Stream &stream) {
  std::vector<size_t> missing;
  std::vector<std::vector<size_t>> waiters(nodes.size());
  std::set<size_t, std::greater<>> ready;
  for (const Node &node : nodes) {
    for (CUgraphNode awaited : node.awaited)
      waiters[getIndex(awaited)].push_back(missing.size());
    if (node.awaited.empty())
      ready.insert(missing.size());
    missing.push_back(node.awaited.size());
  }
  while (!ready.empty()) {
    size_t index = ready.extract(ready.begin()).value();
    nodes[index].replay(stream);
    for (size_t waiter : waiters[index])
      if (--missing[waiter] == 0)
        ready.insert(waiter);
  }
}

struct Graph : Object {
  Nodes nodes;
};

struct GraphExec : Object {
  Nodes nodes;
};

struct Stream : Object {
  std::deque<Operation> queue;
  std::optional<Nodes> capture;
  /// What the next captured node will wait for.
  std::vector<CUgraphNode> dependencies;
  bool isCaptureInvalid = false;

  bool canStep() const {
    return !queue.empty() &&
           (!queue.front().awaited || queue.front().awaited->reached);
  }

  /// Runs the first operation, and before it whatever that waits for.
  void step() {
    const Operation &operation = queue.front();
    while (operation.awaited && !operation.awaited->reached)
      operation.awaited->stream->step();
    if (operation.work)
      operation.work();
    queue.pop_front();
  }

  /// For a call that a capture does not allow, and that spoils it.
  void requireNoCapture(std::string_view action) {
    isCaptureInvalid |= capture.has_value();
    require(!capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
            "cannot {} a stream that is capturing", action);
  }

  void addNode(std::function<void(Stream &)> node) {
    require(!isCaptureInvalid, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
            "an earlier call spoilt the capture");
    if (!capture)
      return node(*this);
    capture->push_back({std::move(node), dependencies});
    dependencies = {std::bit_cast<CUgraphNode>(capture->size())};
  }
};

std::vector<Stream *> listStreams() {
  std::vector<Stream *> streams;
  for (const auto &[handle, object] : getMachine().objects)
    if (auto *stream = dynamic_cast<Stream *>(object.get()))
      streams.push_back(stream);
  return streams;
}

/// Returns false if some of its work is not ready.
bool tryToFinish(Stream &stream) {
  if (stream.queue.empty())
    return true;
  static std::mt19937 coin(getSetting("SEED", 0));
  std::vector<Stream *> eager;
  if (coin() % 2 == 0)
    eager = listStreams();
  std::erase(eager, &stream);

  std::string &fault = getMachine().fault;
  setDeviceMemoryAccessible(true);
  try {
    while (!stream.queue.empty()) {
      for (Stream *other : eager)
        while (other->canStep())
          other->step();
      stream.step();
    }
  } catch (const emulator::Fault &error) {
    fault = error.what();
  } catch (const NotReady &) {
    std::this_thread::sleep_for(kPollInterval);
  }
  setDeviceMemoryAccessible(false);
  require(fault.empty(), CUDA_ERROR_LAUNCH_FAILED, "{}", fault);
  return stream.queue.empty();
}

void finish(Stream &stream) {
  while (!tryToFinish(stream)) {
  }
}

void record(CUevent event, Stream &stream) {
  get<Event>(event);
  stream.addNode([event](Stream &on) {
    auto mark = std::make_shared<Mark>(Mark{&on});
    get<Event>(event)->latest = mark;
    on.queue.push_back({.work = [mark] { mark->reached = Clock::now(); }});
  });
}

Clock::time_point getTime(CUevent handle) {
  std::shared_ptr<Event> event = get<Event>(handle);
  require(event->hasTiming && event->latest, CUDA_ERROR_INVALID_HANDLE,
          "the event has no timing, or was never recorded");
  require(event->latest->reached.has_value(), CUDA_ERROR_NOT_READY,
          "the event has not been reached");
  return *event->latest->reached;
}

} // namespace

void enqueue(CUstream stream, std::function<void()> work) {
  get<Stream>(stream)->addNode([work = std::move(work)](Stream &on) {
    on.queue.push_back({.work = work});
  });
}

bool isCapturing(CUstream stream) {
  return get<Stream>(stream)->capture.has_value();
}

void finishAllWork() {
  ++getMachine().counters.hostWaits;
  for (Stream *stream : listStreams()) {
    stream->requireNoCapture("wait for");
    finish(*stream);
  }
}

} // namespace cogway::standin

using namespace cogway::standin;

CUresult cuStreamCreate(CUstream *phStream, unsigned flags) {
  return guardInContext([&] {
    require(flags == CU_STREAM_NON_BLOCKING, CUDA_ERROR_NOT_SUPPORTED,
            "the default stream, and waiting for it, are not emulated");
    *phStream = reinterpret_cast<CUstream>(add(Stream{}));
  });
}

CUresult cuStreamCreateWithPriority(CUstream *phStream, unsigned flags,
                                    int priority) {
  return cuStreamCreate(phStream, flags);
}

CUresult cuStreamQuery(CUstream hStream) {
  bool isDone = false;
  CUresult status = guardInContext([&] {
    get<Stream>(hStream)->requireNoCapture("ask after");
    isDone = tryToFinish(*get<Stream>(hStream));
    getMachine().counters.hostWaits += isDone ? 1 : 0;
  });
  return status == CUDA_SUCCESS && !isDone ? CUDA_ERROR_NOT_READY : status;
}

CUresult cuStreamDestroy(CUstream hStream) {
  return guardInContext([&] {
    finish(*get<Stream>(hStream));
    destroy<Stream>(hStream);
  });
}

CUresult cuStreamSynchronize(CUstream hStream) {
  return guardInContext([&] {
    get<Stream>(hStream)->requireNoCapture("wait for");
    ++getMachine().counters.hostWaits;
    finish(*get<Stream>(hStream));
  });
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned flags) {
  return guardInContext([&] {
    require(flags == CU_EVENT_WAIT_DEFAULT, CUDA_ERROR_NOT_SUPPORTED,
            "flags are not emulated");
    get<Stream>(hStream)->requireNoCapture("make an outside event delay");
    get<Stream>(hStream)->queue.push_back(
        {.awaited = get<Event>(hEvent)->latest});
  });
}

CUresult cuEventCreate(CUevent *phEvent, unsigned flags) {
  return guardInContext([&] {
    require(flags == CU_EVENT_DEFAULT || flags == CU_EVENT_DISABLE_TIMING,
            CUDA_ERROR_NOT_SUPPORTED, "the flags {} are not emulated", flags);
    Event *event = add(Event{});
    event->hasTiming = flags == CU_EVENT_DEFAULT;
    *phEvent = reinterpret_cast<CUevent>(event);
  });
}

CUresult cuEventDestroy(CUevent hEvent) {
  return guardInContext([&] { destroy<Event>(hEvent); });
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
  return cuEventRecordWithFlags(hEvent, hStream, CU_EVENT_RECORD_DEFAULT);
}

CUresult cuEventRecordWithFlags(CUevent hEvent, CUstream hStream,
                                unsigned flags) {
  return guardInContext([&] {
    Stream &stream = *get<Stream>(hStream);
    if (flags == CU_EVENT_RECORD_DEFAULT)
      require(!stream.capture, CUDA_ERROR_NOT_SUPPORTED,
              "a capture that spans streams is not emulated");
    else
      require(flags == CU_EVENT_RECORD_EXTERNAL && stream.capture,
              CUDA_ERROR_ILLEGAL_STATE, "the flags need a capture");
    record(hEvent, stream);
  });
}

CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart,
                            CUevent hEnd) {
  return guardInContext([&] {
    std::chrono::duration<float, std::milli> elapsed =
        getTime(hEnd) - getTime(hStart);
    *pMilliseconds = elapsed.count();
  });
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode) {
  return guardInContext([&] {
    Stream &stream = *get<Stream>(hStream);
    require(mode == CU_STREAM_CAPTURE_MODE_RELAXED, CUDA_ERROR_NOT_SUPPORTED,
            "only the relaxed mode is emulated");
    require(!stream.capture, CUDA_ERROR_ILLEGAL_STATE,
            "the stream is already capturing");
    stream.capture.emplace();
    stream.dependencies.clear();
  });
}

// NOLINTBEGIN(readability-identifier-naming): the header's names
CUresult cuStreamGetCaptureInfo(CUstream hStream,
                                CUstreamCaptureStatus *captureStatus_out,
                                cuuint64_t *id_out, CUgraph *graph_out,
                                const CUgraphNode **dependencies_out,
                                const CUgraphEdgeData **edgeData_out,
                                size_t *numDependencies_out) {
  return guardInContext([&] {
    Stream &stream = *get<Stream>(hStream);
    require(stream.capture && !id_out && !graph_out, CUDA_ERROR_NOT_SUPPORTED,
            "only the dependencies of a capture are emulated");
    require(edgeData_out != nullptr, CUDA_ERROR_LOSSY_QUERY,
            "an edge may have data");
    *captureStatus_out = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    *dependencies_out = stream.dependencies.data();
    *numDependencies_out = stream.dependencies.size();
  });
}
// NOLINTEND(readability-identifier-naming)

CUresult
cuStreamUpdateCaptureDependencies(CUstream hStream, CUgraphNode *dependencies,
                                  const CUgraphEdgeData *dependencyData,
                                  size_t numDependencies, unsigned flags) {
  return guardInContext([&] {
    Stream &stream = *get<Stream>(hStream);
    require(stream.capture.has_value(), CUDA_ERROR_ILLEGAL_STATE,
            "the stream is not capturing");
    require(flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES && !dependencyData,
            CUDA_ERROR_NOT_SUPPORTED, "only setting plain edges is emulated");
    stream.dependencies.assign(dependencies, dependencies + numDependencies);
    for (CUgraphNode node : stream.dependencies)
      require(getIndex(node) < stream.capture->size() &&
                  std::ranges::count(stream.dependencies, node) == 1,
              CUDA_ERROR_INVALID_VALUE,
              "a dependency is no node of this capture, or comes twice");
  });
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph) {
  return guardInContext([&] {
    Stream &stream = *get<Stream>(hStream);
    require(stream.capture.has_value(), CUDA_ERROR_ILLEGAL_STATE,
            "the stream is not capturing");
    Graph graph;
    graph.nodes = *std::exchange(stream.capture, std::nullopt);
    *phGraph = nullptr;
    require(!std::exchange(stream.isCaptureInvalid, false),
            CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
            "an earlier call spoilt the capture");
    *phGraph = reinterpret_cast<CUgraph>(add(std::move(graph)));
    ++getMachine().counters.graphCaptures;
  });
}

CUresult cuGraphDestroy(CUgraph hGraph) {
  return guardInContext([&] { destroy<Graph>(hGraph); });
}

CUresult cuGraphInstantiate(CUgraphExec *phGraphExec, CUgraph hGraph,
                            unsigned long long flags) {
  return guardInContext([&] {
    require(flags == 0, CUDA_ERROR_NOT_SUPPORTED, "flags are not emulated");
    GraphExec graph;
    graph.nodes = get<Graph>(hGraph)->nodes;
    *phGraphExec = reinterpret_cast<CUgraphExec>(add(std::move(graph)));
  });
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec) {
  return guardInContext([&] { destroy<GraphExec>(hGraphExec); });
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
  return guardInContext([&] {
    Stream &stream = *get<Stream>(hStream);
    stream.requireNoCapture("launch a graph on");
    replay(get<GraphExec>(hGraphExec)->nodes, stream);
    ++getMachine().counters.graphReplays;
  });
}
