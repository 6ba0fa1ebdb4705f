// How a target shares out the work of a skeleton among workgroups and threads.

#ifndef COGWAY_LIB_CODEGEN_LAYOUTS_H
#define COGWAY_LIB_CODEGEN_LAYOUTS_H

#include "dialects/Train/Lanes.h"

namespace cogway::codegen {

struct Grid {
  /// How many workgroups there are, and how many there can be at the bounds.
  train::Lanes count;
  int64_t most = 1;
  /// In each of them.
  int64_t threads = 1;
  /// How many should fit on one of a GPU's multiprocessors at once, which
  /// limits their registers.
  int64_t residents = 1;
};

/// What the row skeleton has to do.
struct RowWork {
  /// The length of a row at the bounds.
  int64_t columns;
  /// Whether it reduces along rows, and whether it sums parts of columns.
  bool reducesRows, sumsColumns;
  /// The largest element among the tensors that it streams through.
  int64_t elementBytes;
};

/// The threads of a team share a row, and take its vectors in turn. Where rows
/// are reduced, `width` and `team` fix the order of the additions. They then
/// depend on the row's length alone, so that a rebuilt value has the bits of
/// the original whatever else is in its kernel.
struct RowLayout {
  /// Lanes in a thread's vector.
  int64_t width;
  /// Threads in a team, and teams in a workgroup. Columns are summed by one
  /// team.
  int64_t team = 1, teams = 1;
  /// The most rows and columns of a workgroup. Reduced rows are never cut.
  int64_t rows, columns;
  /// If above 0, this many vectors for each thread cover the columns, and they
  /// stay in registers from one pass to the next. Otherwise each pass is a
  /// loop.
  int64_t slots = 0;
  /// The vectors that a thread takes in each turn of such a loop.
  int64_t unroll = 1;
  /// Whether loops should leave costly values in memory for later passes.
  bool spills = false;
  /// As in `Grid`.
  int64_t residents = 1;
};

/// A workgroup is one team. It owns the table's rows that are equal modulo
/// `owners`, in `columns` of their columns.
struct ScatterLayout {
  train::Lanes owners;
  int64_t mostOwners;
  int64_t width, team, columns;
};

/// A workgroup is one team, which sweeps a long range in vectors of `width`.
struct SweepLayout {
  int64_t width, team;
};

} // namespace cogway::codegen

#endif // COGWAY_LIB_CODEGEN_LAYOUTS_H
