// Prints this CPU's ceilings: FLOP/s in each precision, and bytes a second.
//
//   cogway-bench-ceiling THREADS [avx2]

#include "runtime/CPU/Ceilings.h"

#include <cstdio>
#include <string>

using namespace cogway::runtime;

static VectorUnit findWidest() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512bf16"))
    return VectorUnit::Avx512Bf16;
  if (__builtin_cpu_supports("x86-64-v4"))
    return VectorUnit::Avx512;
  if (__builtin_cpu_supports("x86-64-v3"))
    return VectorUnit::Avx2;
#endif
  return VectorUnit::Base;
}

int main(int argc, char **argv) {
  bool isHeld = argc == 3 && argv[2] == std::string("avx2");
  if (argc != 2 && !isHeld) {
    std::fprintf(stderr, "usage: %s THREADS [avx2]\n", argv[0]);
    return 1;
  }
  Ceilings ceilings = measureCpuCeilings(
      isHeld ? std::min(findWidest(), VectorUnit::Avx2) : findWidest(),
      std::stoi(argv[1]));
  std::printf("{\"f32\": %.0f, \"bf16\": %.0f, \"bandwidth\": %.0f}\n",
              ceilings.f32Flops, ceilings.bf16Flops, ceilings.bytes);
}
