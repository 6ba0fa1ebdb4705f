#include "cogway/Analysis/FusionGroups.h"

#include "dialects/Train/Ops.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway {
namespace {

/// What an op has one value for. A padded row is longer than the frame's.
enum class Level : uint8_t { Element, Row, Part, PaddedRow };

/// An op, and once it leads a group, the whole group.
struct Node {
  Operation *op;
  ArrayRef<Dim> frame;
  Level level = Level::Element;
  /// Ops that read this one's result in step with it.
  SmallVector<size_t> readers;
  /// Ops that walk one of its results, or a slice of one, but must wait for it.
  llvm::SmallMapVector<Value, SmallVector<size_t>, 1> walkers;

  size_t leader;
  size_t size = 1;
  /// Every op that uses the group's results, and those that need all of a
  /// result before they start.
  SmallVector<size_t> successors, waiters;
  /// Every op whose results the group uses.
  SmallVector<size_t> predecessors;
  bool isClosed = false, hasSkeleton = false, hasRows = false;
  bool reducesRows = false, reducesColumns = false;
  /// The parts that its partial sums cut the rows into, if it has any.
  int64_t parts = 0;
};

class Grouper {
public:
  Grouper(Block &block, function_ref<bool(Operation *)> isView,
          int64_t longestRow)
      : isView(isView), longestRow(longestRow) {
    for (Operation &op : block.without_terminator())
      if (!isView(&op))
        addNode(&op);
    visits.resize(nodes.size());
    order = ranks = llvm::to_vector(llvm::seq(nodes.size()));
  }

  /// Going backward lets a producer join the consumers that it serves, so work
  /// that the backward pass repeats stays there instead of being stored.
  void run() {
    for (size_t node : llvm::seq(nodes.size()))
      joinNarrowing(node);
    for (bool firstSweep : {true, false})
      for (size_t node : llvm::reverse(llvm::seq(nodes.size())))
        joinReaders(node, firstSweep);
  }

  std::vector<SmallVector<Operation *>> takeGroups() {
    llvm::MapVector<size_t, SmallVector<Operation *>> members;
    for (auto [index, node] : llvm::enumerate(nodes))
      if (!staysOutside(node.op))
        members[find(index)].push_back(node.op);
    auto groups = llvm::make_second_range(members);
    return {groups.begin(), groups.end()};
  }

private:
  static bool staysOutside(Operation *op) {
    return op->getNumRegions() > 0 || isCollective(op) ||
           isa<BarrierOp, AwaitOp>(op);
  }

  /// Where a value comes from, looking through views.
  struct Source {
    size_t node;
    /// The level at which the views offer the value in step, if they do.
    std::optional<Level> level;
  };

  std::optional<Source> trace(Value value) {
    Operation *op = value.getDefiningOp();
    if (auto found = indices.find(op); found != indices.end())
      return Source{found->second, nodes[found->second].level};
    if (!op || !isView(op) || op->getNumOperands() == 0)
      return std::nullopt;
    std::optional<Source> source = trace(op->getOperand(0));
    if (!source || isa<CastOp>(op))
      return source;
    auto broadcast = dyn_cast<BroadcastOp>(op);
    ArrayRef<Dim> frame = nodes[source->node].frame;
    bool alongRows = broadcast && source->level == Level::Row &&
                     frame.size() > 1 && typeOf(value).getShape() == frame &&
                     broadcast.getDims() == axes(0, std::ssize(frame) - 1);
    source->level = alongRows ? std::optional(Level::Element) : std::nullopt;
    return source;
  }

  void place(Node &node) {
    Operation *op = node.op;
    node.frame = typeOf(op->getResult(0)).getShape();
    auto reduce = dyn_cast<ReduceOp>(op);
    if ((reduce && reduce.isAlongRows()) || isa<PartialSumOp>(op)) {
      node.frame = typeOf(op->getOperand(0)).getShape();
      node.level = reduce ? Level::Row : Level::Part;
      node.parts =
          reduce ? 0 : typeOf(op->getResult(0)).getShape()[0].getBound();
    } else if (auto concat = dyn_cast<ConcatOp>(op);
               concat && concat.isPadding()) {
      node.frame = typeOf(op->getOperand(0)).getShape();
      node.level = Level::PaddedRow;
    } else if (isa<PointwiseOp>(op)) {
      // A frame of one row is left out: its scalars would pull every vector of
      // that length into one serial kernel.
      for (Value operand : op->getOperands()) {
        std::optional<Source> source = trace(operand);
        if (source && source->level == Level::Row &&
            nodes[source->node].frame.size() > 1) {
          node.frame = nodes[source->node].frame;
          node.level = Level::Row;
        }
      }
    }
    auto skeleton = dyn_cast<SkeletonOp>(op);
    node.hasSkeleton = skeleton != nullptr;
    node.isClosed = skeleton && !skeleton.takesEpilogue();
    node.hasRows = node.level != Level::Element;
    node.reducesRows = node.level == Level::Row;
    node.reducesColumns =
        node.level == Level::Part || (reduce && !node.reducesRows);
  }

