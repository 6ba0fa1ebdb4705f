// The part of `nccl.h` that the device uses. `test/cuda/Declarations.cpp`
// checks every line against the real header.

#ifndef COGWAY_RUNTIME_CUDA_NCCL_H
#define COGWAY_RUNTIME_CUDA_NCCL_H

#include "runtime/CUDA/Driver.h"

#include <array>

namespace cogway::runtime::cuda {

struct Communicator;

struct UniqueId {
  std::array<char, 128> bytes;
};

enum class NcclType : unsigned { I32 = 2, F16 = 6, F32 = 7, BF16 = 9 };
enum class NcclOp : unsigned { Sum = 0 };

struct Nccl : Library {
  Nccl();

  std::string describe(Status status) const final;

  // clang-format off
  Function<"ncclGetErrorString", const char *(Status)> getErrorString{this};
  Function<"ncclGetLastError", const char *(Communicator *)> getLastError{this};
  Function<"ncclGetUniqueId", Status(UniqueId *)> getUniqueId{this};
  Function<"ncclCommInitRank", Status(Communicator **, int, UniqueId, int)>
      commInitRank{this};
  Function<"ncclCommGetAsyncError", Status(Communicator *, Status *)>
      commGetAsyncError{this};
  Function<"ncclCommDestroy", Status(Communicator *)> commDestroy{this};
  Function<"ncclCommAbort", Status(Communicator *)> commAbort{this};
  Function<"ncclGroupStart", Status()> groupStart{this};
  Function<"ncclGroupEnd", Status()> groupEnd{this};

  Function<"ncclAllReduce", Status(const void *, void *, size_t, NcclType, NcclOp,
                                   Communicator *, Stream *)>
      allReduce{this};
  Function<"ncclReduceScatter", Status(const void *, void *, size_t, NcclType, NcclOp,
                                       Communicator *, Stream *)>
      reduceScatter{this};
  Function<"ncclReduce", Status(const void *, void *, size_t, NcclType, NcclOp, int,
                                Communicator *, Stream *)>
      reduce{this};
  Function<"ncclAllGather", Status(const void *, void *, size_t, NcclType,
                                   Communicator *, Stream *)>
      allGather{this};
  Function<"ncclBroadcast", Status(const void *, void *, size_t, NcclType, int,
                                   Communicator *, Stream *)>
      broadcast{this};
  // clang-format on
};

} // namespace cogway::runtime::cuda

#endif // COGWAY_RUNTIME_CUDA_NCCL_H
