#include "lib/Driver/Fields.h"

#include "lib/Driver/Contract.h"
#include "runtime/ABI/Names.h"
#include "runtime/Data/Fields.h"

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

/// The name of a dense field's length, or else empty.
static StringRef getDenseLength(ArrayRef<Dim> shape) {
  bool isDense = shape.size() > 1 && getName(shape[0]) == kExamples &&
                 getName(shape[1]) != kExamples;
  return isDense ? getName(shape[1]) : "";
}

/// The sizes of one value, or of one item of a sequence.
static ArrayRef<Dim> getItemShape(ArrayRef<Dim> shape) {
  return shape.drop_front(getDenseLength(shape).empty() ? 1 : 2);
}

static bool isSizeOfSegments(const Signature &model, StringRef name) {
  return llvm::any_of(listSegments(model), [&](SegmentsType type) {
    return name == getName(type.getRows()) ||
           name == getName(type.getLongest());
  });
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
      product(getItemShape(type.getShape())).getStatic();
  auto error = [&] {
    return emitError(value.getLoc()) << "the input '" << input.name << "' ";
  };
  if (!isValid)
    return error() << "must be f32 or i32, with B rows, B and a named length, "
                   << "or the rows of an input '" << abi::prefix::kSegments
                   << getFieldName(input) << "', and then fixed sizes, but is "
                   << spell(value.getType());
  if (StringRef length = getDenseLength(type.getShape());
      !length.empty() && isSizeOfSegments(model, length))
    return error() << "is dense, so it cannot share the size " << length
                   << " with segments";
  return success();
}

LogicalResult verifyCount(const Signature &model) {
  std::vector<Port> counted;
  llvm::copy_if(
      model.getArguments(), std::back_inserter(counted),
      [](const Port &port) { return port.attributes.contains(kCounted); });
  for (const Port &port : counted)
    if (port.role != kInput || !isField(port) ||
        port.tensor.getType().isFloat() || counted.size() > 1)
      return emitError(port.tensor.get().getLoc())
             << kCounted << " may stand on just one input, which must be an "
             << "i32 field of the data";
  std::vector<Port> inputs = model.getArguments(kInput);
  auto count = std::ranges::find(inputs, StringRef(abi::input::kLabelCount),
                                 &Port::name);
  if (count == inputs.end() || !counted.empty() ||
      llvm::none_of(inputs, isField))
    return success();
  return emitError(count->tensor.get().getLoc())
         << "beside fields of the data, the input '" << count->name
         << "' needs one that is marked " << kCounted;
}

runtime::Field describeField(const Signature &model, const Port &input) {
  ArrayRef<Dim> shape = input.tensor.getShape();
  runtime::Field field;
  field.name = getFieldName(input);
  field.isFloat = input.tensor.getType().isFloat();
  for (const Dim &dim : getItemShape(shape))
    field.shape.push_back(dim.getBound());
  if (auto count = input.attributes.getAs<DictionaryAttr>(kCounted)) {
    field.countedFrom = count.getAs<IntegerAttr>("from").getInt();
    field.uncounted =
        static_cast<int32_t>(count.getAs<IntegerAttr>("except").getInt());
  }
  if (StringRef length = getDenseLength(shape); !length.empty()) {
    field.rows = runtime::getDenseRows(length);
    field.longest = length;
  }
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
  for (const Port &input : model.getArguments(kInput))
    if (StringRef length = getDenseLength(input.tensor.getShape());
        !length.empty() && !llvm::is_contained(names, length))
      names.push_back(length.str());
  return names;
}

} // namespace cogway::driver
