// Decides which classes a data set has, and which class each label means.

#ifndef COGWAY_RUNTIME_DATA_LABELS_H
#define COGWAY_RUNTIME_DATA_LABELS_H

#include "runtime/Data/Layout.h"

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cogway::runtime {

/// A label in one spelling, whichever of several the data has.
struct Label {
  /// Trims it, and makes "1" of "1.0" and "true" of "TRUE".
  static Label parse(std::string_view text);

  /// Empty in a row of tokens, where a number is always that of a class.
  std::string name;
  /// What a whole number says, or what the file's own list of classes does.
  std::optional<int64_t> number;

  auto operator<=>(const Label &) const = default;
};

/// Whether they are LABEL_0, LABEL_1 and so on, as transformers calls classes
/// that have no names.
bool areUnnamed(Names classes);

/// The different labels of a data set. Its errors name a label's first place.
class LabelCensus {
public:
  /// `known` are the model's classes, if it has any. They must outlive this.
  LabelCensus(Task task, Names known) : task(task), known(known) {}

  /// Returns an index for the label, in order of first appearance.
  int32_t add(const Label &label, const std::function<std::string()> &locate);
  /// Takes note of the classes that a file says it has.
  void declare(Names classes);

  /// The labels in order, or `known` if they are meant as those.
  std::vector<std::string> chooseClasses() const;
  /// The same, for a model whose number of classes is fixed.
  std::vector<std::string> nameClasses(bool isForTraining) const;

  /// The class of each index. If the classes are those `ofTraining` data, so
  /// says the error for any other label.
  std::vector<int32_t> findClasses(Names classes, bool ofTraining) const;
  /// Prints the classes, and how many labels each has.
  void report(Names classes, std::span<const int32_t> classOfIndex) const;

private:
  struct Entry {
    Label label;
    std::string place;
    int64_t count = 0;
  };

  /// As `findClasses`, with -1 for none. A name that matches nothing may go by
  /// its number if `trustsNumbers`.
  std::vector<int32_t> match(Names classes, bool trustsNumbers) const;
  bool isCoveredBy(Names classes) const;
  bool outgrowsKnown() const;
  bool misspellsKnown() const;
  std::vector<std::string> countUp() const;
  std::vector<std::string> sortLabels() const;
  void checkAreClasses() const;

  Task task;
  Names known;
  std::vector<std::string> declared;
  std::map<Label, int32_t> indices;
  std::vector<Entry> entries;
  int64_t total = 0;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_LABELS_H
