#include "runtime/Collectives/Mpi.h"

#include <array>

namespace cogway::runtime::mpi {

Mpi::Mpi()
    : Library("libmpi.so.40", "COGWAY_LIBMPI",
              "Several ranks need Open MPI 4 or later. Debian's package is "
              "openmpi-bin") {}

std::string Mpi::describe(Status status) const {
  std::array<char, kLongestError> text{};
  int length = 0;
  return errorString.unchecked(status, text.data(), &length) == 0
             ? text.data()
             : Library::describe(status);
}

} // namespace cogway::runtime::mpi