  /// The level at which `node` reads `use` in step, if it does.
  static std::optional<Level> getReadLevel(const Node &node, OpOperand &use) {
    if (isa<PointwiseOp>(node.op))
      return node.level;
    if (node.level != Level::Element)
      return Level::Element;
    auto ruled = dyn_cast<DimensionRuleOp>(node.op);
    if (!ruled || node.isClosed || node.op->hasTrait<View>())
      return std::nullopt;
    DimensionRule rule = ruled.getDimensionRule();
    ArrayRef<int64_t> labels = rule.operands[use.getOperandNumber()];
    if (labels != ArrayRef(rule.results[0]) ||
        llvm::is_contained(labels, DimensionRule::kOpaque))
      return std::nullopt;
    return Level::Element;
  }

  /// The stored tensor, or slice of one, that `node` reads all of, in order.
  Value findWalked(const Node &node, OpOperand &use) const {
    if (node.isClosed || getReadLevel(node, use) != Level::Element)
      return nullptr;
    Value value = use.get();
    while (value.getDefiningOp<CastOp>() && isView(value.getDefiningOp()))
      value = value.getDefiningOp()->getOperand(0);
    Operation *op = value.getDefiningOp();
    return op && (isa<SliceOp>(op) || !isView(op)) ? value : nullptr;
  }

  /// The skeleton op whose results, and nothing else, `op` joins side by side.
  static Operation *findSoleSource(Operation *op) {
    auto concat = dyn_cast<ConcatOp>(op);
    if (!concat || concat.getDim() + 1 != concat.getType().getRank())
      return nullptr;
    auto source = op->getOperand(0).getDefiningOp<SkeletonOp>();
    bool isSole = source && source.takesConcat() &&
                  source->getNumResults() == op->getNumOperands() &&
                  llvm::all_of(op->getOperands(), [&](Value piece) {
                    return piece.getDefiningOp() == source && piece.hasOneUse();
                  });
    return isSole ? source : nullptr;
  }

  void addNode(Operation *op) {
    size_t index = nodes.size();
    Node node;
    node.op = op;
    node.leader = index;
    if (staysOutside(op))
      node.isClosed = true;
    else
      place(node);
    op->walk([&](Operation *inner) {
      for (OpOperand &use : inner->getOpOperands()) {
        std::optional<Source> source = trace(use.get());
        if (!source)
          continue;
        Node &producer = nodes[source->node];
        bool inStep = !node.isClosed && source->level &&
                      source->level == getReadLevel(node, use) &&
                      producer.frame == node.frame;
        (inStep ? producer.readers : producer.waiters).push_back(index);
        nodes[producer.leader].successors.push_back(index);
        node.predecessors.push_back(source->node);
        if (Value walked = inStep ? nullptr : findWalked(node, use))
          producer.walkers[walked].push_back(index);
      }
    });
    if (Operation *source = findSoleSource(op)) {
      node.leader = indices.at(source);
      node.isClosed = true;
    }
    nodes.push_back(std::move(node));
    indices[op] = index;
  }

  size_t find(size_t node) {
    while (nodes[node].leader != node)
      node = nodes[node].leader = nodes[nodes[node].leader].leader;
    return node;
  }

  /// Whether group `to` must wait for group `from`, directly or through others.
  bool mustWait(size_t from, size_t to) {
    if (llvm::any_of(nodes[from].waiters,
                     [&](size_t waiter) { return find(waiter) == to; }))
      return true;
    visits[from] = ++visit;
    SmallVector<size_t> pending{from};
    while (!pending.empty()) {
      size_t group = pending.pop_back_val();
      // The clipping scale has a successor for every weight.
      ArrayRef<size_t> sources = nodes[to].predecessors;
      if (group != from && sources.size() < nodes[group].successors.size() &&
          llvm::any_of(sources,
                       [&](size_t source) { return find(source) == group; }))
        return true;
      for (size_t successor : nodes[group].successors) {
        size_t next = find(successor);
        if (next == to && group != from)
          return true;
        if (ranks[next] < ranks[to] &&
            std::exchange(visits[next], visit) != visit)
          pending.push_back(next);
      }
    }
    return false;
  }

