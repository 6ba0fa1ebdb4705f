#include "runtime/Tokenizer/Splitter.h"

#include "runtime/Tokenizer/ByteLevel.h"
#include "runtime/Tokenizer/Components.h"
#include "runtime/Tokenizer/Pattern.h"
#include "runtime/Tokenizer/Unicode.h"

#include <array>

namespace cogway::runtime {
namespace {

using Next = Splitter::Next;

constexpr std::string_view kGpt2Words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+)"
    R"(|\s+(?!\S)|\s+)";

/// That of `Whitespace`, for which `\w` also takes the zero-width joiners.
constexpr std::string_view kWordsAndSigns =
    R"([\w\p{Join_Control}]+|[^\w\p{Join_Control}\s]+)";

/// What becomes of the delimiters.
enum class Behavior : uint8_t {
  Removed,
  Isolated,
  MergedWithPrevious,
  MergedWithNext,
  Contiguous
};

Behavior readBehavior(const JsonObject &step) {
  constexpr std::array kNames{"Removed", "Isolated", "MergedWithPrevious",
                              "MergedWithNext", "Contiguous"};
  if (!step.has("behavior"))
    return Behavior::Isolated;
  for (size_t index = 0; index < kNames.size(); ++index)
    if (step.getString("behavior") == kNames[index])
      return static_cast<Behavior>(index);
  refuseValue(step, "behavior");
}

/// Makes words of a segment, given the matches in it one by one. If it
/// `inverts`, the delimiters are what lies between the matches.
class WordMaker {
public:
  WordMaker(Segment segment, Behavior behavior, bool inverts, const Next &next)
      : segment(segment), behavior(behavior), inverts(inverts), next(next),
        word(segment.text.substr(0, 0)) {}

  void addMatch(std::string_view match) {
    addGapUpTo(match.begin());
    add(match, !inverts);
  }
  void finish() {
    addGapUpTo(segment.text.end());
    emit();
  }

private:
  void addGapUpTo(std::string_view::iterator end) {
    if (word.end() != end)
      add({word.end(), end}, inverts);
  }

  bool joins(bool isDelimiter) const {
    switch (behavior) {
    case Behavior::MergedWithPrevious:
      return isDelimiter && !wasDelimiter;
    case Behavior::MergedWithNext:
      return wasDelimiter && !isDelimiter;
    case Behavior::Contiguous:
      return wasDelimiter == isDelimiter;
    default:
      return false;
    }
  }

  void add(std::string_view part, bool isDelimiter) {
    if (joins(isDelimiter)) {
      word = {word.begin(), part.end()};
    } else {
      emit();
      word = part;
    }
    wasDelimiter = isDelimiter;
  }

  void emit() const {
    if (!wasDelimiter || behavior != Behavior::Removed)
      next(segment.narrow(word));
  }

  Segment segment;
  Behavior behavior;
  bool inverts;
  const Next &next;
  /// It ends where the last part did.
  std::string_view word;
  bool wasDelimiter = false;
};

Splitter::Step splitAt(const Pattern &pattern, Behavior behavior,
                       bool inverts = false) {
  return [=](Segment segment, const Next &next) {
    WordMaker maker(segment, behavior, inverts, next);
    pattern.forEachMatch(
        segment.text, [&](std::string_view match) { maker.addMatch(match); });
    maker.finish();
  };
}

Splitter::Step splitAt(bool (*isDelimiter)(Character), Behavior behavior) {
  std::array<bool, kAsciiCount> ascii{};
  for (Character c = 0; c < kAsciiCount; ++c)
    ascii[c] = isDelimiter(c);
  return [=](Segment segment, const Next &next) {
    WordMaker maker(segment, behavior, /*inverts=*/false, next);
    for (std::string_view rest = segment.text; !rest.empty();) {
      const auto *start = rest.begin();
      bool isPlain = isAscii(*start);
      if (isPlain)
        rest.remove_prefix(1);
      if (isPlain ? ascii[*start] : isDelimiter(takeCharacter(rest)))
        maker.addMatch({start, rest.begin()});
    }
    maker.finish();
  };
}

Splitter::Step splitBefore(const std::string &mark) {
  return [=](Segment segment, const Next &next) {
    for (std::string_view rest = segment.text; !rest.empty();) {
      std::string_view word = rest.substr(0, rest.find(mark, 1));
      next(segment.narrow(word));
      rest.remove_prefix(word.size());
    }
  };
}

void addSpace(Segment segment, const Next &next) {
  if (segment.continues() || segment.text.starts_with(' '))
    next(segment);
  else
    next({std::string(" ").append(segment.text), segment.after});
}

void spellBytes(Segment segment, const Next &next) {
  std::string spelling;
  appendSpelling(spelling, segment.text);
  next({spelling, segment.after});
}

} // namespace

