#include "runtime/Program/Program.h"

#include "runtime/Program/Verifier.h"
#include "runtime/Support/Error.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace cogway::runtime {

Program::Program(std::vector<uint8_t> bytes)
    : bytes(std::make_shared<std::vector<uint8_t>>(std::move(bytes))) {
  atPlace("invalid program", [&] { verifyProgram(*this->bytes); });
}

std::optional<size_t> Program::findDimension(std::string_view name) const {
  const auto &dimensions = *(*this)->dimensions();
  for (size_t index = 0; index < dimensions.size(); ++index)
    if (dimensions[index]->name()->string_view() == name)
      return index;
  return std::nullopt;
}

int64_t Program::getBound(std::string_view dimension) const {
  const schema::Dimension *found = findByName((*this)->dimensions(), dimension);
  return found ? found->bound() : std::numeric_limits<int64_t>::max();
}

std::vector<int64_t> Program::getBounds() const {
  std::vector<int64_t> bounds;
  for (const schema::Dimension *dimension : *(*this)->dimensions())
    bounds.push_back(dimension->bound());
  return bounds;
}

const schema::Entry &Program::getEntry(std::string_view name) const {
  return getByName((*this)->entries(), "entry point", name);
}

const schema::Recipe &Program::getRecipe() const {
  const schema::Recipe *recipe = (*this)->recipe();
  if (!recipe)
    fail("the program has no training recipe");
  return *recipe;
}

int64_t getScratchBytes(const schema::Executable &executable) {
  int64_t bytes = 0;
  for (const schema::Kernel *kernel : *executable.kernels())
    bytes = std::max(bytes, kernel->scratch_bytes());
  return bytes;
}

int64_t getElementBytes(schema::Element element) {
  switch (element) {
  case schema::Element::F32:
  case schema::Element::I32:
    return 4;
  case schema::Element::BF16:
  case schema::Element::F16:
    return 2;
  case schema::Element::Bool:
    return 1;
  }
  fail("unknown element type {}", static_cast<int>(element));
}

int64_t addSizes(int64_t left, int64_t right) {
  int64_t sum = 0;
  if (__builtin_add_overflow(left, right, &sum))
    fail("a size does not fit in 64 bits");
  return sum;
}

int64_t multiplySizes(int64_t left, int64_t right) {
  int64_t product = 0;
  if (__builtin_mul_overflow(left, right, &product))
    fail("a size does not fit in 64 bits");
  return product;
}

int64_t getTensorBytes(std::span<const int64_t> shape, int64_t elementBytes) {
  int64_t bytes = elementBytes;
  for (int64_t size : shape) {
    if (size < 0)
      fail("a shape has the negative size {}", size);
    bytes = multiplySizes(bytes, size);
  }
  return bytes;
}

int64_t evaluateExtent(const schema::Extent &extent,
                       std::span<const int64_t> dimensions) {
  int64_t sum = 0;
  for (const schema::Term *term : *extent.terms()) {
    int64_t product = term->coefficient();
    for (uint32_t index : *term->dimensions()) {
      if (index >= dimensions.size())
        fail("there is no dimension {}", index);
      product = multiplySizes(product, dimensions[index]);
    }
    sum = addSizes(sum, product);
  }
  return std::max<int64_t>(sum, 0);
}

int64_t getPortBytes(const schema::Port &port,
                     std::span<const int64_t> dimensions) {
  int64_t bytes = getElementBytes(port.element());
  for (const schema::Extent *extent : *port.shape())
    bytes = multiplySizes(bytes, evaluateExtent(*extent, dimensions));
  return bytes;
}

} // namespace cogway::runtime
