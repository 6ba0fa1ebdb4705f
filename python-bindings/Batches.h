// Python's batches, as the runtime takes them.

#ifndef COGWAY_PYTHON_BINDINGS_BATCHES_H
#define COGWAY_PYTHON_BINDINGS_BATCHES_H

#include "python-bindings/Calls.h"
#include "runtime/Embedding/HostBatch.h"

namespace cogway::python {

/// Each column is a contiguous array of 32-bit or 64-bit numbers, or a list.
runtime::HostBatch toHostBatch(const nb::dict &columns);

/// An iterable of those. It needs the GIL only to be made and destroyed.
class IterableBatches final : public runtime::BatchSource {
public:
  /// `batches` has the attribute `length`, which may be None.
  IterableBatches(Call &call, nb::object batches);

  std::optional<int64_t> size() override { return length; }
  void rewind() override;
  std::optional<runtime::HostBatch> next() override;

private:
  Call &call;
  nb::object batches, iterator;
  std::optional<int64_t> length;
};

} // namespace cogway::python

#endif // COGWAY_PYTHON_BINDINGS_BATCHES_H
