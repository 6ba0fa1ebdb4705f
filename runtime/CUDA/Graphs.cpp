#include "runtime/CUDA/Graphs.h"

#include <algorithm>
#include <utility>

namespace cogway::runtime::cuda {

Graphs::Graphs(const Gpu &gpu, Stream *stream, Launches launches, size_t pieces)
    : driver(gpu.driver), stream(stream), launches(std::move(launches)),
      mostCalls(kMostCalls * pieces) {}

void Graphs::run(const Call &call) {
  auto [found, isNew] = calls.try_emplace(call);
  Known &known = found->second;
  known.lastUse = ++clock;
  // The driver frees a graph that is still running once it has finished.
  if (calls.size() > mostCalls)
    calls.erase(std::ranges::min_element(
        calls, {}, [](const auto &entry) { return entry.second.lastUse; }));

  if (isNew && !call.isTimed) {
    issueInTurn(call);
    return;
  }
  if (!known.graph)
    known.graph = capture(call);
  driver.graphLaunch(known.graph.get(), stream);
}

void Graphs::issueInTurn(const Call &call) {
  for (size_t index = 0; index < call.work.size(); ++index)
    launches.issue(call, index);
}

/// A launch may add any number of nodes. After it, the capture depends on the
/// last of them, or if there were none on what it did before.
void Graphs::issueInParallel(const Call &call) {
  Ordering ordering;
  std::vector<std::vector<GraphNode *>> ends;
  for (const Work &work : call.work) {
    std::vector<GraphNode *> awaited;
    for (size_t earlier : ordering.add(launches.listAccesses(work)))
      for (GraphNode *node : ends[earlier])
        if (std::ranges::count(awaited, node) == 0)
          awaited.push_back(node);
    driver.streamUpdateCaptureDependencies(stream, awaited.data(), nullptr,
                                           awaited.size(),
                                           kStreamSetCaptureDependencies);
    launches.issue(call, ends.size());

    CaptureStatus status{};
    GraphNode *const *nodes = nullptr;
    const GraphEdge *edges = nullptr;
    size_t count = 0;
    driver.streamGetCaptureInfo(stream, &status, nullptr, nullptr, &nodes,
                                &edges, &count);
    ends.emplace_back(nodes, nodes + count);
  }
}

Owned<GraphExec> Graphs::capture(const Call &call) {
  // The stricter modes would forbid cuBLASLt to set itself up on the way.
  driver.streamBeginCapture(stream, CaptureMode::Relaxed);
  Graph *captured = nullptr;
  try {
    if (call.isTimed)
      issueInTurn(call);
    else
      issueInParallel(call);
  } catch (...) {
    // The stream is of no use until its capture ends.
    if (driver.streamEndCapture.unchecked(stream, &captured) == 0)
      driver.graphDestroy.unchecked(captured);
    throw;
  }
  driver.streamEndCapture(stream, &captured);
  Owned<Graph> graph(captured, driver.graphDestroy.unchecked);
  return makeOwned(driver.graphInstantiate, driver.graphExecDestroy,
                   graph.get(), 0);
}

} // namespace cogway::runtime::cuda
