#include "python-bindings/Batches.h"

#include "runtime/Support/Error.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nlohmann/json.hpp>

#include <cmath>

using cogway::runtime::fail;
using Json = nlohmann::json;

namespace cogway::python {

static std::string toUtf8(nb::handle text) {
  Py_ssize_t size = 0;
  const char *bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (!bytes)
    throw nb::python_error();
  return {bytes, static_cast<size_t>(size)};
}

static Json toJson(nb::handle value, const std::string &column, int depth = 0) {
  constexpr int kMostDepth = 32;
  if (depth > kMostDepth)
    fail("the batch's \"{}\" is nested more than {} deep", column, kMostDepth);
  if (PyLong_Check(value.ptr())) {
    int overflow = 0;
    int64_t number = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
    if (overflow != 0)
      fail("the batch's \"{}\" has an integer of over 64 bits", column);
    return number;
  }
  if (PyFloat_Check(value.ptr())) {
    double number = PyFloat_AsDouble(value.ptr());
    if (!std::isfinite(number))
      fail("the batch's \"{}\" has {}, which is not finite", column, number);
    return number;
  }
  if (PyList_Check(value.ptr()) || PyTuple_Check(value.ptr())) {
    Json::array_t items;
    items.reserve(nb::len(value));
    for (nb::handle item : value)
      items.push_back(toJson(item, column, depth + 1));
    return items;
  }
  if (PyUnicode_Check(value.ptr()))
    return toUtf8(value);
  if (PyDict_Check(value.ptr())) {
    Json members = Json::object();
    for (auto [key, item] : nb::borrow<nb::dict>(value))
      members[toUtf8(nb::str(key))] = toJson(item, column, depth + 1);
    return members;
  }
  if (value.is_none())
    return nullptr;
  // The arrays, tensors and scalars of other libraries.
  if (!nb::hasattr(value, "tolist"))
    fail("the batch's \"{}\" has a {}, but may have only numbers, text, lists, "
         "arrays and tensors",
         column, toUtf8(nb::inst_name(value)));
  return toJson(value.attr("tolist")(), column, depth + 1);
}

/// Returns false unless `value` is an array of `Number`.
template <typename Number>
static bool addArray(runtime::HostBatch &batch, const std::string &name,
                     nb::handle value) {
  nb::ndarray<const Number, nb::c_contig, nb::device::cpu> array;
  if (!nb::try_cast(value, array, /*convert=*/false))
    return false;
  batch.addArray(name, {array.data(), {array.shape_ptr(), array.ndim()}});
  return true;
}

runtime::HostBatch toHostBatch(const nb::dict &columns) {
  runtime::HostBatch batch;
  for (auto [key, value] : columns) {
    std::string name = toUtf8(key);
    if (!nb::ndarray_check(value) || !(addArray<int64_t>(batch, name, value) ||
                                       addArray<int32_t>(batch, name, value) ||
                                       addArray<float>(batch, name, value) ||
                                       addArray<double>(batch, name, value)))
      batch.addList(name, toJson(value, name));
  }
  return batch;
}

IterableBatches::IterableBatches(Call &call, nb::object given)
    : call(call), batches(std::move(given)),
      length(nb::cast<std::optional<int64_t>>(batches.attr("length"))) {}

void IterableBatches::rewind() {
  if (!call.callBack([&] { iterator = nb::iter(batches); }))
    throw runtime::Interrupted();
}

std::optional<runtime::HostBatch> IterableBatches::next() {
  std::optional<runtime::HostBatch> batch;
  bool goesOn = call.callBack([&] {
    if (nb::object columns = nb::steal(PyIter_Next(iterator.ptr()));
        columns.is_valid())
      batch = toHostBatch(nb::cast<nb::dict>(columns));
    else if (PyErr_Occurred())
      throw nb::python_error();
  });
  if (!goesOn)
    throw runtime::Interrupted();
  return batch;
}

} // namespace cogway::python
