#include "lib/CodeGen/CPU/AttentionTiles.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway::codegen {

/// A wide panel multiplies faster, but wastes more at an example's end and on
/// the diagonal.
static int64_t choosePanel(const CPUKernel &kernel, const Dim &longest) {
  int64_t most = longest.getBound();
  return most >= 256 ? 64 : std::min(most, kernel.getLoopLanes());
}

/// The type in which the products can take their operands.
static Type findCommonElement(const AttentionSpec &spec,
                              ArrayRef<Value> others) {
  Type element = typeOf(spec.query).getElement();
  auto agrees = [&](Value x) { return typeOf(x).getElement() == element; };
  return agrees(spec.key) && agrees(spec.value) && llvm::all_of(others, agrees)
             ? element
             : Float32Type::get(element.getContext());
}

AttentionTiles::AttentionTiles(CPUKernel &kernel, const AttentionSpec &spec,
                               ArrayRef<Value> others)
    : AttentionSkeleton(kernel, spec), kernel(kernel),
      scoreTile(
          kernel.getTile(findCommonElement(spec, others),
                         choosePanel(kernel, getLongest(spec.querySegments)))),
      headTile(kernel.getTile(findCommonElement(spec, others), spec.headSize)),
      pairing(scoreTile.pairing), panel(scoreTile.columns),
      blockKeys(22 * scoreTile.rows),
      padded(roundUp(spec.headSize, headTile.columns)),
      // An odd number of cache lines spreads a column over all cache sets.
      pitch((ceilDiv(padded, 16) | 1) * 16),
      mostKeys(getLongest(spec.keySegments).getBound()),
      queryPanel(allocatePanel(padded)), scores(allocatePanel(blockKeys)),
      biases(allocateDiagonals()) {}

AttentionTiles::Packed AttentionTiles::allocatePacked(int64_t rows, bool across,
                                                      bool down) {
  if (pairing == 1) {
    Memory both = allocateRows(rows);
    return {both, both};
  }
  return {across ? kernel.allocate(rows * getAcrossPitch()) : Memory(),
          down ? allocateRows(ceilDiv(rows, pairing)) : Memory()};
}

Memory AttentionTiles::allocateDiagonals() {
  int64_t mostQueries = getLongest(spec.querySegments).getBound();
  return spec.bias ? kernel.allocate(mostKeys + mostQueries + 2 * panel)
                   : Memory();
}

Memory AttentionTiles::locateDiagonals(Memory diagonals, const Span &block,
                                       Lanes key) const {
  return diagonals +
         (queries.start - queryRows.start + keyRows.size - (block.start + key));
}

void AttentionTiles::forEachDiagonal(
    int64_t width, int64_t extra, function_ref<void(Lanes, Lanes)> work) const {
  Lanes end = keyRows.size + queryRows.size + extra;
  kernel.loop(kernel.size(0), end, width, [&](Lanes index) {
    Lanes distance =
        (index - queryRows.size).convert(kernel.getBuilder().getI32Type());
    work(index, width > 1 ? distance + kernel.laneNumbers(width) : distance);
  });
}

void AttentionTiles::forEachExample(int64_t each, Lanes whole, Lanes parts,
                                    function_ref<void(Lanes, Share)> work) {
  Lanes count = whole + (kernel.size(getExamples()) * each - whole) * parts;
  auto findUnit = [&](Lanes id) {
    return min(id, whole) + max(id - whole, 0) / parts;
  };
  kernel.forWorkgroup({count}, [&](Lanes id) {
    Lanes next = findUnit(min(id + kernel.getWorkers(), count - 1));
    nextQueryRow = findSegment(spec.querySegments, next / each).start;
    nextKeyRow = findSegment(spec.keySegments, next / each).start;
    nextHead = next % each * (spec.heads / each);

    example = findUnit(id) / each;
    queryRows = findSegment(spec.querySegments, example);
    keyRows = findSegment(spec.keySegments, example);
    keyRows.size = min(keyRows.size, mostKeys);
    work(findUnit(id) % each,
         {max(id - whole, 0) % parts, select(id < whole, 1, parts)});
  });
}

void AttentionTiles::forEachStart(Lanes end, int64_t size, Share share,
                                  function_ref<void(Lanes)> work) const {
  Lanes turns =
      (ceilDiv(end, size) - share.first + share.count - 1) / share.count;
  kernel.loop(kernel.size(0), turns, 1, [&](Lanes turn) {
    work((turn * share.count + share.first) * size);
  });
}

