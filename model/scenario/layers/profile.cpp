#include "scenario/layers/profile.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <ranges>
#include <set>

#include "base/text.hpp"
#include "scenario/layers/document.hpp"
#include "scenario/layers/driver_file.hpp"
#include "scenario/syntax/decode.hpp"

namespace nicsim::scenario {
namespace {

constexpr std::size_t kMostLayers = 32;

File generic() { return locate(Role::profile, "generic", {.bundled = true}, ""); }

Document read_profile(const File& file) {
  const auto read = [&] {
    const std::string bytes = file.read();
    Document document = read_document(bytes, Role::profile, file.path, file.directory());
    Layer layer = *document.layer;
    layer.file = {file.name, decoded(bytes, file.path)};
    document.layer = std::make_shared<const Layer>(std::move(layer));
    return document;
  };
  if (!file.bundled) return read();

  // Bundled text cannot change, so remembering its parse is not state that a caller could see.
  static std::mutex mutex;
  static std::map<std::string, Document> parsed;
  const std::scoped_lock lock(mutex);
  const auto found = parsed.find(file.path);
  return found != parsed.end() ? found->second : parsed.emplace(file.path, read()).first->second;
}

std::optional<File> base_of(const File& file, const Document& document) {
  if (!document.base) {
    File base = generic();
    return base.bundled == file.bundled ? std::nullopt : std::optional(std::move(base));
  }
  const auto& [name, source] = *document.base;
  if (name.empty()) return std::nullopt;
  return locate(Role::profile, name, file.directory(), source + ": base");
}

Profile load_with_bases(const File& top) {
  Profile profile{top.name};
  std::set<std::string> seen{top.identity()};
  std::string chain = top.name;
  for (std::optional<File> file = top; file;) {
    const Document document = read_profile(*file);
    profile.layers.insert(profile.layers.begin(), document.layer);
    file = base_of(*file, document);
    if (!file) break;
    chain += " -> " + file->name;
    const std::string& source = document.base ? document.base->source : top.path;
    if (!seen.insert(file->identity()).second) {
      refuse(source, "base", "the profiles form a cycle: " + chain + '.');
    }
    if (profile.layers.size() == kMostLayers) {
      refuse(source, "base", "more than " + std::to_string(kMostLayers) + " profiles in a chain.");
    }
  }
  return profile;
}

}  // namespace

std::vector<Setting> Profile::settings() const {
  std::vector<Setting> settings;
  std::set<std::string> overridden;
  // Written into one file with the driver, what it displaces would stand again.
  const DriverFile* driver = nullptr;
  for (const auto& layer : std::views::reverse(layers)) {
    const DriverFile* above = driver;
    const std::set<std::string> set_above = overridden;
    for (const auto& entry : layer->entries) {
      if (!entry->driver || !entry->key.variant.empty() || entry->key.of_peer) continue;
      if (driver == nullptr) driver = entry->driver.get();
      if (above != nullptr && above->setting == entry->driver->setting) above = nullptr;
    }
    for (const auto& entry : std::views::reverse(layer->entries)) {
      Key for_all = entry->key;
      for_all.name.clear();
      if (for_all.is("format") || overridden.contains(folded(for_all.text()))) continue;
      if (entry->key.of_workload() && set_above.contains(folded(entry->key.unscoped()))) continue;
      if (above != nullptr && above->displaces(*entry)) continue;
      std::string key = entry->key.text();
      if (!overridden.insert(folded(key)).second) continue;
      const Value value = entry->driver ? Value(entry->driver->setting) : entry->written;
      settings.push_back({std::move(key), value, entry->origin, entry->note});
    }
  }
  std::ranges::reverse(settings);
  return settings;
}

Profile load_profile(const std::string& path_or_name, const Directory& from,
                     std::string_view asker) {
  if (path_or_name.empty()) return {};
  return load_with_bases(locate(Role::profile, path_or_name, from, asker));
}

Profile default_profile() { return load_with_bases(generic()); }

}  // namespace nicsim::scenario
