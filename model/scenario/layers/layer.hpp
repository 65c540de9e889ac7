// What one file, or one series of overrides, sets.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "nicsim/scenario.hpp"
#include "scenario/layers/files.hpp"
#include "scenario/schema/key.hpp"

namespace nicsim::scenario {

struct DriverFile;

/// One key with a value that has passed its rule.
struct Entry {
  Key key;
  Value written;
  Parsed parsed;
  std::string source;
  std::string origin;
  std::string note;
  std::shared_ptr<const DriverFile> driver;  ///< What a value of nic.driver named, as it was then.
};

/// Throws InputError. A path in the value starts from `directory`. A driver is read from
/// there too, unless it is given.
Entry make_entry(Key key, Value written, std::string source, const Directory& directory,
                 std::shared_ptr<const DriverFile> driver = nullptr);

/// The names in one array of tables.
struct Roster {
  Scope scope;
  std::vector<std::string> names;
};

struct Layer {
  /// Later ones win. They are shared, because every override copies its layer.
  std::vector<std::shared_ptr<const Entry>> entries;
  std::vector<Roster> rosters;
  std::vector<std::string> variants;  ///< Those without any key too.
  ProfileFile file;                   ///< If it is a profile's.

  /// Adds an entry in place of any with the same key.
  void set(Entry entry);
  void add_variant(const std::string& name);
  /// The entry for a top-level key, if there is one.
  [[nodiscard]] const Entry* find(std::string_view top) const;
};

}  // namespace nicsim::scenario
