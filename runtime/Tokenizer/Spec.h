// All that the files of a tokenizer say, and a reader for each kind of files.

#ifndef COGWAY_RUNTIME_TOKENIZER_SPEC_H
#define COGWAY_RUNTIME_TOKENIZER_SPEC_H

#include "runtime/Tokenizer/AddedTokens.h"
#include "runtime/Tokenizer/Decoder.h"
#include "runtime/Tokenizer/Models.h"
#include "runtime/Tokenizer/Normalizer.h"
#include "runtime/Tokenizer/Splitter.h"
#include "runtime/Tokenizer/Tokenizer.h"

namespace cogway::runtime {

/// A text goes through the members in their order.
struct TokenizerSpec {
  /// Sets `appendWord` for a model that needs no more than the word.
  void setModel(WordModel model);

  std::vector<AddedToken> addedTokens;
  Normalizer normalizer;
  Splitter splitter;
  std::function<void(Segment, Side, std::vector<int32_t> &)> appendWord;
  Template single;
  Template pair{.secondType = 1};
  RoleIds roles;
  /// That of generated ids. It need not have the added tokens.
  SharedVocabulary vocabulary;
  Decoder decoder;
  bool takesAnyBytes = false;
};

/// `tokenizer.json`.
TokenizerSpec readTokenizerJson(const FileSet &files, Task task);
/// BERT's `vocab.txt`.
TokenizerSpec readWordPieceFiles(const FileSet &files);
/// GPT-2's `vocab.json` and `merges.txt`.
TokenizerSpec readByteLevelFiles(const FileSet &files, Task task);
/// Marian's `source.spm`, `target.spm` and `vocab.json`, or a model alone.
TokenizerSpec readSentencePiece(const FileSet &files, Task task);

/// `begin` A `end`, and `begin` A `end` B `end`, where B has a type of its own.
void setBertTemplates(TokenizerSpec &spec, int32_t begin, int32_t end);
/// The same with two `end` between the texts, and one type.
void setRobertaTemplates(TokenizerSpec &spec, int32_t begin, int32_t end);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_SPEC_H