void AttentionTiles::forEachPanel(Lanes head, Share share,
                                  function_ref<void()> work) {
  currentHead = head;
  if (spec.bias)
    forEachDiagonal(kernel.getRegisterLanes(), panel,
                    [&](Lanes index, Lanes distances) {
                      (biases + index).store(loadBias(head, distances));
                    });
  forEachStart(queryRows.size, panel, share, [&](Lanes first) {
    Type i32 = kernel.getBuilder().getI32Type();
    queries = {queryRows.start + first, min(queryRows.size - first, panel)};
    queryMask = kernel.firstLanes(queries.size, panel);
    positions = first.convert(i32) + kernel.laneNumbers(panel);
    keysSeen = spec.causal
                   ? min(keyRows.size, roundUp(first + queries.size, pairing))
                   : keyRows.size;
    headKeys = findHeadKeys({kernel, panel, queryMask}, alongQueries(), head);
    packPanel(spec.query, head, queryPanel);
    work();
  });
}

Window AttentionTiles::getHead(Value matrix, const Span &rows,
                               Lanes head) const {
  return {matrix,
          {},
          rows,
          {head * spec.headSize, kernel.size(spec.headSize), spec.headSize}};
}

void AttentionTiles::pack(Value matrix, const Span &rows, Lanes head,
                          const Packed &to) const {
  Window window = getHead(matrix, rows, head);
  PanelLayout down = rowMajor(headTile.columns, pitch);
  down.pairing = pairing;
  if (to.down)
    packAlongRows(kernel, window, down, to.down);
  if (to.across && pairing > 1)
    packAlongRows(kernel, window, rowMajor(headTile.columns, padded),
                  to.across.as(typeOf(matrix).getElement()));
}

void AttentionTiles::packPanel(Value matrix, Lanes head, Memory to) const {
  packAlongColumns(kernel, getHead(matrix, queries, head).transposed(),
                   {panel, panel, panel, 0, pairing}, to);
}

void AttentionTiles::prefetchRows(const Span &block, Lanes key,
                                  ArrayRef<Value> likeQueries,
                                  ArrayRef<Value> results) const {
  int64_t sharing = spec.heads / spec.groups;
  Lanes offset = block.start + key;
  kernel.when(offset < panel, [&] {
    for (int64_t i = 0; i < pairing; ++i) {
      Lanes row = queries.start - queryRows.start + offset + i;
      ElementEmitter emitter(kernel, spec.headSize);
      auto locate = [&](Lanes start, Lanes of) {
        return Indices{{start + row}, {of * spec.headSize, Index::Kind::From}};
      };
      emitter.prefetch(likeQueries, locate(nextQueryRow, nextHead));
      emitter.prefetch({spec.key, spec.value},
                       locate(nextKeyRow, nextHead / sharing));
      prefetchChannels(results.front(), queryRows.start + row, currentHead);
      for (Value result : results.drop_front())
        prefetchChannels(result, keyRows.start + row, currentHead / sharing);
    }
  });
}

/// `ahead` is where a later tile's rows start. They are asked for if a head is
/// too long for the cache, a few in each stretch of this tile's `depth` words.
void AttentionTiles::multiply(const Tile &tile, TileProduct product,
                              int64_t depth, Memory ahead, int64_t stride,
                              int64_t words) const {
  constexpr int64_t kLine = 16;
  auto meanwhile = [&](Lanes stretch) {
    int64_t each = ceilDiv(tile.rows, ceilDiv(depth, tile.stretch));
    kernel.loop(stretch * each, min((stretch + 1) * each, tile.rows), 1,
                [&](Lanes row) {
                  for (int64_t word = 0; word < words; word += kLine)
                    (ahead + row * stride + word).prefetch();
                });
  };
  if (ahead && 4 * mostKeys * pitch * 4 > kernel.getCacheBytes())
    product.meanwhile = meanwhile;
  kernel.multiply(tile, product);
}

void AttentionTiles::multiplyIntoPanel(const Packed &rows, const Span &block,
                                       Memory lanes, Memory to) const {
  int64_t stride = getAcrossPitch(), depth = ceilDiv(spec.headSize, pairing);
  kernel.loop(kernel.size(0), block.size, scoreTile.rows, [&](Lanes key) {
    Memory first = rows.across + (block.start + key) * stride;
    multiply(scoreTile,
             {first, lanes, to + key * panel, kernel.size(stride), 1, panel,
              panel, block.size - key, kernel.size(depth), kernel.size(0) > 0},
             depth, first + 2 * scoreTile.rows * stride, stride, depth);
  });
}

