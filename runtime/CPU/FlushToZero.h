// Denormal numbers can cost a hundred cycles an operation, and small gradients
// and Adam's second moments are full of them.

#ifndef COGWAY_RUNTIME_CPU_FLUSHTOZERO_H
#define COGWAY_RUNTIME_CPU_FLUSHTOZERO_H

#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace cogway::runtime {

/// While one exists, its thread treats denormal inputs and results as zero.
class FlushToZero {
public:
  FlushToZero() { writeControl(saved | kFlushBits); }
  FlushToZero(const FlushToZero &) = delete;
  FlushToZero &operator=(const FlushToZero &) = delete;
  ~FlushToZero() { writeControl(saved); }

private:
#ifdef __x86_64__
  /// MXCSR.FTZ for results and MXCSR.DAZ for inputs.
  static constexpr uint64_t kFlushBits = 1 << 15 | 1 << 6;
  static uint64_t readControl() { return _mm_getcsr(); }
  static void writeControl(uint64_t bits) { _mm_setcsr(bits); }
#else
  /// FPCR.FZ covers both.
  static constexpr uint64_t kFlushBits = 1 << 24;
  static uint64_t readControl() {
    uint64_t bits = 0;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return bits;
  }
  static void writeControl(uint64_t bits) {
    asm volatile("msr fpcr, %0" : : "r"(bits) : "memory");
  }
#endif

  uint64_t saved = readControl();
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_CPU_FLUSHTOZERO_H
