// Moves states between the ranks and the chief's file, a piece at a time. The
// file holds each in a form that any number of ranks can start from.

#ifndef COGWAY_RUNTIME_CHECKPOINT_RANKSTATES_H
#define COGWAY_RUNTIME_CHECKPOINT_RANKSTATES_H

#include "runtime/Checkpoint/SavedTensors.h"
#include "runtime/Executor/Executor.h"
#include "runtime/Weights/States.h"

namespace cogway::runtime {

/// The tensor that stands for `state` in a file. Shards are joined, and the
/// values of `ranks` ranks are stacked.
TensorInfo describeStored(const schema::State &state, int64_t ranks);

// All ranks must call these together.

/// Passes the bytes of that tensor to `consume`, on the chief.
void gatherState(Executor &executor, const schema::State &state,
                 const std::function<void(std::string_view)> &consume);

/// The reverse. Only the chief has `tensor`, which must be as described for
/// `storedRanks`. If the number of ranks has changed, each gets the mean of the
/// stacked values. A step uses their mean, so nothing is lost.
void scatterState(Executor &executor, const schema::State &state,
                  const SavedTensor *tensor, int64_t storedRanks);

/// Fails on all ranks unless they hold the same bits, in those of `states` that
/// they share. `cause` ends the message.
void checkReplicasAgree(Executor &executor, const StateList &states,
                        std::string_view cause);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_CHECKPOINT_RANKSTATES_H
