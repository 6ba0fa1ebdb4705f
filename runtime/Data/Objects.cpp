#include "runtime/ABI/Names.h"
#include "runtime/Data/Cells.h"
#include "runtime/Data/Rows.h"
#include "runtime/Support/Error.h"

#include <algorithm>

namespace cogway::runtime {
namespace {

constexpr const char *kIds = "input_ids";
constexpr const char *kMask = "attention_mask";
/// The datasets package puts the two sides of a translation under this key.
constexpr const char *kNested = "translation";

/// A `null` is an empty text, as it is in a table that pandas writes.
std::string getText(const JsonObject &object, const std::string &key) {
  return object.has(key) ? object.getString(key) : "";
}

void readLabels(const JsonObject &object, const std::string &key, Task task,
                Row &row) {
  if (task != Task::ClassifyTokens)
    row.labels.push_back(object.has(key) ? object.getScalar(key) : "");
  else if (object.isString(key))
    row.labels = splitWords(object.getString(key));
  else
    row.labels = object.getScalars(key);
}

/// A row of tokens may still have the tags of its words, under another name.
std::string findTokenLabels(Names keys, const DataRules &rules,
                            std::string_view place) {
  if (rules.task == Task::ClassifyTokens && rules.columns.label.empty())
    return "labels";
  std::optional<size_t> column = findLabelColumn(keys, rules);
  if (!column)
    refuseColumns(keys, rules, place, kIds);
  return keys[*column];
}

void readTokenLabels(const JsonObject &object, const DataRules &rules,
                     Row &row) {
  std::string key = findTokenLabels(object.getNames(), rules, "row");
  readLabels(object, key, rules.task, row);
  if (rules.task != Task::ClassifyTokens)
    return;
  checkSameLength(key, row.labels.size(), kIds,
                  object.getIntegers(kIds).size());
  if (!object.has(kMask))
    return;
  // Padding may have any label, which must not become a class.
  std::vector<int64_t> mask = object.getIntegers(kMask);
  for (size_t index = 0; index < std::min(mask.size(), row.labels.size());
       ++index)
    if (mask[index] == 0)
      row.labels[index] = std::to_string(abi::kIgnoredLabel);
}

} // namespace

std::vector<std::string> selectKeys(Names keys, const DataRules &rules) {
  auto has = [&](std::string_view key) {
    return std::ranges::count(keys, key) > 0;
  };
  std::vector<std::string> wanted;
  if (rules.task == Task::Custom) {
    for (const Field &field : rules.fields) {
      if (!has(field.name))
        fail("the table has no column {}. It has {}", quote(field.name),
             quoteAll(keys));
      wanted.push_back(field.name);
    }
  } else if (has(kIds) && !namesTextColumns(rules.columns)) {
    wanted = {kIds, kMask, "token_type_ids", "labels", "next_sentence_label"};
    if (readsLabels(rules))
      wanted.push_back(findTokenLabels(keys, rules, "table"));
  } else if (std::optional<Layout> layout = findLayout(keys, rules)) {
    for (std::optional column :
         {std::optional(layout->text), layout->pair, layout->label})
      if (column)
        wanted.push_back(keys[*column]);
  } else if (rules.task == Task::Translate && has(kNested)) {
    wanted = {kNested};
  } else {
    refuseColumns(keys, rules, "table", kIds);
  }
  std::vector<std::string> selected;
  for (const std::string &key : keys)
    if (std::ranges::count(wanted, key) > 0)
      selected.push_back(key);
  return selected;
}

void readObject(Row &row, const DataRules &rules) {
  JsonObject object = row.object ? *row.object : JsonObject::parse(row.json);
  if (rules.task == Task::Custom ||
      (object.has(kIds) && !namesTextColumns(rules.columns))) {
    if (readsLabels(rules))
      readTokenLabels(object, rules, row);
    row.hasTokens = true;
    row.object = std::move(object);
    return;
  }

  if (rules.task == Task::Translate && object.isObject(kNested))
    object = object.getObject(kNested);
  std::vector<std::string> keys = object.getNames();
  std::optional<Layout> layout = findLayout(keys, rules);
  if (!layout)
    refuseColumns(keys, rules, "row", kIds);
  const std::string &textKey = keys[layout->text];
  if (rules.task == Task::ClassifyTokens && object.isList(textKey))
    row.words = object.getScalars(textKey);
  else
    row.text = getText(object, textKey);
  if (layout->pair)
    row.pair = getText(object, keys[*layout->pair]);
  row.isPrompt = layout->isPrompt;
  if (layout->label)
    readLabels(object, keys[*layout->label], rules.task, row);
}

} // namespace cogway::runtime
