#include "lib/Driver/Fields.h"

#include "lib/Driver/Contract.h"
#include "runtime/ABI/Names.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway::driver {

using abi::dimension::kExamples;
using train::TensorType;

bool isField(const Port &input) {
  return input.name.starts_with(abi::prefix::kData);
}

bool isFieldSegments(const Port &input) {
  return input.name.starts_with(abi::prefix::kSegments);
}

static StringRef getFieldName(const Port &input) {
  return input.name.split('/').second;
}

/// Empty unless `dim` is one name.
static StringRef getName(const Dim &dim) {
  return dim.getSymbol() ? StringRef(dim.getSymbol()->name) : "";
}

static SmallVector<SegmentsType> listSegments(const Signature &model) {
  SmallVector<SegmentsType> types;
  for (const Port &input : model.getArguments(kInput))
    if (auto type = dyn_cast<SegmentsType>(input.tensor.get().getType());
        type && isFieldSegments(input))
      types.push_back(type);
  return types;
}

/// Those that divide `rows` into examples, or null.
static SegmentsType findSegments(const Signature &model, const Dim &rows) {
  for (SegmentsType type : listSegments(model))
    if (type.getRows() == rows)
      return type;
  return {};
}

static LogicalResult verifySegments(const Signature &model, const Port &input) {
  Value value = input.tensor.get();
  auto error = [&] {
    return emitError(value.getLoc()) << "the input '" << input.name << "' ";
  };
  auto type = dyn_cast<SegmentsType>(value.getType());
  auto isOwn = [](StringRef name) {
    return !name.empty() && name != kExamples;
  };
  if (!type || getName(type.getCount()) != kExamples ||
      !isOwn(getName(type.getRows())) || !isOwn(getName(type.getLongest())))
    return error() << "must be segments<B, ROWS, LONGEST>, with names of your "
                   << "own for the last two, but is " << spell(value.getType());
  for (SegmentsType other : listSegments(model))
    if (getName(other.getRows()) == getName(type.getLongest()) ||
        (other.getRows() == type.getRows()) !=
            (other.getLongest() == type.getLongest()))
      return error() << "must have the same two sizes as other segments, or "
                        "two that are new";
  for (const Port &field : model.getArguments(kInput))
    if (auto values = dyn_cast<TensorType>(field.tensor.get().getType());
        isField(field) && getFieldName(field) == getFieldName(input) &&
        values && values.getRank() > 0 &&
        values.getShape().front() == type.getRows())
      return success();
  return error() << "needs an input '" << abi::prefix::kData
                 << getFieldName(input) << "' with " << getName(type.getRows())
                 << " rows";
}

LogicalResult verifyField(const Signature &model, const Port &input) {
  if (isFieldSegments(input))
    return verifySegments(model, input);
  Value value = input.tensor.get();
  auto type = dyn_cast<TensorType>(value.getType());
  bool isValid =
      type && type.getRank() > 0 &&
      (type.getElement().isF32() || type.getElement().isInteger(32)) &&
      (getName(type.getShape().front()) == kExamples ||
       findSegments(model, type.getShape().front())) &&
      product(type.getShape().drop_front()).getStatic();
  if (isValid)
    return success();
  return emitError(value.getLoc())
         << "the input '" << input.name << "' must be f32 or i32, with B rows "
         << "or those of an input '" << abi::prefix::kSegments
         << getFieldName(input) << "', and then fixed sizes, but is "
         << spell(value.getType());
}

runtime::Field describeField(const Signature &model, const Port &input) {
  ArrayRef<Dim> shape = input.tensor.getShape();
  runtime::Field field;
  field.name = getFieldName(input);
  field.isFloat = input.tensor.getType().isFloat();
  for (const Dim &dim : shape.drop_front())
    field.shape.push_back(dim.getBound());
  if (SegmentsType segments = findSegments(model, shape.front())) {
    field.rows = getName(segments.getRows());
    field.longest = getName(segments.getLongest());
  }
  return field;
}

std::vector<std::string> listFieldSizes(const Signature &model) {
  std::vector<std::string> names{kExamples};
  for (SegmentsType type : listSegments(model))
    names.insert(names.end(), {getName(type.getRows()).str(),
                               getName(type.getLongest()).str()});
  return names;
}

} // namespace cogway::driver
