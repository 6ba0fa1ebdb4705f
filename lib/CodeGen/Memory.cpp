#include "lib/CodeGen/Memory.h"

#include "dialects/Train/Types.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <numeric>

using namespace mlir;

namespace cogway::codegen {

static Type widen(Type element, int64_t width) {
  return width == 1 ? element : VectorType::get(width, element);
}

Type Memory::getStored() const {
  if (train::isHalf(element))
    return builder->getI16Type();
  return element.isInteger(1) ? builder->getI8Type() : element;
}

Memory::Memory(Builder &builder, Value pointer, Type element, int64_t alignment)
    : builder(&builder), pointer(pointer), element(element),
      alignment(std::max(alignment, getElementBytes())) {}

int64_t Memory::getElementBytes() const {
  return getStored().getIntOrFloatBitWidth() / 8;
}

Memory Memory::advance(Lanes offset, int64_t multiple) const {
  if (offset.getConstant() == 0)
    return *this;
  Type type = widen(pointer.getType(), offset.getWidth());
  multiple = offset.getConstant().value_or(multiple);
  return {*builder,
          LLVM::GEPOp::create(*builder, type, getStored(), pointer,
                              ValueRange(offset.get())),
          element, std::gcd(alignment, multiple * getElementBytes())};
}

Memory Memory::operator+(int64_t offset) const {
  return *this + Lanes::constant(*builder, builder->getI64Type(),
                                 static_cast<double>(offset));
}

Lanes Memory::decode(Value stored) const {
  Lanes value(*builder, stored);
  if (element.isBF16())
    return (value.convert(builder->getI32Type()) << 16)
        .bitcast(builder->getF32Type());
  if (element.isF16())
    return value.bitcast(element).convert(builder->getF32Type());
  return element.isInteger(1) ? unequal(value, 0) : value;
}

Lanes Memory::load(int64_t width, Lanes mask) const {
  Builder &b = *builder;
  Type type = widen(getStored(), width);
  auto aligned = static_cast<unsigned>(alignment);
  bool gathers = isa<VectorType>(pointer.getType());
  if (width == 1 || (!mask && !gathers))
    return decode(LLVM::LoadOp::create(b, type, pointer, aligned));

  Value zeros = Lanes::constant(b, getStored(), 0).splat(width).get();
  if (!mask)
    mask = Lanes::constant(b, b.getI1Type(), 1).splat(width);
  if (gathers)
    return decode(LLVM::masked_gather::create(b, type, pointer, mask.get(),
                                              zeros, aligned));
  return decode(
      LLVM::MaskedLoadOp::create(b, type, pointer, mask.get(), zeros, aligned));
}

Lanes Memory::loadInvariant() const {
  auto load = LLVM::LoadOp::create(*builder, getStored(), pointer,
                                   static_cast<unsigned>(alignment));
  load.setInvariant(true);
  return decode(load);
}

void Memory::store(Lanes value, Lanes mask) const {
  Builder &b = *builder;
  if (element.isBF16())
    value = value.bitcast(b.getI32Type()) >> 16;
  if (element.isF16())
    value = value.convert(element).bitcast(getStored());
  value = value.convert(getStored());
  auto aligned = static_cast<unsigned>(alignment);
  if (mask)
    LLVM::MaskedStoreOp::create(b, value.get(), pointer, mask.get(), aligned);
  else
    LLVM::StoreOp::create(b, value.get(), pointer, aligned);
}

void Memory::prefetch(bool toWrite) const {
  LLVM::Prefetch::create(*builder, pointer, toWrite ? 1 : 0,
                         /*hint=*/toWrite ? 3 : 2,
                         /*cache=*/1);
}

} // namespace cogway::codegen
