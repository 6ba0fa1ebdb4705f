#include "runtime/Data/Intake.h"
#include "runtime/Data/Source.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Lines.h"
#include "runtime/Tokenizer/Unicode.h"

#include <algorithm>
#include <utility>

namespace cogway::runtime {
namespace {

/// Reads straight from the mapping, so the text may be larger than memory.
class Text final : public Source {
public:
  Text(MappedFile file, int64_t window)
      : file(std::move(file)), window(window) {}

  int64_t size() const override {
    return (std::ssize(file.getContents()) + window - 1) / window;
  }

  Example get(int64_t index, Random &) const override {
    Example example;
    std::string_view text = file.getContents().substr(index * window, window);
    for (uint8_t byte : text)
      example.ids.push_back(byte);
    file.release(text);
    example.labels = example.ids;
    return example;
  }

  Lengths measure(int64_t index, Random &) const override {
    return {std::min(window, std::ssize(file.getContents()) - index * window)};
  }

private:
  MappedFile file;
  int64_t window;
};

void checkBytesAreBelow(const MappedFile &file, int64_t limit) {
  if (limit > UINT8_MAX)
    return;
  int64_t line = 1;
  file.stream(file.getContents(), [&](std::string_view piece) {
    for (uint8_t byte : piece) {
      if (byte >= limit)
        fail("{}:{}: byte {} is out of range for a vocabulary of {}",
             file.getPath().native(), line, byte, limit);
      line += byte == '\n' ? 1 : 0;
    }
  });
}

std::string withoutCarriageReturns(std::string_view text) {
  std::string clean;
  for (size_t end = 0; (end = text.find("\r\n")) != std::string_view::npos;
       text.remove_prefix(end + 1))
    clean += text.substr(0, end);
  return clean.append(text);
}

/// The file is one text, which is tokenized in parts to bound the memory.
void tokenizeFile(const MappedFile &file, SubwordIntake &subwords,
                  ExampleList &examples) {
  constexpr size_t kPartBytes = 1 << 16;
  const TextCodec &codec = subwords.getCodec();
  std::string_view rest = skipByteOrderMark(file.getContents());
  Trail trail(file);
  std::vector<int32_t> ids;
  for (bool continues = false; !rest.empty(); continues = true) {
    std::string_view part = rest.substr(0, codec.findCut(rest, kPartBytes));
    rest.remove_prefix(part.size());
    codec.append(withoutCarriageReturns(part), Side::Source, continues, ids);
    subwords.addWindows(ids, /*isComplete=*/rest.empty(), examples);
    trail.advanceTo(rest);
  }
}

} // namespace

std::unique_ptr<Source> openText(const MappedFile &file, Intake &intake) {
  const DataRules &rules = intake.getRules();
  if (!rules.hasTokenizer) {
    checkBytesAreBelow(file, std::min(rules.vocabularySize, rules.classCount));
    return std::make_unique<Text>(file, rules.maxLength);
  }
  forEachLine(file, checkUtf8);
  std::unique_ptr<ExampleList> examples = intake.startList();
  atPlace(file.getPath().native(),
          [&] { tokenizeFile(file, intake.getSubwords(), *examples); });
  return examples;
}

} // namespace cogway::runtime
