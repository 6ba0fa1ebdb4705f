// Examples that were parsed or tokenized once, and are kept for every epoch.

#ifndef COGWAY_RUNTIME_DATA_EXAMPLELIST_H
#define COGWAY_RUNTIME_DATA_EXAMPLELIST_H

#include "runtime/Data/Source.h"
#include "runtime/Memory/Spool.h"

#include <cstdint>
#include <memory>

namespace cogway::runtime {

/// The examples of all of a data set's files, end to end, so that neither
/// memory nor open files grow with their number.
struct ExampleStore {
  struct Place {
    int64_t start;
    int32_t ids, types, labels, target, predictions, fields;
    int32_t label;
    float value;
    bool hasLabel, hasValue, needsMasking;
  };

  SpooledVector<Place> places;
  Spool contents;
};

/// One file's part of a store.
class ExampleList final : public Source {
public:
  explicit ExampleList(std::shared_ptr<ExampleStore> store);

  /// No later list of the store may have been made yet.
  void add(const Example &example);

  int64_t size() const override { return count; }
  Example get(int64_t index, Random &) const override;
  Lengths measure(int64_t index, Random &) const override;

private:
  std::shared_ptr<ExampleStore> store;
  int64_t first;
  int64_t count = 0;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_EXAMPLELIST_H
