#include "runtime/CPU/Wave.h"

#include <algorithm>

namespace cogway::runtime {

bool Wave::admits(const Launch &launch) const {
  if (members.size() == kMostLaunches)
    return false;
  uint32_t index = 0;
  for (const schema::Binding *binding : *launch.dispatch->bindings()) {
    auto overlaps = [&](const Range &range) {
      return binding->offset() < range.end &&
             range.begin < binding->offset() + binding->bytes();
    };
    bool isWritten = index++ >= launch.dispatch->reads();
    if (std::ranges::any_of(writes, overlaps) ||
        (isWritten && std::ranges::any_of(reads, overlaps)))
      return false;
  }
  return true;
}

void Wave::add(const Launch &launch, abi::Kernel kernel, std::byte *arena) {
  const schema::Dispatch &dispatch = *launch.dispatch;
  members.push_back({launch, buffers.size(), dimensions.size()});
  tasks.push_back({.kernel = kernel, .scalars = dispatch.scalars()->data()});
  dimensions.insert(dimensions.end(), launch.dimensions.begin(),
                    launch.dimensions.end());
  uint32_t index = 0;
  for (const schema::Binding *binding : *dispatch.bindings()) {
    buffers.push_back(locateBuffer(*binding, launch.iteration, arena));
    (index++ < dispatch.reads() ? reads : writes)
        .push_back({binding->offset(), binding->offset() + binding->bytes()});
  }
}

void Wave::clear() {
  reads.clear();
  writes.clear();
  members.clear();
  tasks.clear();
  buffers.clear();
  dimensions.clear();
}

std::span<ThreadPool::Task> Wave::getTasks() {
  for (size_t index = 0; index < tasks.size(); ++index) {
    tasks[index].buffers = buffers.data() + members[index].firstBuffer;
    tasks[index].dimensions = dimensions.data() + members[index].firstDimension;
  }
  return tasks;
}

Launch Wave::getLaunch(size_t index) const {
  Launch launch = members[index].launch;
  launch.dimensions =
      std::span(dimensions)
          .subspan(members[index].firstDimension, launch.dimensions.size());
  return launch;
}

} // namespace cogway::runtime
