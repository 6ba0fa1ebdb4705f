#include "runtime/CPU/Ceilings.h"

#include "runtime/CPU/Pages.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <thread>

namespace cogway::runtime {
namespace {

/// A loop in assembly, so that no compiler's choices are measured with it.
struct Probe {
  void (*run)();
  /// Those of one instruction, and how many of them a turn has.
  int flops, chains;
};

constexpr int64_t kTurns = 500'000;

// `\i` stands for each chain's register. All registers start as zeros.
#define COGWAY_PROBE(CHAINS, ZERO, STEP, END, ...)                             \
  [] {                                                                         \
    int64_t turns = kTurns;                                                    \
    asm volatile(".irp i," CHAINS ",14,15\n" ZERO "\n.endr\n"                  \
                 "1:\n.irp i," CHAINS "\n" STEP "\n.endr\n" END                \
                 : "+r"(turns)                                                 \
                 :                                                             \
                 : "cc", __VA_ARGS__);                                         \
  }
#define COGWAY_CHAINS "0,1,2,3,4,5,6,7,8,9,10,11,12,13"
#define COGWAY_REGISTERS(R)                                                    \
  R "0", R "1", R "2", R "3", R "4", R "5", R "6", R "7", R "8", R "9",        \
      R "10", R "11", R "12", R "13", R "14", R "15"

#ifdef __x86_64__
#define COGWAY_AVX_PROBE(INSTRUCTION, R)                                       \
  COGWAY_PROBE(COGWAY_CHAINS, "vxorps %%xmm\\i, %%xmm\\i, %%xmm\\i",           \
               INSTRUCTION " %%" R "14, %%" R "15, %%" R "\\i",                \
               "dec %0\njnz 1b\nvzeroupper", COGWAY_REGISTERS("xmm"))

Probe getProbe(VectorUnit unit) {
  if (unit == VectorUnit::Avx512Bf16)
    return {COGWAY_AVX_PROBE("vdpbf16ps", "zmm"), 64, 14};
  if (unit == VectorUnit::Avx512)
    return {COGWAY_AVX_PROBE("vfmadd231ps", "zmm"), 32, 14};
  if (unit == VectorUnit::Avx2)
    return {COGWAY_AVX_PROBE("vfmadd231ps", "ymm"), 16, 14};
  return {COGWAY_PROBE(COGWAY_CHAINS, "xorps %%xmm\\i, %%xmm\\i",
                       "mulps %%xmm14, %%xmm\\i\naddps %%xmm15, %%xmm\\i",
                       "dec %0\njnz 1b", COGWAY_REGISTERS("xmm")),
          8, 14};
}
#else
Probe getProbe(VectorUnit) {
  // Four pipes with a latency of four need sixteen chains.
  return {COGWAY_PROBE(COGWAY_CHAINS ",16,17", "movi v\\i\\().4s, #0",
                       "fmla v\\i\\().4s, v14.4s, v15.4s",
                       "subs %0, %0, #1\nb.ne 1b", COGWAY_REGISTERS("v"), "v16",
                       "v17"),
          8, 16};
}
#endif

/// How often a second the threads together can do `work`. Each repeats it with
/// no pause, and counts a fast run, since anything else on the machine only
/// slows one. It is not the fastest, which may have had a shared core to
/// itself.
double measureRate(int threads, size_t runs,
                   const std::function<void(int)> &work) {
  std::vector<double> rates(threads);
  std::vector<std::jthread> workers;
  workers.reserve(threads);
  for (int thread = 0; thread < threads; ++thread)
    workers.emplace_back([&, thread] {
      std::vector<double> seconds(runs);
      for (double &time : seconds) {
        Stopwatch stopwatch;
        work(thread);
        time = stopwatch.getSeconds();
      }
      std::ranges::sort(seconds);
      rates[thread] = 1 / seconds[runs / 8];
    });
  workers.clear();
  return std::reduce(rates.begin(), rates.end());
}

double measureFlops(VectorUnit unit, int threads) {
  Probe probe = getProbe(unit);
  return 1.0 * probe.flops * probe.chains * kTurns *
         measureRate(threads, 128, [&](int) { probe.run(); });
}

double measureBandwidth(int threads) {
  constexpr int64_t kLine = 64, kMiB = 1 << 20;
  // Several streams keep more lines in flight than one.
  constexpr int64_t kStreams = 4;
  int64_t share = std::max(16 * kMiB, 384 / threads * kMiB);
  Pages pages(share * threads, "measuring the memory's speed");
  auto touch = [&](int thread) {
    auto *start = reinterpret_cast<volatile uint8_t *>(pages.getBytes().data() +
                                                       thread * share);
    int64_t apart = share / kStreams - kLine;
    for (int64_t line = 0; line < apart; line += kLine)
      for (int64_t stream = 0; stream < kStreams; ++stream)
        start[stream * apart + line] = start[stream * apart + line] + 1;
  };
  return 2.0 * static_cast<double>(share) * measureRate(threads, 16, touch);
}

} // namespace

VectorUnit findVectorUnit(const schema::Executable &executable) {
  auto has = [&](std::string_view name) {
    return std::any_of(executable.features()->begin(),
                       executable.features()->end(),
                       [&](const flatbuffers::String *feature) {
                         return feature->string_view() == name;
                       });
  };
  return has("avx512bf16")  ? VectorUnit::Avx512Bf16
         : has("x86-64-v4") ? VectorUnit::Avx512
         : has("x86-64-v3") ? VectorUnit::Avx2
                            : VectorUnit::Base;
}

Ceilings measureCpuCeilings(VectorUnit unit, int threads) {
  double f32 = measureFlops(std::min(unit, VectorUnit::Avx512), threads);
  double dots =
      unit == VectorUnit::Avx512Bf16 ? measureFlops(unit, threads) : 0;
  return {f32, std::max(f32, dots), measureBandwidth(threads)};
}

} // namespace cogway::runtime
