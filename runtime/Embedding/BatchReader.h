// Turns a batch from a program into one for the model.

#ifndef COGWAY_RUNTIME_EMBEDDING_BATCHREADER_H
#define COGWAY_RUNTIME_EMBEDDING_BATCHREADER_H

#include "runtime/Data/Batch.h"
#include "runtime/Data/ExampleMaker.h"
#include "runtime/Embedding/HostBatch.h"
#include "runtime/Inference/Evaluate.h"

namespace cogway::runtime {

/// A row is read and checked as a file's is. It keeps the tokenizer, once a
/// batch has needed it.
class BatchReader {
public:
  explicit BatchReader(DataRules rules);
  BatchReader(const BatchReader &) = delete;
  BatchReader &operator=(const BatchReader &) = delete;

  const DataRules &getRules() const { return rules; }

  /// Fills an empty `batch`, with the masks and the row keys of that step.
  /// Fails if it would stay empty.
  void read(HostBatch given, uint64_t seed, int64_t step, Batch &batch) const;

  /// The same, and it fails if the batch is over the sizes in `recipe`.
  void readToTrain(HostBatch given, const schema::Recipe &recipe, uint64_t seed,
                   int64_t step, Batch &batch) const;

  /// One pass over `source` for each evaluation. Both must outlive the result.
  Feed feedEvaluation(BatchSource &source) const;

private:
  DataRules rules;
  ExampleMaker maker;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_EMBEDDING_BATCHREADER_H
