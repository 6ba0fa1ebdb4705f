#include "cogway/Target/Machine.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/TargetParser/AArch64TargetParser.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/TargetParser/X86TargetParser.h"

using namespace llvm;

namespace cogway {

/// Code keeps to a level of the x86-64 psABI and is only tuned for the CPU, so
/// a binary runs on every CPU of that level.
static Machine describeX86(StringRef name, const StringSet<> &has) {
  auto hasAll = [&](ArrayRef<StringRef> features) {
    return all_of(features, [&](StringRef one) { return has.contains(one); });
  };
  Machine machine;
  machine.name = name;
  machine.architecture = "x86_64";
  machine.llvmCPU = "x86-64";
  // CPUs that lack `prefetchw` ignore it.
  machine.llvmFeatures = "+prfchw";
  machine.lanes = 4;
  machine.registers = 16;
  machine.cacheBytes = 512 << 10;
  if (hasAll({"avx2", "fma", "bmi2"})) {
    machine.llvmCPU = "x86-64-v3";
    machine.lanes = 8;
  }
  if (hasAll({"avx512f", "avx512vl", "avx512bw", "avx512dq"})) {
    machine.llvmCPU = "x86-64-v4";
    machine.lanes = 16;
    machine.registers = 32;
    machine.cacheBytes = 1 << 20;
  }
  machine.convertsF16 = machine.llvmCPU != "x86-64";
  if (machine.llvmCPU != "x86-64")
    machine.features.push_back(machine.llvmCPU);
  // Intel's dot product does no more per cycle than its multiply-adds. Only AMD
  // has SSE4a.
  if (machine.lanes == 16 && hasAll({"avx512bf16", "sse4a"})) {
    machine.hasFastBF16 = true;
    machine.features.emplace_back("avx512bf16");
    machine.llvmFeatures += ",+avx512bf16";
  }
  return machine;
}

static Machine describeAArch64(StringRef name) {
  Machine machine;
  machine.name = name;
  machine.architecture = "aarch64";
  machine.llvmCPU = "generic";
  machine.llvmFeatures = "+neon";
  machine.lanes = 4;
  machine.registers = 32;
  machine.cacheBytes = 1 << 20;
  return machine;
}

static Expected<Machine> describeGPU(StringRef name) {
  constexpr int64_t kMiB = 1 << 20, kGiB = 1 << 30;
  Machine machine;
  if (name == "cuda:sm_80")
    machine.gpu = {80, 38 * kGiB, 4 * kMiB};
  else if (name == "cuda:sm_90")
    machine.gpu = {90, 76 * kGiB, 32 * kMiB};
  else
    return createStringError(
        "unknown GPU target '" + name +
        "'; use cuda:sm_80 for Ampere and Ada, or cuda:sm_90 for Hopper and "
        "later");
  machine.name = name;
  machine.architecture = "nvptx64";
  machine.llvmCPU = name.split(':').second;
  // The first version that allows over 4 KiB of parameters.
  machine.llvmFeatures = "+ptx81";
  machine.hasFastBF16 = true;
  // A part is one block, and a chunk must fill the GPU with whole tiles.
  machine.mostParts = 1024;
  machine.rowsPerPart = 4;
  machine.chunkBytes = 2 * kGiB;
  machine.chunkMultiple = 128;
  return machine;
}

/// Goes by the features that are really there, which a hypervisor may cut.
static Expected<Machine> describeHost() {
  Triple host(sys::getProcessTriple());
  if (host.isAArch64())
    return describeAArch64(sys::getHostCPUName());
  if (host.getArch() != Triple::x86_64)
    return createStringError("this CPU is neither x86-64 nor AArch64");
  StringSet<> has;
  for (const auto &[feature, present] : sys::getHostCPUFeatures())
    if (present)
      has.insert(feature);
  return describeX86(sys::getHostCPUName(), has);
}

Expected<Machine> Machine::lookUp(StringRef name) {
  if (name == "host")
    return describeHost();
  if (name.starts_with("cuda"))
    return describeGPU(name);
  if (StringRef imitated = name; imitated.consume_back("@host")) {
    Expected<Machine> machine = lookUp(imitated);
    if (!machine)
      return machine;
    Expected<Machine> host = describeHost();
    if (host) {
      host->lanes = machine->lanes;
      host->registers = machine->registers;
      host->cacheBytes = machine->cacheBytes;
      host->hasFastBF16 = machine->hasFastBF16;
    }
    return host;
  }
  if (X86::parseArchX86(name, /*Only64Bit=*/true) != X86::CK_None) {
    SmallVector<StringRef> features;
    X86::getFeaturesForCPU(name, features);
    return describeX86(name, StringSet<>(from_range, features));
  }
  if (AArch64::parseCpu(name))
    return describeAArch64(name);
  return createStringError(
      "unknown target '" + name +
      "'; use host, cuda:sm_80, cuda:sm_90, or an LLVM CPU name such as "
      "x86-64-v3, znver4 or neoverse-n1");
}

} // namespace cogway
