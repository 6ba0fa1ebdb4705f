// What the files of one data set share while they are read: the tokenizer, the
// names of the classes, the store of examples and the raw documents.

#ifndef COGWAY_RUNTIME_DATA_INTAKE_H
#define COGWAY_RUNTIME_DATA_INTAKE_H

#include "runtime/Data/Corpus.h"
#include "runtime/Data/ExampleList.h"
#include "runtime/Data/Rules.h"
#include "runtime/Data/SubwordIntake.h"

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cogway::runtime {

class Intake {
public:
  /// `rules` must outlive this.
  Intake(const DataRules &rules, MissingVocabulary ifMissing);

  const DataRules &getRules() const { return rules; }

  /// An empty list, for the examples of the next file.
  std::unique_ptr<ExampleList> startList() {
    return std::make_unique<ExampleList>(store);
  }

  /// For `causal-lm` and `translate`. All that follows is for BERT's tasks.
  SubwordIntake &getSubwords() { return subwords; }

  /// Fails, saying that `purpose` needs one, if there is no tokenizer.
  const WordPiece &requireTokenizer(std::string_view purpose);
  /// Null unless something has required it.
  std::shared_ptr<const WordPiece> getTokenizer() const { return tokenizer; }

  /// The number of a class that is given by number or by name. If the model's
  /// classes have no names, each new name takes the next number.
  int32_t findClass(std::string_view label);
  /// Those new names, by number. Fails if some classes got one and some none.
  const std::vector<std::string> &getFoundClasses() const;

  /// An example of `classify`, truncated to fit. `pair` may be empty.
  Example makeLabelled(std::string_view text, std::string_view pair,
                       std::string_view label);
  /// Prints how many of those were made and truncated since the last call.
  void reportRows(std::string_view path);

  /// Adds raw text for the masked tasks. Blank lines divide it further.
  void addDocument(std::string_view text);
  void addDocuments(const MappedFile &file);
  /// All of that text, or null.
  std::unique_ptr<Corpus> takeCorpus() { return std::move(corpus); }

private:
  /// Also checks that the model has room for raw text of that form.
  const WordPiece &prepareForText(bool isPair);
  Corpus &getCorpus();

  const DataRules &rules;
  SubwordIntake subwords;
  std::shared_ptr<const WordPiece> tokenizer;
  std::shared_ptr<ExampleStore> store = std::make_shared<ExampleStore>();
  std::unique_ptr<Corpus> corpus;

  bool areClassesUnnamed = true;
  bool hasClassNumbers = false;
  std::vector<std::string> foundClasses;

  int64_t rows = 0;
  int64_t truncatedRows = 0;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_INTAKE_H
