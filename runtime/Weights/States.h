// Moves a program's states between their store and safetensors files, a piece
// at a time, so that the host never holds a second copy of the model.

#ifndef COGWAY_RUNTIME_WEIGHTS_STATES_H
#define COGWAY_RUNTIME_WEIGHTS_STATES_H

#include "runtime/Executor/StateStore.h"
#include "runtime/Weights/Safetensors.h"

#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace cogway::runtime {

/// Small enough to stay in cache between being copied and being used.
inline constexpr int64_t kPieceBytes = 256 << 10;

using StateList = std::vector<const schema::State *>;

/// The states that have one of `roles`, sorted by name.
StateList selectStates(const Program &program,
                       std::initializer_list<schema::Role> roles);

bool hasFrozenWeights(const Program &program);

/// How a safetensors file spells `element`, and describes `state`.
std::string getTypeName(schema::Element element);
TensorInfo describeState(const schema::State &state);

/// Calls `visit` with a buffer for each piece of `bytes`.
void forEachPiece(
    int64_t bytes,
    const std::function<void(int64_t start, std::span<std::byte>)> &visit);

/// Passes the bytes of `state` to `consume`, in pieces of whole elements.
void streamState(StateStore &store, const schema::State &state,
                 const std::function<void(std::string_view)> &consume);

/// Fails unless the two have one shape, and one type or two of floats.
void checkLoadable(const schema::State &state, const StoredTensor &tensor);
/// Checks that, and copies `tensor` into `state`.
void loadState(StateStore &store, const schema::State &state,
               const StoredTensor &tensor);

struct NonFinite {
  int64_t index;
  /// `NaN`, `inf` or `-inf`.
  std::string_view value;
};

/// The first NaN among some elements, or unless they are allowed, infinity.
std::optional<NonFinite> findNonFinite(std::string_view bytes,
                                       schema::Element element,
                                       bool allowsInfinity = false);

/// The name of the first of `states` that holds a NaN or an infinity.
std::optional<std::string> findNonFinite(StateStore &store,
                                         const StateList &states);
/// The same among the weights, which are the likelier cause, and then among the
/// optimizer's states.
std::optional<std::string> findNonFinite(StateStore &store);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_WEIGHTS_STATES_H
