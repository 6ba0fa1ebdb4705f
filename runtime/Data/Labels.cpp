#include "runtime/Data/Labels.h"

#include "runtime/Data/Cells.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace cogway::runtime {
namespace {

/// Unless the model already has more.
constexpr int64_t kMostClasses = 1 << 15;
/// So many classes are believed, however few rows each has.
constexpr int64_t kFewClasses = 20;

/// What spreadsheets and pandas write in place of a value.
constexpr auto kNoValues = std::to_array<std::string_view>(
    {"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "<NA>",
     "NaN"});

/// Whether the label says no more than a number.
bool isBareNumber(const Label &label) {
  return label.name.empty() || parseDecimal(label.name);
}

std::string describe(const Label &label) {
  return label.name.empty() ? std::to_string(*label.number) : quote(label.name);
}

[[noreturn]] void refuseNumber(const std::string &place, int64_t number,
                               int64_t classes, std::string_view advice) {
  fail("{}: label {} is out of range: it must be from 0 to {}{}", place, number,
       classes - 1, advice);
}

} // namespace

Label Label::parse(std::string_view text) {
  text = trimCell(text);
  if (std::optional<double> number = parseDecimal(text);
      number && *number == std::trunc(*number) && std::abs(*number) < 1e15) {
    auto whole = static_cast<int64_t>(*number);
    return {std::to_string(whole), whole};
  }
  std::string lower = toLower(text);
  return {lower == "true" || lower == "false" ? lower : std::string(text), {}};
}

bool areUnnamed(Names classes) {
  for (size_t index = 0; index < classes.size(); ++index)
    if (classes[index] != fmt::format("LABEL_{}", index))
      return false;
  return true;
}

int32_t LabelCensus::add(const Label &label,
                         const std::function<std::string()> &locate) {
  auto [found, isNew] =
      indices.try_emplace(label, static_cast<int32_t>(entries.size()));
  if (isNew) {
    // A class may go by its name and by its number.
    if (std::ssize(entries) >= std::max(kMostClasses, 2 * std::ssize(known)))
      fail("the data has more than {} different labels. Name the column of "
           "classes with --label-column, or predict a number with --task "
           "regress",
           entries.size());
    entries.push_back({label, locate()});
  }
  ++entries[found->second].count;
  ++total;
  return found->second;
}

void LabelCensus::declare(Names classes) {
  if (declared.empty())
    declared.assign(classes.begin(), classes.end());
}

std::vector<int32_t> LabelCensus::match(Names classes,
                                        bool trustsNumbers) const {
  std::map<std::string, int32_t> exact, folded;
  bool areNumbers = true;
  for (int32_t index = 0; index < std::ssize(classes); ++index) {
    Label label = Label::parse(classes[index]);
    areNumbers &= isBareNumber(label);
    exact.emplace(label.name, index);
    if (auto [other, isNew] = folded.emplace(toLower(label.name), index);
        !isNew)
      other->second = -1;
  }
  auto findName = [&](const std::string &name) {
    if (auto found = exact.find(name); found != exact.end())
      return found->second;
    auto found = folded.find(toLower(name));
    return found == folded.end() ? -1 : found->second;
  };
  // Some by name and some by number could put two labels in one class.
  trustsNumbers &= std::ranges::none_of(entries, [&](const Entry &entry) {
    return !isBareNumber(entry.label) && findName(entry.label.name) >= 0;
  });

  std::vector<int32_t> found;
  for (const auto &[label, place, count] : entries) {
    int32_t index = label.name.empty() ? -1 : findName(label.name);
    if (index < 0 && label.number && (trustsNumbers || isBareNumber(label))) {
      // Among the classes 1 to 5, the label 0 is not the first.
      if (areNumbers && !label.name.empty())
        index = findName(std::to_string(*label.number));
      else if (*label.number >= 0 && *label.number < std::ssize(classes))
        index = static_cast<int32_t>(*label.number);
    }
    found.push_back(index);
  }
  return found;
}

