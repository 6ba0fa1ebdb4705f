// What the files of one data set share while they are read: the tokenizer, the
// labels, the store of examples and the raw documents.

#ifndef COGWAY_RUNTIME_DATA_INTAKE_H
#define COGWAY_RUNTIME_DATA_INTAKE_H

#include "runtime/Data/Corpus.h"
#include "runtime/Data/ExampleList.h"
#include "runtime/Data/ExampleMaker.h"
#include "runtime/Data/Labels.h"
#include "runtime/Support/Hash.h"
#include "runtime/Tokenizer/VocabularyLearner.h"

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace cogway::runtime {

class Intake {
public:
  /// `rules` must outlive this.
  Intake(const DataRules &rules, MissingVocabulary ifMissing);

  /// Reads every row, and prints what became of those of the file `name`. A
  /// class in the result is an index into the census.
  std::unique_ptr<Source> readRows(RowReader &reader, std::string_view name);
  /// Plain text for `causal-lm`, cut into consecutive windows.
  std::unique_ptr<Source> readWindows(const MappedFile &file);
  /// Plain text for the masked tasks.
  void readDocuments(const MappedFile &file);

  const ExampleMaker &getMaker() const { return maker; }
  const LabelCensus &getCensus() const { return census; }
  /// All raw text for the masked tasks, or null.
  std::unique_ptr<Corpus> takeCorpus() { return std::move(corpus); }

  /// If so, the data has to be read again with the vocabulary.
  bool isLearning() const { return learner.has_value(); }
  FileSet learnVocabulary() { return learner->learn(); }
  /// Of the pairs' texts, which a file's hash cannot tell from their reverse.
  std::string getPairHash() const { return pairHasher.getHex(); }

private:
  void takeTranslation(const Row &row);
  Corpus &getCorpus();

  const DataRules &rules;
  /// Whether raw translations only go towards a vocabulary.
  bool lacksVocabulary;
  ExampleMaker maker;
  LabelCensus census;
  std::shared_ptr<ExampleStore> store = std::make_shared<ExampleStore>();
  std::unique_ptr<Corpus> corpus;
  std::optional<VocabularyLearner> learner;
  Hasher pairHasher;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_INTAKE_H
