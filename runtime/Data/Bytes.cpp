#include "runtime/Data/Source.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"

#include <algorithm>
#include <utility>

namespace cogway::runtime {
namespace {

/// Reads straight from the mapping, so the text may be larger than memory.
class Bytes final : public Source {
public:
  Bytes(MappedFile file, int64_t window)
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

} // namespace

std::unique_ptr<Source> openBytes(const MappedFile &file,
                                  const DataRules &rules) {
  checkBytesAreBelow(file, std::min(rules.vocabularySize, rules.classCount));
  std::string_view contents = file.getContents();
  if (contents.starts_with("\xff\xfe") || contents.starts_with("\xfe\xff"))
    note("warning: {} starts as UTF-16 does, and a model with no tokenizer "
         "reads its bytes as they are. If it is text, save it as UTF-8",
         file.getPath().native());
  return std::make_unique<Bytes>(file, rules.maxLength);
}

} // namespace cogway::runtime
