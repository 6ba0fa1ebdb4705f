// How well a model's predictions agree with the labels: F1 and correlation.
// None of it takes more memory for more data.

#ifndef COGWAY_RUNTIME_INFERENCE_AGREEMENT_H
#define COGWAY_RUNTIME_INFERENCE_AGREEMENT_H

#include "runtime/Collectives/Group.h"

#include <cstdint>
#include <span>
#include <string>
#include <tuple>
#include <vector>

namespace cogway::runtime {

/// F1 over examples, tokens or entities.
class ClassTally {
public:
  /// `areTags` says whether tokens are classified, rather than examples.
  ClassTally(std::span<const std::string> classes, bool areTags);

  /// The labels of one example: its class, or the tags of its scored tokens.
  void add(std::span<const int32_t> truth, std::span<const int32_t> predicted);
  /// All ranks call this together, and each then has the counts of all.
  void pool(Group &group);

  /// If the tags mark entities, as `B-PER` and `I-PER` do, it is over those, as
  /// in seqeval. Otherwise it is that of class 1 for examples of two classes,
  /// or the mean over the classes that are true or predicted anywhere.
  double getF1() const;

private:
  struct Counts {
    int64_t truths = 0, predictions = 0, matches = 0;

    double getF1() const;
  };

  /// `B-PER` has the mark `B` and the type `PER`. A name such as `PAD` is `O`.
  struct Tag {
    char mark;
    std::string type;
  };

  /// Its first token, its last, and its type.
  using Entity = std::tuple<size_t, size_t, std::string_view>;
  std::vector<Entity> findEntities(std::span<const int32_t> labels) const;

  bool isBinary;
  /// For each class. Empty unless they mark entities.
  std::vector<Tag> tags;
  /// For each class, or else one for all entities.
  std::vector<Counts> counts;
};

/// Pearson's, from central moments, which stay exact far from zero.
class Correlation {
public:
  void add(double x, double y) { merge({1, x, y, 0, 0, 0}); }
  /// As for `ClassTally`.
  void pool(Group &group);

  /// NaN if either side is constant.
  double get() const;

private:
  struct Moments {
    double count, meanX, meanY, xx, yy, xy;
  };
  void merge(const Moments &other);

  Moments sums{};
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_INFERENCE_AGREEMENT_H
