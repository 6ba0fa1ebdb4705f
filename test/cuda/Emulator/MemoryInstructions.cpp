// Loads, stores, atomic additions and asynchronous copies.

#include "Lanewise.h"
#include "Memory.h"

#include <cstring>

namespace cogway::emulator {

namespace {

// In every step here, the address's base is the first source.

using Addresses = std::array<uint64_t, kWarpSize>;

Addresses getAddresses(const Warp &warp, const Step &step, Lanes lanes) {
  warp.requireDefined(step, step.sources[0], lanes, "the address");
  uint64_t mask = step.wideAddress ? ~uint64_t{0} : ~uint32_t{0};
  const Plane *low = warp.planes + step.sources[0],
              *high = low + step.wideAddress;
  Addresses addresses;
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    addresses[lane] =
        ((uint64_t{(*high)[lane]} << 32 | (*low)[lane]) + step.immediate) &
        mask;
  return addresses;
}

/// Whether the active lanes all name one place in memory.
bool isBroadcast(const Step &step, const Addresses &addresses, Lanes active) {
  if (step.space != Space::Global && step.space != Space::Shared)
    return false;
  uint64_t first = addresses[getFirst(active)];
  return !(active &
           findLanes([&](unsigned lane) { return addresses[lane] != first; }));
}

/// `Element` is extended to `Result`, which is as wide as the registers.
template <typename Element, typename Result>
void load(Warp &warp, const Step &step, Lanes active) {
  Addresses addresses = getAddresses(warp, step, active);
  Access access = {warp,      step,
                   active,    step.space,
                   addresses, step.elements * unsigned{sizeof(Element)}};
  if (isBroadcast(step, addresses, active)) {
    access.lanes = getBit(getFirst(active));
    access.readers = active;
  }
  // LLVM pads a vector with elements that it never uses, such as a fourth to go
  // with three. Those are harmless wherever they lie.
  bool isPadded =
      step.neededResults && std::popcount(step.neededResults) < step.elements;
  if (isPadded)
    access.bytes = sizeof(Element);
  Locations sources;
  for (unsigned i = 0; i < step.elements; ++i) {
    if (isPadded && !(step.neededResults >> i & 1))
      continue;
    if (isPadded || i == 0) {
      access.offset = i * sizeof(Element);
      sources = warp.memory->read(access);
    }
    size_t offset = i * sizeof(Element) - access.offset;
    auto read = [&](unsigned lane) -> Result {
      Element element;
      std::memcpy(&element, sources[lane] + offset, sizeof(Element));
      return +element;
    };
    Plane *result = warp.planes + step.results[i];
    if (access.readers && active == kAllLanes) {
      Result value = read(0);
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        writeLane(result, lane, value);
    } else {
      forEachLane(active, [&](unsigned lane) {
        writeLane(result, lane, read(access.readers ? getFirst(active) : lane));
      });
    }
    warp.markWritten(step.results[i], active, 0);
  }
}

template <typename Element>
void store(Warp &warp, const Step &step, Lanes active) {
  Locations targets = warp.memory->write(
      {warp, step, active, step.space, getAddresses(warp, step, active),
       step.elements * unsigned{sizeof(Element)}});
  for (unsigned i = 0; i < step.elements; ++i) {
    Slot source = step.sources[1 + i];
    if (step.space != Space::Local)
      warp.requireDefined(step, source, active, "the stored value");
    const Plane *planes = warp.planes + source;
    forEachLane(active, [&](unsigned lane) {
      auto element = readLane<Element>(planes, lane);
      std::memcpy(targets[lane] + i * sizeof(Element), &element,
                  sizeof(Element));
    });
  }
}

/// The old value depends on the order of the threads, so it stays undefined.
void addAtomically(Warp &warp, const Step &step, Lanes active) {
  warp.requireDefined(step, step.sources[1], active, "the addend");
  Locations targets =
      warp.memory->read({warp, step, active, Space::Shared,
                         getAddresses(warp, step, active), sizeof(uint32_t)});
  forEachLane(active, [&](unsigned lane) {
    uint32_t sum = 0;
    std::memcpy(&sum, targets[lane], sizeof sum);
    sum += warp.planes[step.sources[1]][lane];
    std::memcpy(targets[lane], &sum, sizeof sum);
  });
}

/// Lanes 8m to 8m+7 give the rows of matrix m. Lane l receives elements 2(l%4)
/// and 2(l%4)+1 of row l/4 of each matrix, or of its transpose.
template <bool Transposed>
void loadMatrices(Warp &warp, const Step &step, Lanes active) {
  constexpr unsigned kRowBytes = 16;
  if (active != kAllLanes)
    warp.fail(step, active, "ldmatrix needs a whole warp");
  Lanes giving = kAllLanes >> (kWarpSize - 8 * step.elements);
  Addresses addresses = getAddresses(warp, step, giving);
  if (step.space == Space::Generic)
    for (uint64_t &address : addresses)
      address -= getWindow(Space::Shared);
  // Which lane does the reading is unspecified, so all of them count.
  Locations sources =
      warp.memory->read({warp, step, giving, Space::Shared, addresses,
                         kRowBytes, kRowBytes, kAllLanes});
  for (unsigned matrix = 0; matrix < step.elements; ++matrix) {
    uint16_t rows[8][8], transposed[8][8];
    for (unsigned row = 0; row < 8; ++row)
      std::memcpy(rows[row], sources[8 * matrix + row], kRowBytes);
    for (unsigned row = 0; row < 8 && Transposed; ++row)
      for (unsigned column = 0; column < 8; ++column)
        transposed[column][row] = rows[row][column];
    auto values = std::bit_cast<Plane>(Transposed ? transposed : rows);
    warp.write(step.results[matrix], &values, 1, active, 0);
  }
}

/// The second source is the global address, and the third how much is read from
/// there. Nothing can see the bytes before the wait, so they move at once.
void copyAsynchronously(Warp &warp, const Step &step, Lanes active) {
  warp.requireDefined(step, step.sources[2], active, "the source's size");
  Locations targets = warp.memory->startCopy({warp, step, active, Space::Shared,
                                              getAddresses(warp, step, active),
                                              step.copyBytes});
  Addresses addresses;
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    addresses[lane] = warp.read<uint64_t>(step.sources[1], lane);
  const Plane &sizes = warp.planes[step.sources[2]];
  while (active) {
    uint32_t size = sizes[getFirst(active)];
    Lanes lanes =
        active & findLanes([&](unsigned lane) { return sizes[lane] == size; });
    active &= ~lanes;
    if (size > step.copyBytes)
      warp.fail(step, lanes, "the source's size exceeds the copy's");
    if (size < step.copyBytes)
      forEachLane(lanes, [&](unsigned lane) {
        std::memset(targets[lane], 0, step.copyBytes);
      });
    if (size == 0)
      continue;
    warp.requireDefined(step, step.sources[1], lanes, "the address");
    Locations sources = warp.memory->read(
        {warp, step, lanes, Space::Global, addresses, size, step.copyBytes});
    forEachLane(lanes, [&](unsigned lane) {
      std::memcpy(targets[lane], sources[lane], size);
    });
  }
}

void commitCopies(Warp &warp, const Step &, Lanes active) {
  forEachLane(active, [&](unsigned lane) {
    warp.memory->commitCopies(warp.getThread(lane));
  });
}

void awaitCopies(Warp &warp, const Step &step, Lanes active) {
  forEachLane(active, [&](unsigned lane) {
    warp.memory->awaitCopies(warp.getThread(lane), step.immediate);
  });
}

Space takeSpace(Decoder &decoder) {
  if (decoder.take("global"))
    return Space::Global;
  if (decoder.takeOneOf({"shared", "shared::cta"}))
    return Space::Shared;
  return decoder.take("local") ? Space::Local : Space::Generic;
}

void takePrefetchHint(Decoder &decoder) {
  decoder.takeOneOf({"L2::64B", "L2::128B", "L2::256B"});
}

/// None of these changes a result.
void takeCacheHints(Decoder &decoder) {
  decoder.takeOneOf({"weak", "volatile"});
  decoder.takeOneOf({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  decoder.takeOneOf({"L1::evict_normal", "L1::evict_unchanged",
                     "L1::evict_first", "L1::evict_last", "L1::no_allocate"});
  takePrefetchHint(decoder);
}

unsigned takeElements(Decoder &decoder) {
  return decoder.take("v2") ? 2 : decoder.take("v4") ? 4 : 1;
}

const Operand &getAddressOperand(Decoder &decoder, size_t index) {
  if (decoder.getOperand(index).kind != Operand::Kind::Address)
    decoder.fail("expected an address");
  return decoder.getOperand(index);
}

Step &emitAccess(Decoder &decoder, Handler handler, Space space,
                 size_t addressIndex, unsigned elements) {
  const Operand &address = getAddressOperand(decoder, addressIndex);
  Slot base = decoder.getSource({.name = address.name}, kB32);
  Step &step = decoder.emit(handler);
  step.space = space;
  step.elements = elements;
  step.sources[0] = base;
  step.wideAddress = decoder.resolve(address.name).bits == 64;
  step.immediate = address.value;
  return step;
}

void noteStore(Code &code, Space space, unsigned bytes) {
  if (space == Space::Shared || space == Space::Generic)
    code.sharedStoreBytes = std::min(code.sharedStoreBytes, bytes);
  if (space == Space::Global || space == Space::Generic)
    code.globalStoreBytes = std::min(code.globalStoreBytes, bytes);
}

/// Calls `visit` with a zero of the unsigned type that has `type`'s size.
template <typename Visit>
Handler visitSize(Type type, Visit visit) {
  if (type.bits < 32)
    return type.bits == 8 ? visit(uint8_t{}) : visit(uint16_t{});
  return visitBits(type, visit);
}

void decodeParameterLoad(Decoder &decoder) {
  Type type = decoder.takeType();
  const Operand &address = getAddressOperand(decoder, 1);
  Value parameter = decoder.resolve(address.name);
  if (address.value != 0 || type.bits > 8 * parameter.parameterBytes)
    decoder.fail("expected the start of a parameter that is large enough");
  decoder.assign(type, extendTo32(decoder, parameter.slot, type));
}

void decodeLoad(Decoder &decoder) {
  if (decoder.take("param"))
    return decodeParameterLoad(decoder);
  Space space = takeSpace(decoder);
  bool nonCoherent = space == Space::Global && decoder.take("nc");
  takeCacheHints(decoder);
  unsigned elements = takeElements(decoder);
  Type type = decoder.takeType();
  decoder.requireType(type.bits >= 8 && type.bits * elements <= 128);

  std::array<Slot, 4> results{};
  unsigned wide = 0, narrow = 0;
  for (unsigned i = 0; i < elements; ++i) {
    Value result = decoder.getResult(decoder.getElements(0, elements)[i], type);
    results[i] = result.slot;
    if (result.isRegister)
      ++(result.bits == 64 ? wide : narrow);
  }
  if (wide && narrow)
    decoder.fail("the results differ in width");
  Handler handler = visitSize(type, [&]<typename T>(T) -> Handler {
    using Signed = std::make_signed_t<T>;
    if (wide)
      return type.isSigned() ? load<Signed, uint64_t> : load<T, uint64_t>;
    return type.isSigned() ? load<Signed, uint32_t> : load<T, uint32_t>;
  });
  Step &step = emitAccess(decoder, handler, space, 1, elements);
  step.results = results;
  step.nonCoherent = nonCoherent;
}

void decodeStore(Decoder &decoder) {
  Space space = takeSpace(decoder);
  takeCacheHints(decoder);
  unsigned elements = takeElements(decoder);
  Type type = decoder.takeType();
  decoder.requireType(type.bits >= 8 && type.bits * elements <= 128);
  Handler handler =
      visitSize(type, []<typename T>(T) -> Handler { return store<T>; });
  Step &step = emitAccess(decoder, handler, space, 0, elements);
  for (unsigned i = 0; i < elements; ++i)
    step.sources[1 + i] =
        decoder.getSource(decoder.getElements(1, elements)[i], type);
  noteStore(decoder.getCode(), space, elements * type.bits / 8);
}

void decodeMatrixLoad(Decoder &decoder) {
  for (std::string_view modifier : {"sync", "aligned", "m8n8", "b16"})
    decoder.expect(modifier);
  unsigned matrices = 1U << decoder.expectOneOf({"x1", "x2", "x4"});
  Space space = takeSpace(decoder);
  decoder.requireType(space == Space::Shared || space == Space::Generic);
  Handler handler =
      decoder.take("trans") ? loadMatrices<true> : loadMatrices<false>;
  Step &step = emitAccess(decoder, handler, space, 1, matrices);
  step.flow = Flow::Collective;
  step.members = decoder.getConstant(kAllLanes);
  for (unsigned i = 0; i < matrices; ++i)
    step.results[i] =
        decoder.getResult(decoder.getElements(0, matrices)[i], kB32).slot;
}

Slot addConstant(Decoder &decoder, Slot value, uint64_t constant) {
  if (constant == 0)
    return value;
  return decoder.compute(lanewise([](uint64_t a, uint64_t b) { return a + b; }),
                         {value, decoder.getConstant(constant)});
}

void decodeCopy(Decoder &decoder) {
  bool bypassesL1 = decoder.expectOneOf({"ca", "cg"}) == 1;
  decoder.expectOneOf({"shared", "shared::cta"});
  decoder.expect("global");
  takePrefetchHint(decoder);
  uint64_t bytes = decoder.getInteger(2);
  if (bytes != 16 && (bypassesL1 || (bytes != 4 && bytes != 8)))
    decoder.fail("cannot copy " + std::to_string(bytes) + " bytes");
  const Operand &from = getAddressOperand(decoder, 1);
  Slot source = addConstant(
      decoder, decoder.getSource({.name = from.name}, kB64), from.value);
  Slot given = decoder.getSource(decoder.countOperands() > 3 ? 3 : 2, kB32);
  Step &step = emitAccess(decoder, copyAsynchronously, Space::Shared, 0, 1);
  step.copyBytes = bytes;
  step.sources[1] = source;
  step.sources[2] = given;
  noteStore(decoder.getCode(), Space::Shared, bytes);
}

void decodeAsynchronous(Decoder &decoder) {
  decoder.expect("async");
  if (decoder.take("commit_group")) {
    decoder.emit(commitCopies);
  } else if (decoder.take("wait_group")) {
    uint64_t pending = decoder.getInteger(0);
    decoder.emit(awaitCopies).immediate = pending;
  } else if (decoder.take("wait_all")) {
    decoder.emit(commitCopies);
    decoder.emit(awaitCopies);
  } else {
    decodeCopy(decoder);
  }
}

void decodeAtomic(Decoder &decoder) {
  decoder.take("relaxed");
  decoder.take("cta");
  if (takeSpace(decoder) != Space::Shared || !decoder.take("add") ||
      !decoder.take("u32"))
    decoder.fail("the only atomic is a 32-bit addition in shared memory");
  decoder.getResult(decoder.getOperand(0), kB32);
  Slot addend = decoder.getSource(2, kB32);
  Step &step = emitAccess(decoder, addAtomically, Space::Shared, 1, 1);
  step.sources[1] = addend;
  step.atomic = true;
  noteStore(decoder.getCode(), Space::Shared, sizeof(uint32_t));
}

void decodeAddressConversion(Decoder &decoder) {
  bool fromGeneric = decoder.take("to");
  Space space = takeSpace(decoder);
  decoder.requireType(decoder.takeType().isWide() && space != Space::Generic);
  decoder.assign(
      kB64, addConstant(decoder, decoder.getSource(1, kB64),
                        fromGeneric ? -getWindow(space) : getWindow(space)));
}

} // namespace

bool decodeMemory(Decoder &decoder) {
  std::string_view opcode = decoder.getOpcode();
  if (opcode == "ld")
    decodeLoad(decoder);
  else if (opcode == "st")
    decodeStore(decoder);
  else if (opcode == "atom")
    decodeAtomic(decoder);
  else if (opcode == "ldmatrix")
    decodeMatrixLoad(decoder);
  else if (opcode == "cp")
    decodeAsynchronous(decoder);
  else if (opcode == "cvta")
    decodeAddressConversion(decoder);
  else
    return false;
  return true;
}

} // namespace cogway::emulator
