#include "arrays.hpp"

#include <nanobind/ndarray.h>

namespace nicsim::python {
namespace {

template <class T>
using Column = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <class Item, class T>
std::vector<Item> copied(const Column<T>& column) {
  return std::vector<Item>(column.data(), column.data() + column.size());
}

/// Hands the vector's memory to an array of `T`, which is what each of its items holds.
template <class T, class Item>
nb::object to_array(std::vector<Item>& items) {
  static_assert(sizeof(T) == sizeof(Item));
  auto kept = std::make_unique<std::vector<Item>>(std::move(items));
  const nb::capsule owner(kept.get(), [](void* memory) noexcept {
    const std::unique_ptr<std::vector<Item>> freed(static_cast<std::vector<Item>*>(memory));
  });
  std::vector<Item>& owned = *kept.release();
  return nb::cast(nb::ndarray<nb::numpy, T, nb::ndim<1>>(owned.data(), {owned.size()}, owner));
}

}  // namespace

void bind_arrivals(nb::class_<Scenario>& type) {
  type.def("with_arrivals", [](const Scenario& self, const Column<std::int64_t>& times_ps,
                               const Column<std::int32_t>& payloads,
                               const Column<std::int32_t>& flows, const nb::str& stream) {
    return self.with_arrivals(
        {copied<Duration>(times_ps), copied<std::int32_t>(payloads), copied<std::int32_t>(flows)},
        to_text(stream));
  });
}

nb::dict from_series(const Series& series) {
  nb::dict columns;
  for (Series::Column column : series.columns()) {
    columns[from_text(column.key)] = to_array<double>(column.values);
  }
  return columns;
}

nb::dict from_records(Records records) {
  nb::dict stages;
  for (auto& [name, times] : records.stages)
    stages[from_text(name)] = to_array<std::int64_t>(times);
  nb::dict columns;
  columns["stream"] = to_array<std::int32_t>(records.stream);
  columns["flow"] = to_array<std::int32_t>(records.flow);
  columns["sequence"] = to_array<std::int64_t>(records.sequence);
  columns["payload"] = to_array<std::int32_t>(records.payload);
  columns["start"] = to_array<std::int64_t>(records.start);
  columns["end"] = to_array<std::int64_t>(records.end);
  columns["dropped_at"] = to_array<std::int8_t>(records.dropped_at);
  columns["measured"] = to_array<std::uint8_t>(records.measured);
  columns["stages"] = stages;
  columns["stream_names"] = list_of(records.stream_names, from_text);
  columns["place_names"] = list_of(records.place_names, from_text);
  return columns;
}

}  // namespace nicsim::python
