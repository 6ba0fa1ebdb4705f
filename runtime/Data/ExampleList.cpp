#include "runtime/Data/ExampleList.h"

#include <utility>

namespace cogway::runtime {

ExampleList::ExampleList(std::shared_ptr<ExampleStore> store)
    : store(std::move(store)), first(this->store->places.size()) {}

void ExampleList::add(const Example &example) {
  auto put = [&](const auto &column) {
    store->contents.append(std::as_bytes(std::span(column)));
    return static_cast<int32_t>(column.size());
  };
  // The members are initialised in order, which `get` follows.
  store->places.add({.start = store->contents.size(),
                     .ids = put(example.ids),
                     .types = put(example.types),
                     .labels = put(example.labels),
                     .target = put(example.target),
                     .predictions = put(example.predictions),
                     .fields = put(example.fields),
                     .label = example.label.value_or(0),
                     .value = example.value.value_or(0),
                     .hasLabel = example.label.has_value(),
                     .hasValue = example.value.has_value(),
                     .needsMasking = example.needsMasking});
  ++count;
}

Lengths ExampleList::measure(int64_t index, Random &) const {
  ExampleStore::Place place = store->places[first + index];
  return {place.ids, place.target};
}

Example ExampleList::get(int64_t index, Random &) const {
  ExampleStore::Place place = store->places[first + index];
  // One read for all columns, since for a small example the call is the cost.
  std::vector<std::byte> stored(
      sizeof(int32_t) * (int64_t{place.ids} + place.types + place.labels +
                         place.target + place.fields) +
      sizeof(Prediction) * place.predictions);
  store->contents.read(place.start, stored);
  auto take = [next = stored.begin()](auto &column, int32_t length) mutable {
    column.resize(length);
    std::span<std::byte> bytes = std::as_writable_bytes(std::span(column));
    next = std::ranges::copy_n(next, std::ssize(bytes), bytes.begin()).in;
  };
  Example example;
  take(example.ids, place.ids);
  take(example.types, place.types);
  take(example.labels, place.labels);
  take(example.target, place.target);
  take(example.predictions, place.predictions);
  take(example.fields, place.fields);
  if (place.hasLabel)
    example.label = place.label;
  if (place.hasValue)
    example.value = place.value;
  example.needsMasking = place.needsMasking;
  return example;
}

} // namespace cogway::runtime
