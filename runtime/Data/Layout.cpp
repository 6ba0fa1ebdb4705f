#include "runtime/Data/Layout.h"

#include "runtime/Data/Cells.h"
#include "runtime/Support/Error.h"

#include <algorithm>
#include <vector>

namespace cogway::runtime {
namespace {

/// What a text and its pair may be called.
struct TextNames {
  std::string_view text;
  /// Empty if the task takes no pair.
  std::string_view pair{};
  bool isPairOptional = false;
  bool isPrompt = false;
};

std::string_view choose(const std::string &option, std::string_view usual) {
  return option.empty() ? usual : option;
}

std::vector<TextNames> listUsualNames(const DataRules &rules) {
  if (rules.task == Task::CausalLM)
    return {{"prompt", "completion", false, true}, {"text"}, {"sentence"}};
  if (rules.task == Task::ClassifyTokens)
    return {{"tokens"}, {"words"}, {"text"}};
  if (rules.task == Task::Translate) {
    std::vector<TextNames> names{{"source", "target"}, {"text", "text_pair"}};
    if (!rules.sourceLanguage.empty())
      names.insert(names.begin(), {rules.sourceLanguage, rules.targetLanguage});
    return names;
  }
  // Those in the middle are GLUE's.
  return {{"text", "text_pair", true}, {"sentence1", "sentence2"},
          {"question1", "question2"},  {"premise", "hypothesis"},
          {"question", "sentence"},    {"sentence", "text_pair", true}};
}

/// The first that matches wins.
std::vector<TextNames> listTextNames(const DataRules &rules) {
  const ColumnNames &given = rules.columns;
  if (!given.prompt.empty() || !given.completion.empty())
    return {{choose(given.prompt, "prompt"),
             choose(given.completion, "completion"), false, true}};
  if (!given.text.empty() && rules.task == Task::CausalLM)
    return {{given.text}};
  std::vector<TextNames> all = listUsualNames(rules);
  if (!given.text.empty() && rules.task != Task::Translate)
    all.resize(1);
  for (TextNames &names : all) {
    names.text = choose(given.text, names.text);
    names.pair = choose(given.textPair, names.pair);
    names.isPairOptional &= given.textPair.empty();
  }
  return all;
}

std::vector<std::string_view> listLabelNames(const DataRules &rules) {
  if (!rules.columns.label.empty())
    return {rules.columns.label};
  if (rules.task == Task::ClassifyTokens)
    return {"ner_tags", "tags", "labels", "label"};
  if (rules.task == Task::Regress)
    return {"label", "labels", "score"};
  return {"label", "labels"};
}

std::optional<Layout> findTexts(Names names, const DataRules &rules) {
  for (const TextNames &wanted : listTextNames(rules)) {
    std::optional<size_t> text = findColumn(names, wanted.text);
    std::optional<size_t> pair;
    if (text && !wanted.pair.empty())
      pair = findColumn(names, wanted.pair);
    if (pair == text)
      pair.reset();
    if (text && (pair || wanted.pair.empty() || wanted.isPairOptional))
      return Layout{*text, pair, std::nullopt, wanted.isPrompt,
                    wanted.isPairOptional};
  }
  return std::nullopt;
}

std::string describeTexts(const DataRules &rules) {
  constexpr size_t kMostShown = 3;
  std::vector<std::string> choices;
  std::string list;
  for (const TextNames &names : listTextNames(rules)) {
    std::string choice = quote(names.text);
    if (!names.pair.empty() && !names.isPairOptional)
      choice += " and " + quote(names.pair);
    if (choices.size() == kMostShown || std::ranges::count(choices, choice) > 0)
      continue;
    list += (list.empty() ? "" : ", or ") + choice;
    choices.push_back(choice);
  }
  return list;
}

std::string_view listTextOptions(Task task) {
  if (task == Task::CausalLM)
    return "--text-column, or --prompt-column and --completion-column";
  if (task == Task::Translate)
    return "--source-lang and --target-lang, or --source-column and "
           "--target-column";
  return task == Task::ClassifyTokens
             ? "--text-column"
             : "--text-column and, for pairs, --text-pair-column";
}

char fold(char letter) {
  if (letter >= 'A' && letter <= 'Z')
    return static_cast<char>(letter - 'A' + 'a');
  return letter == ' ' || letter == '-' ? '_' : letter;
}

} // namespace

std::optional<size_t> findColumn(Names names, std::string_view wanted) {
  if (std::ranges::count(names, wanted) == 1)
    return std::ranges::find(names, wanted) - names.begin();
  std::optional<size_t> found;
  for (size_t index = 0; index < names.size(); ++index) {
    if (!std::ranges::equal(trimCell(names[index]), wanted, {}, fold, fold))
      continue;
    if (found)
      fail("two columns are named {}", quote(wanted));
    found = index;
  }
  return found;
}

bool readsLabels(const DataRules &rules) {
  return !rules.ignoresLabels &&
         (hasClasses(rules.task) || rules.task == Task::Regress);
}

std::optional<size_t> findLabelColumn(Names names, const DataRules &rules) {
  for (std::string_view wanted : listLabelNames(rules))
    if (std::optional<size_t> column = findColumn(names, wanted))
      return column;
  return std::nullopt;
}

bool namesTextColumns(const ColumnNames &columns) {
  return !columns.text.empty() || !columns.textPair.empty() ||
         !columns.prompt.empty() || !columns.completion.empty();
}

std::optional<Layout> findLayout(Names names, const DataRules &rules) {
  std::optional<Layout> layout = findTexts(names, rules);
  if (!layout || !readsLabels(rules))
    return layout;
  layout->label = findLabelColumn(names, rules);
  return layout->label ? layout : std::nullopt;
}

void refuseColumns(Names names, const DataRules &rules, std::string_view place,
                   std::string_view alternative) {
  std::vector<std::string> missing;
  bool hasAlternative = std::ranges::count(names, alternative) > 0 &&
                        !alternative.empty() &&
                        !namesTextColumns(rules.columns);
  std::string options;
  if (!hasAlternative && !findTexts(names, rules)) {
    missing.push_back(fmt::format("the text ({})", describeTexts(rules)));
    if (!alternative.empty() && !namesTextColumns(rules.columns))
      missing.back() += " or " + quote(alternative);
    options = listTextOptions(rules.task);
  }
  if (readsLabels(rules) && !findLabelColumn(names, rules)) {
    missing.push_back(
        fmt::format("the label ({})", quote(listLabelNames(rules).front())));
    options.insert(0, options.empty() ? "--label-column" : "--label-column, ");
  }
  std::vector<std::string> present;
  for (const std::string &name : names)
    if (!isBlank(name))
      present.emplace_back(trimCell(name));
  fail("the {} has no column for {}{}. It has {}. Choose with {}", place,
       missing.front(), missing.size() > 1 ? ", nor for " + missing.back() : "",
       present.empty() ? "none at all" : quoteAll(present), options);
}

} // namespace cogway::runtime
