// The register tile and lane reduction of CPUs with 128 to 512-bit vectors.

#include "lib/CodeGen/Target.h"

using namespace mlir;

namespace cogway::codegen {
namespace {

class CPUTarget : public Target {
public:
  explicit CPUTarget(Machine machine) : machine(std::move(machine)) {}

  int64_t getRegisterLanes() const override { return machine.lanes; }
  /// Two registers give the long chains of `exp` and `hash` some company.
  int64_t getLoopLanes() const override { return 2 * machine.lanes; }
  int64_t getCacheBytes() const override { return machine.cacheBytes; }

  /// Six rows fill three quarters of the registers with accumulators, which
  /// leaves room for a row of `b` and a broadcast of `a`.
  Tile getTile(Type element, int64_t columns) const override {
    int64_t vectors = columns > 2 * machine.lanes ? machine.registers / 8 : 2;
    return {6, vectors * machine.lanes,
            element.isBF16() && machine.hasFastBF16 ? 2 : 1};
  }

  void multiply(const Kernel &kernel, const Tile &tile,
                const TileProduct &product) const override {
    multiplyUpTo(kernel, tile, product, tile.rows);
  }

  Lanes reduceLanes(Lanes x,
                    function_ref<Lanes(Lanes, Lanes)> combine) const override {
    for (int64_t half = x.getWidth() / 2; half > 0; half /= 2)
      x = combine(extract(x, 0, half), extract(x, half, half));
    return x;
  }

private:
  /// Picks the lowest even height that covers the rows.
  void multiplyUpTo(const Kernel &kernel, const Tile &tile,
                    const TileProduct &product, int64_t height) const {
    if (height <= 2)
      return multiplyRows(kernel, tile, product, height);
    kernel.when(
        product.rows > height - 2,
        [&] { multiplyRows(kernel, tile, product, height); },
        [&] { multiplyUpTo(kernel, tile, product, height - 2); });
  }

  /// `sum` plus the products in each word of `a` and `b`.
  Lanes multiplyAdd(const Tile &tile, Lanes a, Lanes b, Lanes sum) const {
    if (tile.pairing == 1)
      return fma(a, b, sum);
    Builder &builder = a.getBuilder();
    if (llvm::is_contained(machine.features, "avx512bf16"))
      return callIntrinsic("llvm.x86.avx512bf16.dpbf16ps.512",
                           {sum, reinterpret(a, builder.getBF16Type()),
                            reinterpret(b, builder.getBF16Type())});
    // What that instruction does, for a CPU that stands in for one that has it.
    Type f32 = sum.getElement();
    sum = fma((a & 0xffff0000U).bitcast(f32), (b & 0xffff0000U).bitcast(f32),
              sum);
    return fma((a << 16).bitcast(f32), (b << 16).bitcast(f32), sum);
  }

  void multiplyRows(const Kernel &kernel, const Tile &tile,
                    const TileProduct &product, int64_t height) const {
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

    auto run = [&](Lanes begin, Lanes end, int64_t unroll) {
      sums = kernel.loop(
          begin, end, unroll, sums, [&](Lanes k, ArrayRef<Lanes> carried) {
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
                  sum = multiplyAdd(tile, a, bVectors[j], sum);
                }
              }
            }
            return next;
          });
    };
    // Only the full tile is worth the code that unrolling takes.
    int64_t unroll = height == tile.rows ? 8 / vectors : 1;
    Lanes split = product.depth / unroll * unroll;
    run(kernel.size(0), split, unroll);
    if (unroll > 1)
      run(split, product.depth, 1);
    for (auto [c, sum] : llvm::zip_equal(cVectors, sums))
      c.store(sum);
  }

  Machine machine;
};

} // namespace

std::unique_ptr<Target> createCPUTarget(const Machine &machine) {
  return std::make_unique<CPUTarget>(machine);
}

} // namespace cogway::codegen
