#include "runtime/Data/Source.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Json.h"
#include "runtime/Support/Text.h"

#include <algorithm>
#include <utility>

namespace cogway::runtime {
namespace {

/// The positions from `begin` up to `end`.
struct Range {
  int64_t begin;
  int64_t end;
};

std::vector<int64_t> getColumn(const JsonObject &row, std::string_view name,
                               size_t length) {
  std::vector<int64_t> values = row.getIntegers(name);
  if (values.size() != length)
    fail("\"{}\" has length {}, but \"input_ids\" has length {}", name,
         values.size(), length);
  return values;
}

/// What is left once the padding on either side is dropped.
Range findRealTokens(const std::vector<int64_t> &mask) {
  auto begin = std::ranges::find(mask, 1);
  auto end = std::find(begin, mask.end(), 0);
  for (auto flag = mask.begin(); flag != mask.end(); ++flag) {
    if (*flag != 0 && *flag != 1)
      fail("attention_mask[{}] is {}, not 0 or 1", flag - mask.begin(), *flag);
    if (*flag == 1 && flag > end)
      fail("attention_mask[{}] marks padding in the middle of the example",
           end - mask.begin());
  }
  return {begin - mask.begin(), end - mask.begin()};
}

class TokenLines final : public Source {
public:
  int64_t size() const override { return std::ssize(starts) - 1; }

  void appendTo(Batch &batch, int64_t index) const override {
    int64_t length = starts[index + 1] - starts[index];
    batch.append(std::span(inputIds).subspan(starts[index], length),
                 std::span(labels).subspan(starts[index], length));
  }

  /// Returns false, and adds nothing, if the row has no tokens.
  bool addRow(const JsonObject &row, const DataRules &rules) {
    if (!row.has("input_ids") && row.has("text"))
      fail("\"input_ids\" is missing, and raw \"text\" in JSON Lines is not "
           "supported yet");
    std::vector<int64_t> ids = row.getIntegers("input_ids");
    std::vector<int64_t> rowLabels =
        row.has("labels") ? getColumn(row, "labels", ids.size()) : ids;
    Range real{0, std::ssize(ids)};
    if (row.has("attention_mask"))
      real = findRealTokens(getColumn(row, "attention_mask", ids.size()));

    int64_t length = real.end - real.begin;
    if (length == 0)
      return false;
    if (length > rules.maxLength)
      fail("the example has {} tokens, but the bound (--max-length) is {}",
           length, rules.maxLength);
    for (int64_t position = real.begin; position < real.end; ++position)
      addToken(position, ids[position], rowLabels[position], rules);
    starts.push_back(std::ssize(inputIds));
    return true;
  }

private:
  void addToken(int64_t position, int64_t id, int64_t label,
                const DataRules &rules) {
    if (id < 0 || id >= rules.vocabularySize)
      fail("token id {} (input_ids[{}]) is out of range for a vocabulary of {}",
           id, position, rules.vocabularySize);
    if (label != abi::kIgnoredLabel && (label < 0 || label >= rules.classCount))
      fail("label {} (labels[{}]) is out of range: it must be {}, or from 0 to "
           "{}",
           label, position, abi::kIgnoredLabel, rules.classCount - 1);
    inputIds.push_back(static_cast<int32_t>(id));
    labels.push_back(static_cast<int32_t>(label));
  }

  std::vector<int32_t> inputIds;
  std::vector<int32_t> labels;
  std::vector<int64_t> starts{0};
};

} // namespace

std::unique_ptr<Source> openTokenLines(const MappedFile &file,
                                       const DataRules &rules) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  const std::string &path = file.getPath().native();
  std::string_view text = file.getContents();
  if (text.starts_with(kByteOrderMark))
    text.remove_prefix(kByteOrderMark.size());

  auto source = std::make_unique<TokenLines>();
  int64_t emptyRows = 0;
  for (int64_t number = 1; !text.empty(); ++number) {
    std::string_view line = takeLine(text);
    if (line.find_first_not_of(" \t\r") == std::string_view::npos)
      continue;
    atPlace(fmt::format("{}:{}", path, number), [&] {
      if (!source->addRow(JsonObject::parse(line), rules))
        ++emptyRows;
    });
  }
  if (emptyRows > 0)
    note("{}: left out {} with no tokens", path,
         formatCount(emptyRows, "line"));
  return source;
}

} // namespace cogway::runtime
