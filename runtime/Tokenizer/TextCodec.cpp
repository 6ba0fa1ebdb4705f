#include "runtime/Tokenizer/TextCodec.h"

#include "runtime/Support/Error.h"

namespace cogway::runtime {
namespace {

class ByteCodec final : public TextCodec {
public:
  std::vector<int32_t> encodeSource(std::string_view text) const override {
    const auto *bytes = reinterpret_cast<const uint8_t *>(text.data());
    return {bytes, bytes + text.size()};
  }
  std::string decode(std::span<const int32_t> ids) const override {
    return {ids.begin(), ids.end()};
  }
  int64_t size() const override { return UINT8_MAX + 1; }
};

} // namespace

std::unique_ptr<TextCodec> makeTextCodec(const DataRules &rules) {
  if (rules.hasTokenizer || rules.task == Task::Translate)
    fail("this model needs a tokenizer, and tokenizing text is not supported "
         "yet. Use --prompt-ids");
  return std::make_unique<ByteCodec>();
}

} // namespace cogway::runtime
