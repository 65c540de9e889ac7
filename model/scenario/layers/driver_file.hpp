// A driver's data file: the defaults that it gives its NIC, and its facts. See docs/drivers.md.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scenario/layers/layer.hpp"

namespace nicsim::scenario {

struct DriverFile {
  struct Fact {
    Entry entry;
    std::optional<KernelVersion> before;  ///< It holds only for kernels older than this.
  };

  std::string name;
  std::string setting;  ///< What chooses it from anywhere: a bundled name or an absolute path.
  std::string bytes;    ///< Empty if it is bundled.
  std::vector<Entry> defaults;
  std::vector<Fact> facts;

  /// The entry for each rule of driver_facts(), or null where the file is silent.
  [[nodiscard]] std::vector<const Entry*> facts_for(KernelVersion kernel) const;
  /// Whether a profile's entry that was written for another driver gives way to this one's default.
  [[nodiscard]] bool displaces(const Entry& entry) const;
};

/// A bundled name wins over a file. The InputError for a missing file opens with `asker`.
std::shared_ptr<const DriverFile> load_driver(const std::string& name_or_path,
                                              const Directory& from, std::string_view asker);
/// The inverse of a DriverFile's `setting` and `bytes`. Reads no file.
std::shared_ptr<const DriverFile> restore_driver(const std::string& setting, std::string bytes);
/// That of an entry for nic.driver, or generic if there is no entry.
const DriverFile& driver_chosen_by(const Entry* entry);

}  // namespace nicsim::scenario
