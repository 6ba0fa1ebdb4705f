// A function as it is run: steps whose operands are slots of a register file.

#ifndef COGWAY_TEST_CUDA_EMULATOR_CODE_H
#define COGWAY_TEST_CUDA_EMULATOR_CODE_H

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

namespace cogway::emulator {

inline constexpr unsigned kWarpSize = 32;

/// A set of a warp's threads, one bit each.
using Lanes = uint32_t;
inline constexpr Lanes kAllLanes = ~Lanes{0};

/// Names 32 bits of every thread's registers. A 64-bit value continues in the
/// next slot. Above a narrower value, the bits are unspecified.
using Slot = uint32_t;
/// Takes the results that nothing reads. As a guard, it means no guard.
inline constexpr Slot kSink = 0;

/// Shared memory starts here, so that a null pointer is out of range.
inline constexpr uint64_t kSharedBase = 1024;

enum class Space : uint8_t { Generic, Global, Shared, Local };

/// What the scheduler has to know about a step.
enum class Flow : uint8_t {
  Next,
  Branch,
  IndexedBranch,
  /// Runs once the lanes that `members` names have all arrived.
  Collective,
  /// Every thread of the block has to arrive at this very step.
  AlignedBarrier,
  /// Every thread has to arrive at a barrier with the same number.
  Barrier,
  Exit
};

struct Step;
struct Warp;
using Handler = void (*)(Warp &, const Step &, Lanes active);

/// An instruction decodes to one step or, by way of temporaries, to several.
struct Step {
  Handler run = nullptr;
  Flow flow = Flow::Next;
  bool startsInstruction = false;
  bool guardNegated = false;
  Slot guard = kSink;
  std::array<Slot, 4> results{};
  std::array<Slot, 10> sources{};
  Slot members = kSink;
  uint32_t line = 0;
  /// An address's offset, a branch's target, or an index or mode.
  int64_t immediate = 0;

  // For memory accesses.
  Space space = Space::Generic;
  uint8_t elements = 1;
  /// A bit for each result that some step reads.
  uint8_t neededResults = 0;
  uint8_t copyBytes = 0;
  bool wideAddress = false;
  bool nonCoherent = false;
  bool atomic = false;
};

/// A pair of slots that no step writes, and that holds a value from the start.
struct Preset {
  enum class Kind {
    Constant,
    Parameter,
    DynamicShared,
    Thread,
    Lane,
    Block,
    Threads,
    Blocks
  };
  Kind kind = Kind::Constant;
  /// The constant, or the parameter's index.
  uint64_t value = 0;

  auto operator<=>(const Preset &) const = default;
};

/// An entry of the comment `// buffers:`.
struct Buffer {
  uint64_t bytes = 0;
  bool written = false;
};

struct Code {
  std::vector<Step> steps;
  std::vector<std::vector<uint32_t>> branchTables;
  std::vector<std::pair<Slot, Preset>> presets;
  /// For each slot: all lanes for a register, none for a preset.
  std::vector<Lanes> initialPoison;
  std::optional<std::vector<Buffer>> buffers;
  uint64_t dynamicSharedOffset = 0;
  uint64_t localBytes = 0;
  /// The narrowest store to each space. No race can be finer than that.
  unsigned sharedStoreBytes = 16;
  unsigned globalStoreBytes = 16;
};

} // namespace cogway::emulator

#endif // COGWAY_TEST_CUDA_EMULATOR_CODE_H
