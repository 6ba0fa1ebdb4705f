// NCCL, between processes that each emulate a GPU. They meet in a folder, which
// the unique id names: for each operation, every rank writes one file and reads
// all.

#include "test/cuda/StandIns/Machine.h"

#include <nccl.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

namespace fs = std::filesystem;

namespace cogway::standin {
namespace {

/// The values of `COGWAY_EMULATED_FAULT`, which strikes the last rank.
enum class Fault : uint8_t { None, FlipsABit, Stalls, LosesItsLink };

struct Communicator : Object {
  fs::path locate(int64_t operation, int owner) const {
    return folder / fmt::format("{}.{}", operation, owner);
  }

  bool suffers(Fault fault) const {
    return rank == size - 1 &&
           getSetting("FAULT", 0) == static_cast<int>(fault);
  }

  /// Every rank's `own`. Throws `NotReady` until all have got this far.
  std::vector<std::string> exchange(const std::string &own) {
    std::error_code ignored;
    if (!fs::exists(locate(done, rank))) {
      std::ofstream(locate(-1, rank), std::ios::binary) << own;
      fs::rename(locate(-1, rank), locate(done, rank), ignored);
    }
    std::vector<std::string> all;
    for (int other = 0; other < size; ++other) {
      std::ifstream file(locate(done, other), std::ios::binary);
      if (!file)
        throw NotReady();
      all.push_back((std::ostringstream() << file.rdbuf()).str());
    }
    // All have read that one, or they would not have written this.
    fs::remove(locate(done++ - 1, rank), ignored);
    return all;
  }

  fs::path folder;
  int rank = 0, size = 1;
  int64_t done = 1, issued = 1;
  bool isAborted = false;
  ncclResult_t fault = ncclSuccess;
};

/// One call. A negative `root` means that it has none.
struct Operation {
  const char *name;
  const std::byte *source;
  std::byte *destination;
  size_t count;
  ncclDataType_t type;
  bool reduces;
  int root = -1;
  /// Whether the source, or the destination, has `count` for each rank.
  bool scatters = false, gathers = false;

  size_t getBytes() const { return count * (type == ncclBfloat16 ? 2 : 4); }
};

std::string addUp(std::string sums, const std::string &addends,
                  ncclDataType_t type) {
  size_t bytes = type == ncclBfloat16 ? 2 : 4;
  auto read = [&](const std::string &from, size_t offset) {
    float value = 0;
    std::memcpy(reinterpret_cast<char *>(&value) + 4 - bytes, &from[offset],
                bytes);
    return value;
  };
  for (size_t offset = 0; offset < sums.size(); offset += bytes) {
    auto bits =
        std::bit_cast<uint32_t>(read(sums, offset) + read(addends, offset));
    if (bytes == 2)
      bits = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
    std::memcpy(&sums[offset], &bits, bytes);
  }
  return sums;
}

void perform(Communicator &comm, const Operation &op) {
  if (comm.isAborted)
    return;
  if (comm.done > 2 && comm.suffers(Fault::LosesItsLink))
    comm.fault = ncclRemoteError;
  if (comm.fault != ncclSuccess ||
      (comm.done > 2 && comm.suffers(Fault::Stalls)))
    throw NotReady();

  std::string header =
      fmt::format("{} of {} of type {}, with root {};", op.name, op.count,
                  static_cast<int>(op.type), op.root);
  bool sends = op.reduces || op.root < 0 || op.root == comm.rank;
  size_t bytes = sends ? op.getBytes() * (op.scatters ? comm.size : 1) : 0;
  std::vector<std::string> all = comm.exchange(
      header + std::string(reinterpret_cast<const char *>(op.source), bytes));
  std::string result;
  for (std::string &each : all) {
    if (!each.starts_with(header))
      throw emulator::Fault("another rank's call is not an " + header);
    each.erase(0, header.size());
    result += op.reduces ? "" : each;
  }
  // Not in order of rank, on which nothing may rely.
  for (auto each = all.rbegin(); op.reduces && each != all.rend(); ++each)
    result = result.empty() ? *each : addUp(result, *each, op.type);

  if (op.scatters)
    result = result.substr(comm.rank * op.getBytes(), op.getBytes());
  if (comm.suffers(Fault::FlipsABit))
    result[2] ^= 1;
  if (!op.reduces || op.root < 0 || op.root == comm.rank)
    std::memcpy(op.destination, result.data(), result.size());
}

thread_local int groupDepth = 0;
thread_local std::vector<std::function<void()>> grouped;

ncclResult_t call(const std::function<void()> &body) {
  return static_cast<ncclResult_t>(guard(body));
}

ncclResult_t issue(const Operation &op, ncclComm_t handle,
                   cudaStream_t stream) {
  return call([&] {
    std::shared_ptr<Communicator> comm =
        get<Communicator>(handle, ncclInvalidArgument);
    require(hasCurrentContext(), ncclUnhandledCudaError,
            "this thread has no current context");
    require(!isCapturing(stream), ncclInvalidUsage,
            "a collective in a graph must be captured on all ranks");
    require(op.type == ncclFloat32 || op.type == ncclBfloat16 ||
                (op.type == ncclInt32 && !op.reduces),
            ncclInvalidArgument, "the type is not emulated");
    require(op.root < comm->size, ncclInvalidArgument, "there is no such root");
    bool isRoot = op.root < 0 || op.root == comm->rank;
    size_t sent = op.getBytes() * (op.scatters ? comm->size : 1);
    size_t received = op.getBytes() * (op.gathers ? comm->size : 1);
    require((!(op.reduces || isRoot) || isDeviceMemory(op.source, sent)) &&
                ((op.reduces && !isRoot) ||
                 isDeviceMemory(op.destination, received)),
            ncclInvalidArgument, "a buffer is not in device memory");
    ptrdiff_t inPlace =
        static_cast<ptrdiff_t>(comm->rank * op.getBytes()) * (op.scatters  ? 1
                                                              : op.gathers ? -1
                                                                           : 0);
    require(!isRoot || op.destination - op.source == inPlace ||
                op.source + sent <= op.destination ||
                op.destination + received <= op.source,
            ncclInvalidArgument, "the buffers overlap, but not as in place");

    ++comm->issued;
    auto add = [=] { enqueue(stream, [=] { perform(*comm, op); }); };
    if (groupDepth > 0)
      grouped.emplace_back(add);
    else
      add();
  });
}

const std::byte *toBytes(const void *address) {
  return static_cast<const std::byte *>(address);
}
std::byte *toBytes(void *address) { return static_cast<std::byte *>(address); }

/// The last rank to go removes the folder.
void leave(const Communicator &comm) {
  std::error_code ignored;
  std::ofstream(comm.locate(-2, comm.rank)).close();
  for (int other = 0; other < comm.size; ++other)
    if (!fs::exists(comm.locate(-2, other)))
      return;
  fs::remove_all(comm.folder, ignored);
}

} // namespace
} // namespace cogway::standin

