// Assembles programs without the compiler. Their kernels are C++ functions,
// which the image reaches through a jump each.

#ifndef COGWAY_TEST_RUNTIME_PROGRAMBUILDER_H
#define COGWAY_TEST_RUNTIME_PROGRAMBUILDER_H

#include "runtime/ABI/Kernel.h"
#include "runtime/Program/Program.h"

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace cogway::runtime {

using CommandList = std::vector<std::unique_ptr<schema::CommandT>>;

/// `constant`, plus a dimension if one is named.
struct Size {
  int64_t constant = 0;
  std::string dimension{};
};

class ProgramBuilder {
public:
  ProgramBuilder();

  /// Tests may edit this directly.
  schema::ProgramT program;

  void addDimension(const std::string &name, int64_t bound);
  schema::Binding addState(const std::string &name, schema::Role role,
                           const std::vector<int64_t> &shape);
  schema::EntryT &addEntry(const std::string &name);
  /// Every element is four bytes.
  schema::Binding addPort(std::vector<std::unique_ptr<schema::PortT>> &ports,
                          const std::string &name,
                          const std::vector<Size> &shape = {});
  void addDispatch(CommandList &commands, abi::Kernel kernel,
                   const std::vector<schema::Binding> &bindings,
                   const std::vector<int32_t> &scalars = {});
  /// Returns the repeat's body.
  CommandList &addRepeat(CommandList &commands, const Size &rows,
                         const std::string &chunk);

  std::vector<uint8_t> serialize() const;
  Program build() const { return Program(serialize()); }

  std::unique_ptr<schema::ExtentT> makeExtent(const Size &size) const;

private:
  schema::Binding allocate(int64_t bytes);
  uint32_t getDimensionIndex(const std::string &name) const;
};

} // namespace cogway::runtime

#endif // COGWAY_TEST_RUNTIME_PROGRAMBUILDER_H
