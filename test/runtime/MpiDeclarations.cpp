// Compiles only if the runtime's own declarations agree with Open MPI's header.

#include "runtime/Collectives/Mpi.h"

#define OMPI_SKIP_MPICXX
#include <mpi.h>

#include <type_traits>

namespace cogway::runtime::mpi {

static_assert(kThreadSerialized == MPI_THREAD_SERIALIZED);
static_assert(kLongestError >= MPI_MAX_ERROR_STRING);

#define SAME_FUNCTION(ours, theirs)                                            \
  static_assert(                                                               \
      decltype(Mpi::ours)::kName == #theirs &&                                 \
      std::is_same_v<decltype(Mpi::ours)::Pointer, decltype(&(theirs))>)
SAME_FUNCTION(initThread, MPI_Init_thread);
SAME_FUNCTION(finalize, MPI_Finalize);
SAME_FUNCTION(commRank, MPI_Comm_rank);
SAME_FUNCTION(commSize, MPI_Comm_size);
SAME_FUNCTION(setErrorHandler, MPI_Comm_set_errhandler);
SAME_FUNCTION(errorString, MPI_Error_string);
SAME_FUNCTION(opCreate, MPI_Op_create);
SAME_FUNCTION(test, MPI_Test);
SAME_FUNCTION(allReduce, MPI_Iallreduce);
SAME_FUNCTION(reduce, MPI_Ireduce);
SAME_FUNCTION(allGather, MPI_Iallgather);
SAME_FUNCTION(allGatherUneven, MPI_Iallgatherv);
SAME_FUNCTION(broadcast, MPI_Ibcast);
SAME_FUNCTION(send, MPI_Isend);
SAME_FUNCTION(receive, MPI_Irecv);

} // namespace cogway::runtime::mpi
