// Moves a program's states between an executor and safetensors files, a piece
// at a time, so that the host never holds a second copy of the model.

#ifndef COGWAY_RUNTIME_WEIGHTS_STATES_H
#define COGWAY_RUNTIME_WEIGHTS_STATES_H

#include "runtime/Executor/Executor.h"
#include "runtime/Weights/Safetensors.h"

#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace cogway::runtime {

using StateList = std::vector<const schema::State *>;

/// The states that have one of `roles`, sorted by name.
StateList selectStates(const Program &program,
                       std::initializer_list<schema::Role> roles);

/// How a safetensors file describes `state`.
TensorInfo describeState(const schema::State &state);

/// Passes the bytes of `state` to `consume`, in pieces of whole elements.
void streamState(Executor &executor, const schema::State &state,
                 const std::function<void(std::string_view)> &consume);

/// Copies `tensor` into `state`, widening F16 and BF16 to F32. Fails if their
/// shapes or types do not agree.
void loadState(Executor &executor, const schema::State &state,
               const StoredTensor &tensor);

/// Writes a safetensors file, atomically.
void saveStates(Executor &executor, const StateList &states,
                const Metadata &metadata, const std::filesystem::path &path);

/// The name of the first of `states` that holds a NaN or an infinity.
std::optional<std::string> findNonFinite(Executor &executor,
                                         const StateList &states);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_WEIGHTS_STATES_H