bool LabelCensus::isCoveredBy(Names classes) const {
  return !classes.empty() &&
         std::ranges::count(match(classes, /*trustsNumbers=*/false), -1) == 0;
}

std::vector<int32_t> LabelCensus::findClasses(Names classes,
                                              bool ofTraining) const {
  std::vector<int32_t> found = match(classes, /*trustsNumbers=*/true);
  auto missing = std::ranges::find(found, -1);
  if (missing == found.end())
    return found;
  const auto &[label, place, count] = entries[missing - found.begin()];
  if (label.name.empty() || (label.number && areUnnamed(classes)))
    refuseNumber(place, *label.number, std::ssize(classes), " (--num-labels)");
  fail("{}: the label {} is none of the {} classes: {}{}", place,
       describe(label), ofTraining ? "training data's" : "model's",
       quoteAll(classes),
       ofTraining ? "" : ". To train more of them, give --num-labels");
}

/// The classes from 0 to the highest label.
std::vector<std::string> LabelCensus::countUp() const {
  int64_t count = 2;
  for (const Entry &entry : entries) {
    int64_t number = *entry.label.number;
    if (number < 0 || number >= kMostClasses)
      refuseNumber(entry.place, number, kMostClasses, "");
    count = std::max(count, number + 1);
  }
  std::vector<std::string> classes;
  classes.reserve(count);
  for (int64_t number = 0; number < count; ++number)
    classes.push_back(std::to_string(number));
  return classes;
}

/// Fails on labels that would train, but not as the user means them to.
void LabelCensus::checkAreClasses() const {
  constexpr std::string_view kAdvice =
      "If these are meant as classes, list them in the config's id2label";
  const Entry &first = entries.front();
  std::map<std::string, const Entry *> spellings;
  for (const Entry &entry : entries) {
    const Label &label = entry.label;
    if (std::ranges::count(kNoValues, label.name) > 0)
      fail("{}: the label is {}, which marks a missing value", entry.place,
           describe(label));
    if (isBareNumber(label) != isBareNumber(first.label))
      fail("{}: some labels are numbers, and others are names: this one is {}, "
           "but that at {} is {}. {}",
           entry.place, describe(label), first.place, describe(first.label),
           kAdvice);
    const Entry &other =
        *spellings.emplace(toLower(label.name), &entry).first->second;
    if (other.label.name != label.name)
      fail("{}: the label {} differs only in letter case from {}, at {}. {}",
           entry.place, describe(label), describe(other.label), other.place,
           kAdvice);
  }

  // A count that was asked for vouches for the labels.
  int64_t count = std::ssize(entries);
  if (task != Task::Classify || count == std::ssize(known))
    return;
  for (const Entry &entry : entries)
    if (isBareNumber(entry.label) && !entry.label.number &&
        (count > kFewClasses || 4 * count > total))
      fail("{}: the label {} is a fraction, and the data has {} different "
           "ones in {}. To predict a number, use --task regress. {}",
           entry.place, describe(entry.label), count, formatCount(total, "row"),
           kAdvice);
  if (count > kFewClasses && 2 * count > total)
    fail("{}: the data has {} different labels in {}, starting with {}. Name "
         "the column of classes with --label-column, or confirm their number "
         "with --num-labels",
         first.place, count, formatCount(total, "row"), describe(first.label));
}

/// Numbers by value, and names by bytes.
std::vector<std::string> LabelCensus::sortLabels() const {
  std::vector<std::string> classes;
  classes.reserve(entries.size());
  for (const Entry &entry : entries)
    classes.push_back(entry.label.name);
  std::ranges::sort(classes, {}, [](const std::string &name) {
    return std::pair(parseDecimal(name), std::string_view(name));
  });
  classes.erase(std::unique(classes.begin(), classes.end()), classes.end());
  if (classes.size() == 1)
    fail("{}: every label is {}, but there must be at least two classes",
         entries.front().place, quote(classes.front()));
  return classes;
}

