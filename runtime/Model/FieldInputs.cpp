#include "runtime/Model/FieldInputs.h"

#include "runtime/ABI/Names.h"
#include "runtime/Data/Fields.h"
#include "runtime/Support/Error.h"

#include <algorithm>

namespace cogway::runtime {

std::span<const int32_t> FieldInputs::findSegments(size_t field,
                                                   const Batch &batch,
                                                   const MicroBatch &part) {
  segments.assign(1, 0);
  int64_t width = fields[field].getWidth();
  for (int64_t example = 1; example <= part.examples; ++example) {
    const int64_t *starts = &batch.fields[field].starts[part.firstExample];
    segments.push_back(
        static_cast<int32_t>((starts[example] - starts[0]) / width));
  }
  return segments;
}

/// What a dense model does with padding is its own affair, so none is made up.
static void checkEvenLengths(const Field &field,
                             std::span<const int64_t> starts) {
  auto getLength = [&](size_t example) {
    return (starts[example + 1] - starts[example]) / field.getWidth();
  };
  for (size_t example = 1; example + 1 < starts.size(); ++example)
    if (getLength(example) != getLength(0))
      fail("\"{}\" has {} items in one example of a batch and {} in another, "
           "but the model is dense. Pad them to one length",
           field.name, getLength(0), getLength(example));
}

void FieldInputs::setDimensions(Executor &executor, const Batch &batch,
                                const MicroBatch &part) {
  for (size_t field = 0; field < fields.size(); ++field) {
    if (!fields[field].isSequence())
      continue;
    if (isDense(fields[field]) && part.firstExample == 0 && part.examples > 0)
      checkEvenLengths(fields[field], batch.fields[field].starts);
    std::span<const int32_t> starts = findSegments(field, batch, part);
    int32_t longest = 0;
    for (size_t example = 1; example < starts.size(); ++example)
      longest = std::max(longest, starts[example] - starts[example - 1]);
    // A rank with no examples has a length all the same, as a model may divide
    // by it.
    if (isDense(fields[field]) && part.examples == 0)
      longest = static_cast<int32_t>(
          executor.getProgram().getBound(fields[field].longest));
    executor.offerDimension(fields[field].rows, starts.back());
    executor.offerDimension(fields[field].longest, longest);
  }
}

std::optional<std::span<const int32_t>>
FieldInputs::find(std::string_view name, const Batch &batch,
                  const MicroBatch &part) {
  auto found =
      std::ranges::find(fields, name.substr(name.find('/') + 1), &Field::name);
  size_t field = found - fields.begin();
  if (found != fields.end() && name.starts_with(abi::prefix::kSegments))
    return findSegments(field, batch, part);
  if (found == fields.end() || !name.starts_with(abi::prefix::kData))
    return std::nullopt;
  if (part.examples == 0)
    return std::span<const int32_t>();
  const auto &[words, starts] = batch.fields[field];
  return std::span(words)
      .first(starts[part.firstExample + part.examples])
      .subspan(starts[part.firstExample]);
}

} // namespace cogway::runtime