void Splitter::Next::operator()(Segment word) const {
  if (word.text.empty())
    return;
  if (steps.empty())
    visit(word);
  else
    steps.front()(word, {steps.subspan(1), visit});
}

Splitter::Splitter(const JsonObject &root, std::optional<bool> addsSpace)
    : addsSpace(addsSpace) {
  // Each step takes a few frames of the stack.
  constexpr size_t kMostSteps = 64;
  forEachStep(root, "pre_tokenizer", "pretokenizers",
              std::bind_front(&Splitter::read, this));
  if (steps.size() > kMostSteps)
    fail("its pre_tokenizer has more than {} steps", kMostSteps);
}

bool Splitter::read(const std::string &type, const JsonObject &step) {
  if (type == "ByteLevel") {
    readByteLevel(step);
  } else if (type == "Metaspace") {
    readMetaspace(step);
  } else if (type == "Split") {
    steps.push_back(splitAt(Pattern::read(step.getObject("pattern")),
                            readBehavior(step), step.getBool("invert", false)));
  } else if (type == "Digits") {
    steps.push_back(splitAt(isNumber, step.getBool("individual_digits", false)
                                          ? Behavior::Isolated
                                          : Behavior::Contiguous));
  } else if (type == "Whitespace") {
    steps.push_back(splitAt(Pattern(kWordsAndSigns), Behavior::Removed,
                            /*inverts=*/true));
  } else if (type == "WhitespaceSplit") {
    steps.push_back(splitAt(isSpace, Behavior::Removed));
  } else if (type == "Punctuation") {
    steps.push_back(splitAt(isPunctuation, readBehavior(step)));
  } else if (type == "BertPreTokenizer") {
    steps.push_back(splitAt(isSpace, Behavior::Removed));
    steps.push_back(splitAt(isPunctuation, Behavior::Isolated));
  } else {
    return false;
  }
  return true;
}

void Splitter::readByteLevel(const JsonObject &step) {
  bool isSet = step.getBool("add_prefix_space", true);
  if (steps.empty() ? addsSpace.value_or(isSet) : isSet)
    steps.emplace_back(addSpace);
  if (step.getBool("use_regex", true))
    steps.push_back(splitAt(Pattern(kGpt2Words), Behavior::Isolated));
  steps.emplace_back(spellBytes);
  spellsBytes = true;
}

void Splitter::readMetaspace(const JsonObject &step) {
  Metaspace settings(step);
  steps.emplace_back([=](Segment segment, const Next &next) {
    bool prepends = settings.prepends == Metaspace::Prepends::Always
                        ? !segment.continues()
                        : settings.prepends == Metaspace::Prepends::First &&
                              segment.after == Segment::After::Nothing;
    std::string marked;
    if (prepends && !segment.text.starts_with(' ') &&
        !segment.text.starts_with(settings.mark))
      marked = settings.mark;
    appendReplacing(marked, segment.text, " ", settings.mark);
    next({marked, segment.after});
  });
  if (step.getBool("split", true))
    steps.push_back(splitBefore(settings.mark));
}

void Splitter::splitAtSpaceMarks() {
  steps.emplace_back([](Segment segment, const Next &next) {
    for (std::string_view rest = segment.text; !rest.empty();) {
      std::string_view word = getFirstMarkedWord(rest);
      next(segment.narrow(word));
      rest.remove_prefix(word.size());
    }
  });
}

std::string_view getFirstMarkedWord(std::string_view text) {
  size_t marks = 0;
  while (text.substr(marks).starts_with(kSpaceMark))
    marks += kSpaceMark.size();
  return text.substr(0, text.find(kSpaceMark, marks));
}

} // namespace cogway::runtime
