// A compiled program, verified and ready to read.

#ifndef COGWAY_RUNTIME_PROGRAM_PROGRAM_H
#define COGWAY_RUNTIME_PROGRAM_PROGRAM_H

#include "runtime/Schema/Program_generated.h"
#include "runtime/Support/Error.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace cogway::runtime {

/// Copies are cheap: they share the bytes.
class Program {
public:
  /// Fails unless `bytes` are a program of the current version whose every
  /// index, offset and size is in range. Any CPU can load any program.
  explicit Program(std::vector<uint8_t> bytes);

  const schema::Program *operator->() const {
    return schema::GetProgram(bytes->data());
  }

  std::span<const uint8_t> getBytes() const { return *bytes; }

  std::optional<size_t> findDimension(std::string_view name) const;
  /// The dimension's bound. One that the program lacks limits nothing.
  int64_t getBound(std::string_view dimension) const;
  /// In the order of the program's dimensions.
  std::vector<int64_t> getBounds() const;
  /// Fails if there is none of that name.
  const schema::Entry &getEntry(std::string_view name) const;
  /// Fails for a bare program.
  const schema::Recipe &getRecipe() const;

private:
  std::shared_ptr<const std::vector<uint8_t>> bytes;
};

template <typename T>
using TableList = flatbuffers::Vector<flatbuffers::Offset<T>>;

template <typename T>
std::span<const T> asSpan(const flatbuffers::Vector<T> &values) {
  return {values.data(), values.size()};
}

/// The item of `list` with that name, or null.
template <typename T>
const T *findByName(const TableList<T> *list, std::string_view name) {
  for (const T *item : *list)
    if (item->name()->string_view() == name)
      return item;
  return nullptr;
}

/// The same, but it fails if there is none. `kind` is for the message.
template <typename T>
const T &getByName(const TableList<T> *list, std::string_view kind,
                   std::string_view name) {
  const T *item = findByName(list, name);
  if (!item)
    fail("the program has no {} '{}'", kind, name);
  return *item;
}

inline std::span<const int64_t> getShape(const schema::State &state) {
  return asSpan(*state.shape());
}

inline bool hasServers(const Program &program) {
  return program->servers() && program->servers()->size() > 0;
}

inline bool isForGpu(const schema::Executable &executable) {
  return executable.compute_capability() != 0;
}

inline bool hasStages(const schema::Kernel &kernel) {
  return kernel.stages() && kernel.stages()->size() > 0;
}

/// The most that any kernel needs.
int64_t getScratchBytes(const schema::Executable &executable);

/// How much of `binding` lies ahead of its address in that iteration.
inline int64_t getBytesLeft(const schema::Binding &binding, int64_t iteration) {
  return binding.bytes() - iteration * binding.stride();
}

int64_t getElementBytes(schema::Element element);

// Sizes come from files, so all arithmetic on them fails on overflow.
int64_t addSizes(int64_t left, int64_t right);
int64_t multiplySizes(int64_t left, int64_t right);
int64_t getTensorBytes(std::span<const int64_t> shape, int64_t elementBytes);

/// The value of `extent`, given that of each dimension, or 0 if it is negative.
int64_t evaluateExtent(const schema::Extent &extent,
                       std::span<const int64_t> dimensions);

/// The size of `port`, given the value of each dimension.
int64_t getPortBytes(const schema::Port &port,
                     std::span<const int64_t> dimensions);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_PROGRAM_PROGRAM_H
