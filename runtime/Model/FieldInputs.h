// The inputs of a model that names its own fields of the data.

#ifndef COGWAY_RUNTIME_MODEL_FIELDINPUTS_H
#define COGWAY_RUNTIME_MODEL_FIELDINPUTS_H

#include "runtime/Data/Batch.h"
#include "runtime/Data/Rules.h"
#include "runtime/Executor/Executor.h"

#include <optional>
#include <span>

namespace cogway::runtime {

class FieldInputs {
public:
  explicit FieldInputs(std::vector<Field> fields) : fields(std::move(fields)) {}

  /// Those of the sequences.
  void setDimensions(Executor &executor, const Batch &batch,
                     const MicroBatch &part);

  /// The input of that name, if it is a field's. Valid until the next call.
  std::optional<std::span<const int32_t>>
  find(std::string_view name, const Batch &batch, const MicroBatch &part);

private:
  std::span<const int32_t> findSegments(size_t field, const Batch &batch,
                                        const MicroBatch &part);

  std::vector<Field> fields;
  std::vector<int32_t> segments;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_MODEL_FIELDINPUTS_H
