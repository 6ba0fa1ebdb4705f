// What a `--target` name stands for.

#ifndef COGWAY_TARGET_MACHINE_H
#define COGWAY_TARGET_MACHINE_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <optional>
#include <string>
#include <vector>

namespace cogway {

struct Machine {
  /// Takes `host`, an LLVM CPU name for x86-64 or AArch64, or `cuda:sm_NN`.
  ///
  /// `NAME@host` has the kernels of `NAME` (vector widths, tiles and packing)
  /// in the host's instructions. It is slow, and lets tests run them anywhere.
  static llvm::Expected<Machine> lookUp(llvm::StringRef name);

  /// The CPU or GPU to tune for, with `host` resolved.
  std::string name;
  /// `x86_64`, `aarch64` or `nvptx64`.
  std::string architecture;
  /// What the runtime must find in the CPU; see Program.fbs.
  std::vector<std::string> features;
  /// LLVM's names for the same instruction set.
  std::string llvmCPU, llvmFeatures;

  /// `f32` lanes in a vector register.
  int64_t lanes = 0;
  int64_t registers = 0;
  /// A core's own second-level cache.
  int64_t cacheBytes = 0;
  /// Whether a `bf16` dot product beats `f32` multiply-adds, which makes `bf16`
  /// the faster precision.
  bool hasFastBF16 = false;
  /// Whether it has instructions that convert to and from `f16`.
  bool convertsF16 = true;

  /// The most parts that a sum over rows is cut into, and the fewest rows that
  /// pay for a part of their own.
  int64_t mostParts = 64, rowsPerPart = 32;
  /// A product above this size runs in chunks, of a multiple of so many rows.
  int64_t chunkBytes = 128 << 20, chunkMultiple = 1;

  struct GPU {
    /// Such as 90 for `sm_90`.
    int64_t computeCapability;
    /// What a program may take on the smallest card that the target is named
    /// for, beside the driver and the libraries.
    int64_t memoryBytes;
    /// cuBLASLt's scratch memory.
    int64_t workspaceBytes;
  };
  std::optional<GPU> gpu;
};

} // namespace cogway

#endif // COGWAY_TARGET_MACHINE_H
