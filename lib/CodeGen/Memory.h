// Loads and stores of lanes.

#ifndef COGWAY_LIB_CODEGEN_MEMORY_H
#define COGWAY_LIB_CODEGEN_MEMORY_H

#include "dialects/Train/Lanes.h"

namespace cogway::codegen {

using train::Lanes;

/// An address and the type of the elements there. Offsets count elements.
/// A 16-bit float is loaded as `f32`, and stored from an `f32` that is already
/// rounded. A mask may be null; a masked-off lane touches no memory and loads
/// as zero.
class Memory {
public:
  Memory() = default;
  /// The address is a multiple of `alignment` bytes, and of an element's size.
  Memory(Builder &builder, mlir::Value pointer, mlir::Type element,
         int64_t alignment = 1);

  explicit operator bool() const { return static_cast<bool>(pointer); }
  Builder &getBuilder() const { return *builder; }
  mlir::Value get() const { return pointer; }
  int64_t getAlignment() const { return alignment; }
  int64_t getElementBytes() const;

  /// A vector of offsets gives an address per lane, which only `load` takes.
  Memory operator+(Lanes offset) const { return advance(offset, 1); }
  Memory operator+(int64_t offset) const;
  /// Adds an offset that is known to be a multiple of `multiple`. A GPU moves a
  /// vector in one instruction only if it is known to be aligned.
  Memory advance(Lanes offset, int64_t multiple) const;
  Memory as(mlir::Type other) const {
    return {*builder, pointer, other, alignment};
  }

  /// A width of 1 loads a scalar.
  Lanes load(int64_t width = 1, Lanes mask = {}) const;
  /// A scalar that nothing writes while the kernel runs, so that loops need not
  /// load it again.
  Lanes loadInvariant() const;
  void store(Lanes value, Lanes mask = {}) const;
  /// Asks for the cache line. The address need not be valid. One to read comes
  /// only as far as the second level, which can wait for many more at once.
  void prefetch(bool toWrite = false) const;

private:
  mlir::Type getStored() const;
  Lanes decode(mlir::Value stored) const;

  Builder *builder = nullptr;
  mlir::Value pointer;
  mlir::Type element;
  int64_t alignment = 1;
};

} // namespace cogway::codegen

#endif // COGWAY_LIB_CODEGEN_MEMORY_H
