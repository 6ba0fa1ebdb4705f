// Raw documents, as examples for the masked tasks.

#ifndef COGWAY_RUNTIME_DATA_CORPUS_H
#define COGWAY_RUNTIME_DATA_CORPUS_H

#include "runtime/Data/Sentences.h"
#include "runtime/Data/Source.h"
#include "runtime/Memory/Spool.h"

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace cogway::runtime {

/// The ids of each line of `text`, with marks between them for `Corpus::add`.
/// Text that `continues` starts in the line that the text before ended in.
std::vector<int32_t> encodeDocument(const Tokenizer &tokenizer,
                                    std::string_view text,
                                    bool continues = false);

/// Whole sentences are packed into passages, which never span two documents.
/// Each passage is one example in every epoch; only its pairing is drawn anew.
class Corpus final : public Source {
public:
  /// `tokenizer` must outlive this.
  Corpus(const Tokenizer &tokenizer, const DataRules &rules);

  /// Takes what `encodeDocument` gave. A blank line ends the document, unless
  /// that has only a heading so far.
  void add(std::span<const int32_t> encoded);
  void endDocument();

  /// Fails if there is too little text to draw a random next sentence from.
  void checkSize() const;

  int64_t size() const override { return passages.size(); }
  Example get(int64_t index, Random &random) const override;

private:
  struct Passage {
    /// Indices into `sentenceStarts`.
    Positions sentences;
    /// An index into `documents`.
    int64_t document;
  };

  void endSentence();
  size_t countTokens(Positions sentences) const;
  std::vector<int32_t> getTokens(Positions sentences) const;
  std::vector<int32_t> drawUnrelated(int64_t index, size_t wanted, size_t most,
                                     Random &random) const;

  const Tokenizer &tokenizer;
  int64_t tokenTypeCount;
  bool makesPairs;
  /// Most tokens in a passage.
  int64_t room;
  /// The ids of the marks that end a sentence.
  std::vector<int32_t> fullStops;

  SpooledVector<int32_t> tokens;
  /// Where each sentence starts, and then where the last one ends.
  SpooledVector<int64_t> sentenceStarts;
  SpooledVector<Passage> passages;
  /// The passages of each document.
  SpooledVector<Positions> documents;
  /// The tokens of the open sentence.
  int64_t sentenceLength = 0;
  /// The open document's first sentence, and whether it has more than headings.
  int64_t documentStart = 0;
  bool hasBody = false;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_CORPUS_H