  /// Moves `from`, and what `mustWait` just found to follow it, behind `to`.
  /// That leaves the two side by side.
  void reorder(size_t from, size_t to) {
    size_t begin = ranks[from], end = ranks[to] + 1, next = begin;
    SmallVector<size_t> moved;
    for (size_t rank = begin; rank < end; ++rank) {
      if (visits[order[rank]] == visit)
        moved.push_back(order[rank]);
      else
        order[next++] = order[rank];
    }
    llvm::copy(moved, order.begin() + next);
    for (size_t rank = begin; rank < end; ++rank)
      ranks[order[rank]] = rank;
  }

  void tryMerge(size_t first, size_t second) {
    size_t a = find(first), b = find(second);
    if (ranks[a] > ranks[b])
      std::swap(a, b);
    Node &kept = nodes[b], &merged = nodes[a];
    bool hasSkeleton = kept.hasSkeleton || merged.hasSkeleton;
    bool hasRows = kept.hasRows || merged.hasRows;
    bool reducesRows = kept.reducesRows || merged.reducesRows;
    bool reducesColumns = kept.reducesColumns || merged.reducesColumns;
    bool isTooLong = reducesRows && reducesColumns && !kept.frame.empty() &&
                     kept.frame.back().getBound() > longestRow;
    if (a == b || isTooLong || kept.isClosed || merged.isClosed ||
        (kept.parts && merged.parts && kept.parts != merged.parts) ||
        (kept.hasSkeleton && merged.hasSkeleton) || (hasSkeleton && hasRows) ||
        mustWait(a, b))
      return;
    reorder(a, b);
    merged.leader = b;
    kept.size += merged.size;
    kept.hasSkeleton = hasSkeleton;
    kept.hasRows = hasRows;
    kept.reducesRows = reducesRows;
    kept.reducesColumns = reducesColumns;
    kept.parts = std::max(kept.parts, merged.parts);
    kept.waiters.append(merged.waiters);
    kept.predecessors.append(merged.predecessors);
    llvm::copy_if(merged.successors, std::back_inserter(kept.successors),
                  [&](size_t successor) { return find(successor) != b; });
  }

  /// A product takes the lone chain of readers that rounds it, such as a bias
  /// and a cast, so that its wide sums are never stored.
  void joinNarrowing(size_t index) {
    constexpr size_t kLongestChain = 3;
    if (!nodes[index].hasSkeleton || nodes[index].isClosed ||
        nodes[index].size > 1)
      return;
    SmallVector<size_t> chain;
    for (size_t last = index; chain.size() < kLongestChain;) {
      if (nodes[last].readers.size() != 1 || nodes[last].successors.size() != 1)
        return;
      last = chain.emplace_back(nodes[last].readers.front());
      if (!isa<PointwiseOp>(nodes[last].op) || find(last) != last ||
          nodes[last].size > 1)
        return;
      auto cast = dyn_cast<CastOp>(nodes[last].op);
      if (cast && isHalf(cast.getType().getElement())) {
        for (size_t reader : chain)
          tryMerge(index, reader);
        return;
      }
    }
  }

  void joinReaders(size_t index, bool firstSweep) {
    SmallVector<size_t> readers = nodes[index].readers;
    // A column sum on the side would keep a matrix product out of the group,
    // and an epilogue saves more. It gets its turn in the second sweep.
    if (firstSweep && nodes[index].successors.size() > 1)
      llvm::erase_if(readers, [&](size_t reader) {
        return nodes[reader].level == Level::Part &&
               nodes[find(reader)].size == 1;
      });
    for (size_t reader : readers)
      tryMerge(index, reader);
    joinSiblings(readers);
    for (const auto &[value, walkers] : nodes[index].walkers)
      joinSiblings(walkers);
  }

  /// Readers that cannot join their producer can still share one pass over it.
  void joinSiblings(ArrayRef<size_t> readers) {
    for (auto [position, reader] : llvm::enumerate(readers))
      for (size_t sibling : readers.take_front(position))
        tryMerge(sibling, reader);
  }

  function_ref<bool(Operation *)> isView;
  int64_t longestRow;
  std::vector<Node> nodes;
  DenseMap<Operation *, size_t> indices;
  /// A topological order of the groups, and each one's place in it, which keep
  /// searches short.
  SmallVector<size_t> order, ranks;
  /// The last search that reached each group.
  std::vector<size_t> visits;
  size_t visit = 0;
};

} // namespace

std::vector<SmallVector<Operation *>>
findFusionGroups(Block &block, function_ref<bool(Operation *)> isView,
                 int64_t longestRow) {
  Grouper grouper(block, isView, longestRow);
  grouper.run();
  return grouper.takeGroups();
}

} // namespace cogway
