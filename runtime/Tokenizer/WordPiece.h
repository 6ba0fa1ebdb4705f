// What BERT's tasks use of a tokenizer.

#ifndef COGWAY_RUNTIME_TOKENIZER_WORDPIECE_H
#define COGWAY_RUNTIME_TOKENIZER_WORDPIECE_H

#include "runtime/Support/Error.h"
#include "runtime/Tokenizer/Tokenizer.h"

namespace cogway::runtime {

class WordPiece {
public:
  explicit WordPiece(const FileSet &files)
      : tokenizer(std::make_shared<Tokenizer>(files, Task::MaskedLM)) {}

  std::vector<int32_t> encode(std::string_view text) const {
    return tokenizer->encode(text);
  }
  int32_t size() const { return tokenizer->size(); }
  int32_t getStartId() const { return get(&RoleIds::begin, "[CLS]"); }
  int32_t getSeparatorId() const { return get(&RoleIds::end, "[SEP]"); }
  int32_t getMaskId() const { return get(&RoleIds::mask, "[MASK]"); }
  bool isSpecial(int32_t id) const { return tokenizer->isSpecial(id); }

private:
  int32_t get(std::optional<int32_t> RoleIds::*role, const char *name) const {
    if (!(tokenizer->getRoles().*role))
      fail("the tokenizer's vocabulary has no {} token", name);
    return *(tokenizer->getRoles().*role);
  }

  std::shared_ptr<const Tokenizer> tokenizer;
};

inline WordPiece parseTokenizer(const FileSet &files) {
  return WordPiece(files);
}

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_WORDPIECE_H
