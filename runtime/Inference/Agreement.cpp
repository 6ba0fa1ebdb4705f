#include "runtime/Inference/Agreement.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

namespace cogway::runtime {

static bool isMark(std::string_view name) {
  return name == "B" || name == "I" || name == "O";
}

static bool markEntities(std::span<const std::string> classes) {
  auto isMarked = [](std::string_view name) {
    return name.starts_with("B-") || name.starts_with("I-");
  };
  return std::ranges::any_of(classes, isMarked) ||
         std::ranges::all_of(classes, isMark);
}

ClassTally::ClassTally(std::span<const std::string> classes, bool areTags)
    : isBinary(!areTags && classes.size() == 2), counts(classes.size()) {
  if (!areTags || !markEntities(classes))
    return;
  counts.resize(1);
  for (const std::string &name : classes) {
    if (isMark(name) || name.find('-') == 1)
      tags.push_back(
          {name.front(), name.substr(std::min<size_t>(name.size(), 2))});
    else
      tags.push_back({'O', ""});
  }
}

/// The rules of CoNLL's scorer. They read IOB1, IOB2, IOE and IOBES alike, and
/// let an `I-` with nothing before it start an entity.
std::vector<ClassTally::Entity>
ClassTally::findEntities(std::span<const int32_t> labels) const {
  auto isIn = [](const Tag &tag, std::string_view marks) {
    return marks.find(tag.mark) != std::string_view::npos;
  };
  const Tag outside{'O', ""};
  std::vector<Entity> entities;
  size_t first = 0;
  for (size_t place = 0; place <= labels.size(); ++place) {
    const Tag &before = place > 0 ? tags[labels[place - 1]] : outside;
    const Tag &tag = place < labels.size() ? tags[labels[place]] : outside;
    bool changesType = before.type != tag.type;
    if (isIn(before, "ES") || (isIn(before, "BI") && isIn(tag, "BSO")) ||
        (before.mark != 'O' && changesType))
      entities.emplace_back(first, place - 1, before.type);
    if (isIn(tag, "BS") || (isIn(before, "ESO") && isIn(tag, "EI")) ||
        (tag.mark != 'O' && changesType))
      first = place;
  }
  return entities;
}

void ClassTally::add(std::span<const int32_t> truth,
                     std::span<const int32_t> predicted) {
  if (tags.empty()) {
    for (size_t place = 0; place < truth.size(); ++place) {
      ++counts[truth[place]].truths;
      ++counts[predicted[place]].predictions;
      counts[truth[place]].matches += truth[place] == predicted[place] ? 1 : 0;
    }
    return;
  }
  std::vector<Entity> real = findEntities(truth),
                      found = findEntities(predicted), both;
  std::ranges::set_intersection(real, found, std::back_inserter(both));
  counts[0].truths += std::ssize(real);
  counts[0].predictions += std::ssize(found);
  counts[0].matches += std::ssize(both);
}

void ClassTally::pool(Group &group) {
  std::vector<Counts> own =
      std::exchange(counts, std::vector<Counts>(counts.size()));
  for (int rank = 0; rank < group.getSize(); ++rank) {
    std::vector<Counts> theirs = own;
    group.broadcast(std::as_writable_bytes(std::span(theirs)), rank);
    for (size_t index = 0; index < counts.size(); ++index) {
      counts[index].truths += theirs[index].truths;
      counts[index].predictions += theirs[index].predictions;
      counts[index].matches += theirs[index].matches;
    }
  }
}

double ClassTally::Counts::getF1() const {
  return 2 * static_cast<double>(matches) /
         static_cast<double>(std::max<int64_t>(truths + predictions, 1));
}

double ClassTally::getF1() const {
  if (isBinary)
    return counts[1].getF1();
  double sum = 0, present = 0;
  for (const Counts &each : counts) {
    sum += each.getF1();
    present += each.truths + each.predictions > 0 ? 1 : 0;
  }
  return sum / std::max(present, 1.0);
}

/// The update of Chan, Golub and LeVeque.
void Correlation::merge(const Moments &other) {
  if (other.count == 0)
    return;
  double share = other.count / (sums.count + other.count);
  double dx = other.meanX - sums.meanX, dy = other.meanY - sums.meanY;
  double weight = sums.count * share;
  sums = {.count = sums.count + other.count,
          .meanX = sums.meanX + dx * share,
          .meanY = sums.meanY + dy * share,
          .xx = sums.xx + other.xx + dx * dx * weight,
          .yy = sums.yy + other.yy + dy * dy * weight,
          .xy = sums.xy + other.xy + dx * dy * weight};
}

void Correlation::pool(Group &group) {
  for (const Moments &each : group.gather(std::exchange(sums, {})))
    merge(each);
}

double Correlation::get() const {
  return std::clamp(sums.xy / std::sqrt(sums.xx * sums.yy), -1.0, 1.0);
}

} // namespace cogway::runtime
