// The block of a matrix product that a CPU keeps in its registers.

#include "lib/CodeGen/CPU/Packing.h"

using namespace mlir;

namespace cogway::codegen {

/// Six rows fill three quarters of the registers with accumulators, which
/// leaves room for a row of `b` and a broadcast of `a`.
Tile CPUKernel::getTile(Type element, int64_t columns) const {
  int64_t vectors = machine.registers / 8;
  while (vectors > 1 && columns <= vectors / 2 * machine.lanes)
    vectors /= 2;
  return {6, vectors * machine.lanes,
          element.isBF16() && machine.hasFastBF16 ? 2 : 1, 128 / vectors};
}

/// `sum` plus the products in each word of `a` and `b`.
static Lanes multiplyAdd(const Machine &machine, const Tile &tile, Lanes a,
                         Lanes b, Lanes sum) {
  if (tile.pairing == 1)
    return fma(a, b, sum);
  Builder &builder = a.getBuilder();
  if (llvm::is_contained(machine.features, "avx512bf16"))
    return callIntrinsic("llvm.x86.avx512bf16.dpbf16ps.512",
                         {sum, reinterpret(a, builder.getBF16Type()),
                          reinterpret(b, builder.getBF16Type())});
  // What that instruction does, for a CPU that stands in for one that has it.
  LanesList lhs = unpair(a, tile.pairing), rhs = unpair(b, tile.pairing);
  return fma(lhs[0], rhs[0], fma(lhs[1], rhs[1], sum));
}

static void multiplyRows(const Kernel &kernel, const Machine &machine,
                         const Tile &tile, const TileProduct &product,
                         int64_t height) {
  int64_t lanes = machine.lanes, vectors = tile.columns / lanes;
  Builder &builder = kernel.getBuilder();
  Type word = tile.pairing == 1 ? Type(builder.getF32Type())
                                : Type(builder.getI32Type());

  // With an odd number of rows, the last is computed twice.
  SmallVector<Memory> aRows, cVectors;
  for (int64_t i = 0; i < height; ++i) {
    Lanes row = i + 1 < height ? kernel.size(i) : min(product.rows - 1, i);
    aRows.push_back(product.a.as(word) + row * product.aRowStride);
    for (int64_t j = 0; j < vectors; ++j)
      cVectors.push_back(product.c + row * product.cRowStride + j * lanes);
  }
  LanesList sums = kernel.choose(
      product.accumulates,
      [&] {
        return llvm::map_to_vector(
            cVectors, [&](const Memory &c) { return c.load(lanes); });
      },
      [&] {
        return LanesList(cVectors.size(), kernel.number(0).splat(lanes));
      });

  auto run = [&](Lanes begin, Lanes end, int64_t unroll,
                 ArrayRef<Lanes> initial) {
    return kernel.loop(
        begin, end, unroll, initial, [&](Lanes k, ArrayRef<Lanes> carried) {
          LanesList next(carried);
          Memory b = product.b.as(word) + k * product.bDepthStride;
          for (int64_t u = 0; u < unroll; ++u) {
            LanesList bVectors;
            for (int64_t j = 0; j < vectors; ++j)
              bVectors.push_back(
                  (b + (u * product.bDepthStride + j * lanes)).load(lanes));
            for (int64_t i = 0; i < height; ++i) {
              Lanes a = (aRows[i] + k * product.aDepthStride +
                         u * product.aDepthStride)
                            .load()
                            .splat(lanes);
              for (int64_t j = 0; j < vectors; ++j) {
                Lanes &sum = next[i * vectors + j];
                sum = multiplyAdd(machine, tile, a, bVectors[j], sum);
              }
            }
          }
          return next;
        });
  };
  // Only the full tile is worth the code that unrolling takes.
  int64_t unroll = height == tile.rows ? 8 / vectors : 1;
  Lanes split = product.depth / unroll * unroll;
  if (height == tile.rows && product.meanwhile)
    sums = kernel.loop(kernel.size(0), split, tile.stretch, sums,
                       [&](Lanes start, ArrayRef<Lanes> carried) {
                         product.meanwhile(start / tile.stretch);
                         return run(start, min(start + tile.stretch, split),
                                    unroll, carried);
                       });
  else
    sums = run(kernel.size(0), split, unroll, sums);
  if (unroll > 1)
    sums = run(split, product.depth, 1, sums);
  for (auto [c, sum] : llvm::zip_equal(cVectors, sums))
    c.store(sum);
}

/// Picks the lowest even height that covers the rows.
static void multiplyUpTo(const Kernel &kernel, const Machine &machine,
                         const Tile &tile, const TileProduct &product,
                         int64_t height) {
  if (height <= 2)
    return multiplyRows(kernel, machine, tile, product, height);
  kernel.when(
      product.rows > height - 2,
      [&] { multiplyRows(kernel, machine, tile, product, height); },
      [&] { multiplyUpTo(kernel, machine, tile, product, height - 2); });
}

void CPUKernel::multiply(const Tile &tile, const TileProduct &product) const {
  auto run = [&](const Tile &part) {
    multiplyUpTo(*this, machine, part, product, tile.rows);
  };
  Tile narrow = tile;
  narrow.columns = roundUp(product.tail, machine.lanes);
  if (product.tail == 0 || narrow.columns == tile.columns)
    return run(tile);
  when(
      product.columns >= tile.columns, [&] { run(tile); },
      [&] { run(narrow); });
}

} // namespace cogway::codegen
