// Measures how fast this CPU can multiply, and how fast its memory is.

#ifndef COGWAY_RUNTIME_CPU_CEILINGS_H
#define COGWAY_RUNTIME_CPU_CEILINGS_H

#include "runtime/Executor/Profile.h"

namespace cogway::runtime {

/// `Base` is SSE2 or Neon.
enum class VectorUnit : uint8_t { Base, Avx2, Avx512, Avx512Bf16 };

/// The widest that the kernels use.
VectorUnit findVectorUnit(const schema::Executable &executable);

/// Arithmetic is independent chains of multiply-adds, all in registers. For
/// `bf16` it is that of dot products or of `f32`, whichever is higher.
/// Bandwidth counts both directions of an update in place, of more than any
/// cache holds. This CPU must have `unit`.
Ceilings measureCpuCeilings(VectorUnit unit, int threads);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_CPU_CEILINGS_H
