// The examples in a list of files, numbered in file order.

#ifndef COGWAY_RUNTIME_DATA_DATASET_H
#define COGWAY_RUNTIME_DATA_DATASET_H

#include "runtime/Data/Inputs.h"
#include "runtime/Data/Source.h"
#include "runtime/Support/Hash.h"

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace cogway::runtime {

class Intake;
class LabelCensus;
class Tokenizer;

class Dataset {
public:
  /// Reads and checks every file, and reports how many examples there are.
  /// `listInputs` says what `patterns` may be. Fails if there are no examples.
  /// Data that `isForTraining` may give the model's classes other names.
  Dataset(std::span<const std::string> patterns, DataRules rules,
          MissingVocabulary ifMissing = MissingVocabulary::Refuse,
          bool isForTraining = false);

  int64_t size() const { return starts.back() + recordCount; }

  /// The data is either all in these TFRecord files, which can only be read
  /// from start to end, or all available from `get`.
  const std::vector<std::string> &getRecordFiles() const { return recordFiles; }
  /// Any thread may call this. `random` draws the pairing and the masks.
  Example get(int64_t index, Random random) const;
  Lengths measure(int64_t index, Random random) const;

  /// Those given, with any class names or vocabulary that the data has
  /// supplied.
  const DataRules &getRules() const { return rules; }
  /// Identifies the files by their contents, so moving them changes nothing.
  const std::string &getHash() const { return hash; }

private:
  void read(std::span<const Input> inputs, const std::string &place,
            MissingVocabulary ifMissing);
  void addParallelText(const Input &input, Intake &intake);
  void addFile(const MappedFile &file, Intake &intake, Hasher &hasher);
  void addRecords(const std::string &path, Hasher &hasher);
  void addSource(std::unique_ptr<Source> source);
  void settleClasses(const LabelCensus &census);
  /// The source of an example, and the example's index there.
  std::pair<const Source &, int64_t> find(int64_t index) const;

  DataRules rules;
  bool isForTraining;
  /// Null unless masks are drawn.
  std::shared_ptr<const Tokenizer> tokenizer;
  std::vector<std::unique_ptr<Source>> sources;
  /// The number of each source's first example, and then the total.
  std::vector<int64_t> starts{0};
  std::vector<std::string> recordFiles;
  int64_t recordCount = 0;

  /// The class of each label in the sources.
  std::vector<int32_t> classOfLabel;
  std::string hash;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_DATASET_H