/// Rows of tokens were made for the model, so they can only raise the two
/// classes that a config has by default. One stray label does not.
bool LabelCensus::outgrowsKnown() const {
  const Entry &highest = *std::ranges::max_element(
      entries, {}, [](const Entry &entry) { return entry.label.number; });
  return known.empty() ||
         (known.size() == 2 && areUnnamed(known) && highest.count > 1);
}

/// Beside labels that are the model's, any other is likelier a slip than a new
/// class. Different sets of tags, though, all share "O".
bool LabelCensus::misspellsKnown() const {
  std::vector<int32_t> found = match(known, /*trustsNumbers=*/false);
  for (size_t index = 0; index < entries.size(); ++index)
    if (found[index] >= 0 && !isBareNumber(entries[index].label))
      return task == Task::Classify && declared.empty();
  return false;
}

std::vector<std::string> LabelCensus::chooseClasses() const {
  auto all = [&](const auto &holds) {
    return std::ranges::all_of(entries, holds, &Entry::label);
  };
  bool hasTokenRows =
      !all([](const Label &label) { return !label.name.empty(); });
  bool areNumbers = all(
      [](const Label &label) { return label.number && isBareNumber(label); });
  if (entries.empty() || isCoveredBy(known) ||
      (hasTokenRows && areNumbers && !outgrowsKnown()) || misspellsKnown())
    return {known.begin(), known.end()};
  if (isCoveredBy(declared))
    return declared;
  checkAreClasses();
  if (hasTokenRows && !areNumbers)
    fail("{}: some rows are tokens, so each label must be a whole number",
         entries.front().place);
  // Numbered tags index a list, of which a sample may well lack some.
  int64_t limit = task == Task::ClassifyTokens ? kMostClasses : 2;
  if (areNumbers && (hasTokenRows || all([&](const Label &label) {
                       return *label.number >= 0 && *label.number < limit;
                     })))
    return countUp();
  return sortLabels();
}

std::vector<std::string> LabelCensus::nameClasses(bool isForTraining) const {
  bool areNumbers = std::ranges::all_of(entries, [](const Entry &entry) {
    return entry.label.number.has_value();
  });
  // Held-out numbers mean the same classes, whichever of them occur.
  if (areNumbers && !isForTraining)
    return {known.begin(), known.end()};
  std::vector<std::string> classes = chooseClasses();
  // Where the data spells its classes 0, 1 and so on, so should predictions.
  if (areUnnamed(classes) && !entries.empty() &&
      std::ranges::all_of(entries, [](const Entry &entry) {
        return !entry.label.name.empty() && isBareNumber(entry.label);
      }))
    for (size_t number = 0; number < classes.size(); ++number)
      classes[number] = std::to_string(number);
  if (classes.size() == known.size())
    return classes;
  if (areNumbers)
    return {known.begin(), known.end()};
  if (classes.size() > known.size() && entries.size() > known.size())
    fail("{}: the label {} is one too many: the model has {} classes "
         "(--num-labels), but the data names {}",
         entries[known.size()].place, describe(entries[known.size()].label),
         known.size(), quoteAll(classes));
  fail("{}: the model has {} classes (--num-labels), but the data names {}: "
       "{}. Give the labels as numbers, or name the classes in the config's "
       "id2label",
       entries.front().place, known.size(), classes.size(), quoteAll(classes));
}

void LabelCensus::report(Names classes,
                         std::span<const int32_t> classOfIndex) const {
  std::vector<int64_t> counts(classes.size());
  for (size_t index = 0; index < entries.size(); ++index)
    counts[classOfIndex[index]] += entries[index].count;
  std::string list;
  int64_t shown = std::min(std::ssize(classes), kFewClasses);
  for (int64_t index = 0; index < shown; ++index)
    list += fmt::format("{}{} ({})", index > 0 ? ", " : "",
                        quote(classes[index]), counts[index]);
  if (shown < std::ssize(classes))
    list += fmt::format(" and {} more", std::ssize(classes) - shown);
  note("The classes are, from 0: {}", list);
}

} // namespace cogway::runtime
