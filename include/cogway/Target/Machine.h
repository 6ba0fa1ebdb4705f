// What a `--target` name stands for.

#ifndef COGWAY_TARGET_MACHINE_H
#define COGWAY_TARGET_MACHINE_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace cogway {

struct Machine {
  /// Takes `host` or an LLVM CPU name for x86-64 or AArch64.
  ///
  /// `NAME@host` has the kernels of `NAME` (vector widths, tiles and packing)
  /// in the host's instructions. It is slow, and lets tests run them anywhere.
  static llvm::Expected<Machine> lookUp(llvm::StringRef name);

  /// The CPU to tune for, with `host` resolved.
  std::string name;
  /// `x86_64` or `aarch64`.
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
};

} // namespace cogway

#endif // COGWAY_TARGET_MACHINE_H
