// The part of Open MPI's `mpi.h` that a group uses.
// `test/runtime/MpiDeclarations.cpp` checks it against the real header.

#ifndef COGWAY_RUNTIME_COLLECTIVES_MPI_H
#define COGWAY_RUNTIME_COLLECTIVES_MPI_H

#include "runtime/Support/Library.h"

// NOLINTBEGIN(readability-identifier-naming): the header's names
struct ompi_communicator_t;
struct ompi_datatype_t;
struct ompi_errhandler_t;
struct ompi_op_t;
struct ompi_request_t;
struct ompi_status_public_t;
// NOLINTEND(readability-identifier-naming)

namespace cogway::runtime::mpi {

using Comm = ompi_communicator_t *;
using Datatype = ompi_datatype_t *;
using ErrorHandler = ompi_errhandler_t *;
using Op = ompi_op_t *;
using Request = ompi_request_t *;
using Combine = void(void *, void *, int *, Datatype *);

inline constexpr int kThreadSerialized = 2;
inline constexpr int kLongestError = 256;

struct Mpi : Library {
  Mpi();

  std::string describe(Status status) const final;

  // clang-format off
  Function<"MPI_Init_thread", Status(int *, char ***, int, int *)> initThread{this};
  Function<"MPI_Finalize", Status()> finalize{this};
  Function<"MPI_Comm_rank", Status(Comm, int *)> commRank{this};
  Function<"MPI_Comm_size", Status(Comm, int *)> commSize{this};
  Function<"MPI_Comm_set_errhandler", Status(Comm, ErrorHandler)>
      setErrorHandler{this};
  Function<"MPI_Error_string", Status(int, char *, int *)> errorString{this};
  Function<"MPI_Op_create", Status(Combine *, int, Op *)> opCreate{this};
  Function<"MPI_Test", Status(Request *, int *, ompi_status_public_t *)> test{this};

  Function<"MPI_Iallreduce",
           Status(const void *, void *, int, Datatype, Op, Comm, Request *)>
      allReduce{this};
  Function<"MPI_Ireduce",
           Status(const void *, void *, int, Datatype, Op, int, Comm, Request *)>
      reduce{this};
  Function<"MPI_Iallgather",
           Status(const void *, int, Datatype, void *, int, Datatype, Comm, Request *)>
      allGather{this};
  Function<"MPI_Iallgatherv",
           Status(const void *, int, Datatype, void *, const int *, const int *,
                  Datatype, Comm, Request *)>
      allGatherUneven{this};
  Function<"MPI_Ibcast", Status(void *, int, Datatype, int, Comm, Request *)>
      broadcast{this};
  Function<"MPI_Isend", Status(const void *, int, Datatype, int, int, Comm, Request *)>
      send{this};
  Function<"MPI_Irecv", Status(void *, int, Datatype, int, int, Comm, Request *)>
      receive{this};
  // clang-format on

  // A predefined handle is the address of a variable.
  Comm world = static_cast<Comm>(getSymbol("ompi_mpi_comm_world"));
  ErrorHandler errorsReturn =
      static_cast<ErrorHandler>(getSymbol("ompi_mpi_errors_return"));
  Op sum = static_cast<Op>(getSymbol("ompi_mpi_op_sum"));
  Datatype bits8 = static_cast<Datatype>(getSymbol("ompi_mpi_byte"));
  Datatype bits16 = static_cast<Datatype>(getSymbol("ompi_mpi_uint16_t"));
  Datatype f32 = static_cast<Datatype>(getSymbol("ompi_mpi_float"));
};

} // namespace cogway::runtime::mpi

#endif // COGWAY_RUNTIME_COLLECTIVES_MPI_H
