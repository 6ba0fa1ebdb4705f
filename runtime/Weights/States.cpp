#include "runtime/Weights/States.h"

#include "runtime/Support/Error.h"
#include "runtime/Weights/Floats.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <limits>

namespace cogway::runtime {

/// Element `index` of an array that may not be aligned.
template <typename T>
static T readElement(std::string_view bytes, size_t index) {
  T value;
  std::memcpy(&value, bytes.data() + index * sizeof value, sizeof value);
  return value;
}

StateList selectStates(const Program &program,
                       std::initializer_list<schema::Role> roles) {
  StateList states;
  for (const schema::State *state : *program->states())
    if (std::ranges::count(roles, state->role()) != 0)
      states.push_back(state);
  std::ranges::sort(states, {}, [](const schema::State *state) {
    return state->name()->string_view();
  });
  return states;
}

bool hasFrozenWeights(const Program &program) {
  return std::ranges::any_of(selectStates(program, {schema::Role::Parameter}),
                             &schema::State::frozen);
}

std::string getTypeName(schema::Element element) {
  return element == schema::Element::Bool ? "BOOL"
                                          : schema::EnumNameElement(element);
}

TensorInfo describeState(const schema::State &state) {
  std::span<const int64_t> shape = getShape(state);
  return {state.name()->str(),
          getTypeName(state.element()),
          {shape.begin(), shape.end()},
          state.bytes()};
}

void forEachPiece(
    int64_t bytes,
    const std::function<void(int64_t, std::span<std::byte>)> &visit) {
  std::vector<std::byte> piece;
  for (int64_t start = 0; start < bytes; start += kPieceBytes) {
    piece.resize(std::min(kPieceBytes, bytes - start));
    visit(start, piece);
  }
}

void streamState(StateStore &store, const schema::State &state,
                 const std::function<void(std::string_view)> &consume) {
  // Still in pieces, which stay in the cache for those that take two looks.
  if (auto all = store.viewState(state.name()->string_view()); !all.empty()) {
    for (size_t start = 0; start < all.size(); start += kPieceBytes)
      consume(asChars(all).substr(start, kPieceBytes));
    return;
  }
  forEachPiece(state.bytes(), [&](int64_t start, std::span<std::byte> piece) {
    store.readState(state.name()->string_view(), piece, start);
    consume(asChars(piece));
  });
}

void checkLoadable(const schema::State &state, const StoredTensor &tensor) {
  TensorInfo wanted = describeState(state);
  if (tensor.shape != wanted.shape)
    fail("tensor '{}' has shape [{}], but the model needs [{}]", tensor.name,
         fmt::join(tensor.shape, ", "), fmt::join(wanted.shape, ", "));
  if (tensor.type != wanted.type &&
      !(isFloatType(tensor.type) && isFloatType(wanted.type)))
    fail("tensor '{}' has type {}, which cannot be loaded as {}", tensor.name,
         tensor.type, wanted.type);
}

void loadState(StateStore &store, const schema::State &state,
               const StoredTensor &tensor) {
  checkLoadable(state, tensor);
  if (tensor.type != getTypeName(state.element()))
    return streamFloats(tensor, [&](int64_t first, std::span<float> piece) {
      writeFloats(store, state, first, piece);
    });
  tensor.stream([&](std::string_view piece) {
    store.writeState(state.name()->string_view(),
                     std::as_bytes(std::span(piece)),
                     piece.data() - tensor.data.data());
  });
}

/// Finds the first element with every bit of its exponent set.
template <typename Bits>
static std::optional<NonFinite> scan(std::string_view bytes, Bits exponent,
                                     bool allowsInfinity) {
  constexpr Bits kMagnitude = std::numeric_limits<Bits>::max() >> 1;
  Bits lowestFault = exponent + (allowsInfinity ? 1 : 0);
  auto getMagnitude = [&](size_t index) -> Bits {
    return readElement<Bits>(bytes, index) & kMagnitude;
  };
  // A loop with no exit is vectorised, and nearly always finds nothing.
  bool found = false;
  for (size_t index = 0; index < bytes.size() / sizeof(Bits); ++index)
    found |= getMagnitude(index) >= lowestFault;
  if (!found)
    return std::nullopt;
  size_t index = 0;
  while (getMagnitude(index) < lowestFault)
    ++index;
  bool isNegative = readElement<Bits>(bytes, index) > kMagnitude;
  return NonFinite{static_cast<int64_t>(index), getMagnitude(index) > exponent
                                                    ? "NaN"
                                                : isNegative ? "-inf"
                                                             : "inf"};
}

std::optional<NonFinite> findNonFinite(std::string_view bytes,
                                       schema::Element element,
                                       bool allowsInfinity) {
  if (element == schema::Element::F32)
    return scan<uint32_t>(bytes, 0x7f800000, allowsInfinity);
  if (element == schema::Element::BF16)
    return scan<uint16_t>(bytes, 0x7f80, allowsInfinity);
  if (element == schema::Element::F16)
    return scan<uint16_t>(bytes, 0x7c00, allowsInfinity);
  return std::nullopt;
}

std::optional<std::string> findNonFinite(StateStore &store,
                                         const StateList &states) {
  for (const schema::State *state : states) {
    bool found = false;
    streamState(store, *state, [&](std::string_view piece) {
      found |= findNonFinite(piece, state->element()).has_value();
    });
    if (found)
      return state->name()->str();
  }
  return std::nullopt;
}

std::optional<std::string> findNonFinite(StateStore &store) {
  for (schema::Role role : {schema::Role::Parameter, schema::Role::Optimizer})
    if (auto name =
            findNonFinite(store, selectStates(store.getProgram(), {role})))
      return name;
  return std::nullopt;
}

} // namespace cogway::runtime
