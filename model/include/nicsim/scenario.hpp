#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "nicsim/arrivals.hpp"
#include "nicsim/error.hpp"
#include "nicsim/parameters.hpp"
#include "nicsim/policy.hpp"
#include "nicsim/units.hpp"
#include "nicsim/value.hpp"

namespace nicsim {

struct Config;

/// One line of a profile.
struct Setting {
  std::string key;
  Value value;         ///< As written.
  std::string origin;  ///< "measured", "fitted", "assumed", "published", or empty if not stated.
  std::string note;
};

/// A profile's file, as it was when it was read.
struct ProfileFile {
  std::string name;  ///< Bundled, or a path.
  std::string text;  ///< In UTF-8.
};

/// One line of the `[sweep]` table.
struct SweepAxis {
  std::string key;
  ValueList values;
};

/// One line of the `[fit]` table. Only the fitter gives it meaning.
struct FitEntry {
  std::string key;
  std::vector<std::pair<std::string, Value>> options;
};

/// One `[[event]]`.
struct Event {
  Time at{};
  Settings set;
  std::string source;
};

/// What to simulate: a profile, a scenario file and overrides, in layers.
///
/// A scenario is immutable, cheap to copy and safe to share between threads. Every call throws
/// InputError for bad input. Keys and single values are checked as they come in; combinations are
/// checked by config() and check().
class Scenario {
 public:
  /// Reads a file or, if there is none of that name, a bundled scenario. A `profile` takes the
  /// place of the one that the scenario names, which then need not exist.
  static Scenario load(const std::string& path_or_name, const std::string& profile = {});
  /// `source` names the text in messages. Paths in the text are relative to `directory`.
  static Scenario parse(std::string_view text, const std::string& source = "scenario",
                        const std::string& directory = {});

  /// Overrides a key. A string may be bare (`1Mpps`) or TOML (`[0, 1]`). `source` says in messages
  /// where the value came from.
  [[nodiscard]] Scenario with(std::string_view key, const Value& value,
                              const std::string& source = "with") const;
  [[nodiscard]] Scenario with_profile(const std::string& path_or_name) const;
  /// Changes the profile's layer, so the scenario's own keys still win. The key may start with
  /// `variants.NAME.`, which creates that variant if need be.
  [[nodiscard]] Scenario with_profile_value(std::string_view key, const Value& value) const;

  /// Makes a policy known by a name, for nic.policy or qdisc.policy to select. `defaults` declares
  /// its parameters.
  [[nodiscard]] Scenario with_policy(const std::string& name, MakeModerationPolicy make,
                                     const PolicyParameters& defaults = {}) const;
  [[nodiscard]] Scenario with_policy(const std::string& name, MakeCongestionPolicy make,
                                     const PolicyParameters& defaults = {}) const;
  [[nodiscard]] Scenario with_policy(const std::string& name, MakeQdiscPolicy make,
                                     const PolicyParameters& defaults = {}) const;
  [[nodiscard]] Scenario with_policy(const std::string& name, MakeController make,
                                     const PolicyParameters& defaults = {}) const;
  /// Adds a named table to `traffic`, `app` or `nic`, with the profile's values. It takes the place
  /// of a table that has no name and of which no key has been set.
  [[nodiscard]] Scenario with_table(const std::string& table, const std::string& name) const;
  /// Gives a stream these messages, and sets its pattern to "array". No name means every stream.
  [[nodiscard]] Scenario with_arrivals(Arrivals arrivals, const std::string& stream = {}) const;

  /// Resolves the layers into what the model runs.
  [[nodiscard]] Config config() const;
  /// Refuses what a run would refuse, without simulating. Returns the warnings.
  [[nodiscard]] std::vector<std::string> check() const;

  /// The key in its proper spelling: `NIC.rx-usecs` gives `nic.rx_usecs`.
  [[nodiscard]] std::string canonical_key(std::string_view key) const;
  /// The value in effect, as written, or the default. `variants.NAME.KEY` gives the value under
  /// that variant. A key that covers several named tables gives the first one's.
  [[nodiscard]] Value value(std::string_view key) const;
  /// The same value as numbers.
  [[nodiscard]] Quantity quantity(std::string_view key) const;
  /// The facts of the driver that `key`, such as `nic.eth1.driver`, chooses: each with where it is
  /// from as its `origin`, and its meaning as its `note`. For nicsim's own tools; not public.
  [[nodiscard]] std::vector<Setting> driver_facts(std::string_view key) const;

  /// The path or name that the scenario was loaded by.
  [[nodiscard]] const std::string& source() const;
  /// The profile's bundled name or its path, in a form that with_profile() accepts.
  [[nodiscard]] const std::string& profile_name() const;
  /// What the profile and its bases set, variants included, each key once.
  [[nodiscard]] std::vector<Setting> profile_settings() const;
  /// The profile's file, then each of its bases in turn.
  [[nodiscard]] std::vector<ProfileFile> profile_chain() const;
  /// Every key with its value in effect, in one spelling. Where a table has several names, its own
  /// name is a key that lists them. For nicsim's own tools; not public.
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> settings() const;
  /// In the order of their times.
  [[nodiscard]] const std::vector<Event>& events() const;
  [[nodiscard]] const std::vector<SweepAxis>& sweep() const;
  [[nodiscard]] const std::vector<FitEntry>& fit() const;

  /// All but its policies and arrivals, for another process with the same build. It is not a file
  /// format.
  [[nodiscard]] Value snapshot() const;
  /// The inverse of snapshot(). Reads no file.
  static Scenario restore(const Value& snapshot);
  /// Takes the other's policies and arrivals in place of its own, and changes no key.
  [[nodiscard]] Scenario with_extensions_of(const Scenario& other) const;

 private:
  struct Impl;
  explicit Scenario(Impl impl);

  std::shared_ptr<const Impl> impl_;
};

}  // namespace nicsim
