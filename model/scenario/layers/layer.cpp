#include "scenario/layers/layer.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "nicsim/error.hpp"
#include "scenario/layers/driver_file.hpp"

namespace nicsim::scenario {
namespace {

void refuse_newer_format(const Entry& entry) {
  const Rule any{.kind = Kind::count, .min = kFormat + 1, .max = 1e18L};
  try {
    read_value(any, entry.written);
  } catch (const InputError&) {
    return;
  }
  refuse(entry.source, "format",
         shown(entry.written) + " is newer than this nicsim, which reads format " +
             std::to_string(kFormat) + ". Upgrade nicsim.");
}

}  // namespace

Entry make_entry(Key key, Value written, std::string source, const Directory& directory,
                 std::shared_ptr<const DriverFile> driver) {
  Entry entry{.key = std::move(key), .written = std::move(written), .source = std::move(source)};
  if (entry.key.of_policy()) return entry;  // Its policy may not be loaded yet.
  try {
    entry.parsed = read_value(*entry.key.rule, entry.written);
  } catch (const InputError& error) {
    if (entry.key.is("format")) refuse_newer_format(entry);
    refuse(entry.source, entry.key.text(), error.what());
  }
  auto* path = std::get_if<std::string>(&entry.parsed);
  if (entry.key.rule->kind == Kind::path && path != nullptr && !path->empty()) {
    *path = absolute_path(*path, directory);
  }
  if (entry.key.rule->kind == Kind::driver && path != nullptr) {
    const std::string asker = entry.source + (entry.source.empty() ? "" : ": ") + entry.key.text();
    entry.driver = driver ? std::move(driver) : load_driver(*path, directory, asker);
  }
  return entry;
}

void Layer::set(Entry entry) {
  const Key& key = entry.key;
  std::erase_if(entries, [&](const auto& old) {
    return old->key.rule == key.rule && old->key.of_peer == key.of_peer &&
           same_name(old->key.name, key.name) && same_name(old->key.variant, key.variant);
  });
  entries.push_back(std::make_shared<const Entry>(std::move(entry)));
}

void Layer::add_variant(const std::string& name) {
  const auto is_same = [&](const std::string& known) { return same_name(known, name); };
  if (name.empty() || name.starts_with(kWorkloads)) return;
  if (std::ranges::none_of(variants, is_same)) variants.push_back(name);
}

const Entry* Layer::find(std::string_view top) const {
  const auto found = std::ranges::find_if(entries, [&](const auto& e) { return e->key.is(top); });
  return found == entries.end() ? nullptr : found->get();
}

}  // namespace nicsim::scenario