/// Adds to each of `count` rows of `to` a weighted sum of `depth` of `rows`.
/// Weights that lie across are those of keys, whose sums may have left the
/// cache.
void AttentionTiles::addWeighted(Memory weights, bool liesAcross, Lanes count,
                                 Memory rows, Lanes depth, Memory to) const {
  int64_t rowStride = liesAcross ? panel / pairing : 1;
  kernel.loop(kernel.size(0), count, headTile.rows, [&](Lanes row) {
    kernel.loop(
        kernel.size(0), kernel.size(padded), headTile.columns,
        [&](Lanes column) {
          Memory sums = to + (row * pitch + column);
          multiply(
              headTile,
              {weights + row * rowStride, rows + column, sums,
               kernel.size(rowStride), liesAcross ? 1 : panel, pitch, pitch,
               count - row, ceilDiv(depth, pairing), kernel.size(1) > 0,
               spec.headSize % headTile.columns, spec.headSize - column},
              rowStride, liesAcross ? sums + headTile.rows * pitch : Memory(),
              pitch, headTile.columns);
        });
  });
}

void AttentionTiles::addToQueries(Memory weights, const Span &block,
                                  const Packed &rows, Memory to) const {
  addWeighted(weights, /*liesAcross=*/false, queries.size,
              rows.down + block.start / pairing * pitch, block.size, to);
}

void AttentionTiles::addToKeys(Memory weights, const Span &block,
                               const Packed &rows, Memory to) const {
  addWeighted(weights, /*liesAcross=*/true, block.size, rows.down, queries.size,
              to + block.start * pitch);
}

LanesList AttentionTiles::getPairedKeys(const Span &block, Lanes first) const {
  LanesList keys{first};
  if (pairing > 1)
    keys.push_back(min(first + 1, block.size - 1));
  return keys;
}

Lanes AttentionTiles::round(Lanes weights) const {
  return kernel.roundFor(spec.query, weights);
}

void AttentionTiles::storeDown(Memory to, Lanes first,
                               ArrayRef<Lanes> weights) const {
  (to + first / pairing * panel)
      .store(pairing == 1 ? weights[0]
                          : pairRows(round(weights[0]), round(weights[1])));
}

void AttentionTiles::storeAcross(Memory to, Lanes key, Lanes weights) const {
  (to + key * (panel / pairing))
      .store(pairing == 1 ? weights : pairNeighbours(round(weights)));
}

Lanes AttentionTiles::loadScores(const Span &block, Lanes key) const {
  Lanes bias =
      biases ? locateDiagonals(biases, block, key).load(panel) : Lanes();
  Lanes isSeen = isInPast(toPosition(block, key), positions);
  if (spec.keyMask)
    isSeen = maskKeys(isSeen, keyRows.start + block.start + key);
  return toScores((scores + key * panel).load(panel), isSeen, bias);
}

Lanes AttentionTiles::findKept(const Span &block, Lanes key) const {
  return AttentionSkeleton::findKept(headKeys, toPosition(block, key));
}

void AttentionTiles::forEachVector(
    Memory rows, Lanes count, function_ref<void(Lanes, Memory)> work) const {
  kernel.loop(kernel.size(0), count, 1, [&](Lanes row) {
    for (int64_t column = 0; column < padded; column += headTile.columns)
      work(row, rows + row * pitch + column);
  });
}

void AttentionTiles::clear(Memory rows, Lanes count) const {
  forEachVector(rows, count, [&](Lanes, Memory vector) {
    vector.store(kernel.number(0).splat(headTile.columns));
  });
}

void AttentionTiles::storeRows(Value result, const Span &rows, Lanes head,
                               Memory from, Memory factors) const {
  int64_t width = headTile.columns;
  kernel.loop(kernel.size(0), rows.size, 1, [&](Lanes row) {
    kernel.loopLanes(
        kernel.size(spec.headSize), width, padded == spec.headSize,
        [&](Lanes column, Lanes mask) {
          Lanes lanes = (from + (row * pitch + column)).load(width);
          if (factors)
            lanes = lanes * (factors + row).load();
          storeChannels(result, rows.start + row, head, column, lanes, mask);
        });
  });
}

} // namespace cogway::codegen