using namespace cogway::standin;

const char *ncclGetErrorString(ncclResult_t result) {
  return result == ncclRemoteError
             ? "remote process exited or there was a network error"
         : result == ncclInvalidUsage ? "invalid usage"
                                      : "invalid argument";
}

const char *ncclGetLastError(ncclComm_t comm) { return getLastCause(); }

ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId) {
  return call([&] {
    std::string folder = fs::temp_directory_path() / "nccl-XXXXXX";
    require(folder.size() < sizeof uniqueId->internal && mkdtemp(folder.data()),
            ncclSystemError, "cannot create {}", folder);
    std::memcpy(uniqueId->internal, folder.c_str(), folder.size() + 1);
  });
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int nranks, ncclUniqueId commId,
                              int rank) {
  return call([&] {
    require(hasCurrentContext(), ncclUnhandledCudaError,
            "the device must be chosen first");
    require(rank >= 0 && rank < nranks && fs::is_directory(commId.internal),
            ncclInvalidArgument, "the rank or the id is wrong");
    Communicator made;
    made.folder = commId.internal;
    made.rank = rank;
    made.size = nranks;
    made.done = 0;
    std::vector<std::string> devices;
    while (devices.empty()) {
      try {
        devices = made.exchange(std::to_string(getMachine().device));
      } catch (const NotReady &) {
        std::this_thread::sleep_for(kPollInterval);
      }
    }
    std::ranges::sort(devices);
    bool isShared = std::ranges::adjacent_find(devices) != devices.end();
    if (isShared)
      leave(made);
    require(!isShared, ncclInvalidUsage, "Duplicate GPU detected");
    *comm = reinterpret_cast<ncclComm_t>(add(std::move(made)));
  });
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError) {
  return call([&] {
    *asyncError = get<Communicator>(comm, ncclInvalidArgument)->fault;
  });
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  return call([&] {
    get<Communicator>(comm, ncclInvalidArgument)->isAborted = true;
    leave(*get<Communicator>(comm));
    destroy<Communicator>(comm);
  });
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  return call([&] {
    std::shared_ptr<Communicator> own =
        get<Communicator>(comm, ncclInvalidArgument);
    require(own->done == own->issued, ncclInvalidUsage,
            "it would wait for an unfinished collective");
    leave(*own);
    destroy<Communicator>(comm);
  });
}

ncclResult_t ncclGroupStart() {
  ++groupDepth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  return call([&] {
    require(groupDepth > 0, ncclInvalidUsage, "no group is open");
    if (--groupDepth == 0)
      for (const std::function<void()> &add : std::exchange(grouped, {}))
        add();
  });
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream) {
  return op != ncclSum ? ncclInvalidArgument
                       : issue({"all-reduce", toBytes(sendbuff),
                                toBytes(recvbuff), count, datatype, true},
                               comm, stream);
}

ncclResult_t ncclReduce(const void *sendbuff, void *recvbuff, size_t count,
                        ncclDataType_t datatype, ncclRedOp_t op, int root,
                        ncclComm_t comm, cudaStream_t stream) {
  return op != ncclSum ? ncclInvalidArgument
                       : issue({"reduction", toBytes(sendbuff),
                                toBytes(recvbuff), count, datatype, true, root},
                               comm, stream);
}

ncclResult_t ncclReduceScatter(const void *sendbuff, void *recvbuff,
                               size_t recvcount, ncclDataType_t datatype,
                               ncclRedOp_t op, ncclComm_t comm,
                               cudaStream_t stream) {
  return op != ncclSum
             ? ncclInvalidArgument
             : issue({"reduce-scatter", toBytes(sendbuff), toBytes(recvbuff),
                      recvcount, datatype, true, -1, true},
                     comm, stream);
}

ncclResult_t ncclAllGather(const void *sendbuff, void *recvbuff,
                           size_t sendcount, ncclDataType_t datatype,
                           ncclComm_t comm, cudaStream_t stream) {
  return issue({"all-gather", toBytes(sendbuff), toBytes(recvbuff), sendcount,
                datatype, false, -1, false, true},
               comm, stream);
}

ncclResult_t ncclBroadcast(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, int root, ncclComm_t comm,
                           cudaStream_t stream) {
  return issue({"broadcast", toBytes(sendbuff), toBytes(recvbuff), count,
                datatype, false, root},
               comm, stream);
}
