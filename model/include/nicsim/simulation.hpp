#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "nicsim/run.hpp"
#include "nicsim/units.hpp"

namespace nicsim {

struct Config;

/// A message for a stream whose pattern is "injected". Streams count in the scenario's order.
struct Injection {
  int stream = 0;
  int flow = 0;
  int payload = 0;
};

/// What became of one message.
struct Fate {
  int stream = 0;
  int flow = 0;
  std::int64_t sequence = 0;    ///< Counts from zero within its stream.
  Time start{};                 ///< Of its latency.
  Time end{};                   ///< When it was delivered or dropped.
  std::string_view dropped_at;  ///< A key of `drops`, or empty if it was delivered.
};

/// A scenario in progress, on a clock that the caller drives. run() is one loop over this.
class Simulation {
 public:
  /// Throws InputError.
  explicit Simulation(const Scenario& scenario, Mode mode = Mode::fast);
  /// For nicsim's own adapters, which adjust what Scenario::config() gave.
  explicit Simulation(Config config, Mode mode = Mode::fast);
  Simulation(Simulation&&) noexcept;
  Simulation& operator=(Simulation&&) noexcept;
  ~Simulation();

  [[nodiscard]] Time now() const;
  /// The end of the scenario's warm-up and duration. A caller may stop sooner or go on.
  /// If the duration is "auto", it is the latest that the end could be, until the run has found it.
  [[nodiscard]] Time end() const;
  /// No message is delivered before this time, unless one is injected. kNever if none ever will be.
  [[nodiscard]] Time next_deadline() const;

  /// Simulates everything up to and at `time`, which must not be before now().
  /// `progress` is called every few milliseconds of work. If it throws, the simulation has stopped
  /// short of that time, and can go on. It also stops short where a duration of "auto" finds end().
  void advance_to(Time time, const std::function<void()>& progress = {});
  /// The figures since the last sample, or since time zero. Taking one changes no result.
  [[nodiscard]] Sample sample();
  /// Changes these now, all together, at the cost that a live host would pay. Throws InputError for
  /// a key that cannot change, and then changes none.
  void set(const Settings& settings, const std::string& source = "set");
  /// Advances to `time`, when the message falls due at its sender.
  void inject(Time time, const Injection& message);

  /// Called once for each message, from advance_to(), and must not call back. The NIC's drops may
  /// be reported out of order, but no later than the advance_to() that passes their time.
  /// If it throws, the exception leaves advance_to() and the simulation refuses to go on.
  void on_output(std::function<void(const Fate&)> callback);

  /// The figures from the end of the warm-up until now().
  [[nodiscard]] Result result() const;

 private:
  friend Result run(const Scenario& scenario, const RunOptions& options);

  class Impl;
  explicit Simulation(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
  std::size_t reader_ = 0;  ///< Of samples.
};

}  // namespace nicsim
