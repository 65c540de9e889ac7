// All that looks at a run or changes it at set times: its events, its controller and its series.
#pragma once

#include "nicsim/scenario.hpp"
#include "nicsim/series.hpp"
#include "report/sampler.hpp"

namespace nicsim {

class Helm {
 public:
  /// The world must be the scenario's, at time zero. Throws InputError.
  Helm(World& world, Scenario scenario);

  Sampler sampler;

  /// At time zero. Throws InputError if the series would be too large. If the run's end is not
  /// known yet, act() throws once it is.
  void record(Series& series);
  /// The run ends sooner than it might have. Call it before act().
  void end_now();
  /// When act() is next wanted, or kNever.
  [[nodiscard]] Time next() const;
  void act();
  /// Throws InputError, and has then changed nothing.
  void set(const Settings& settings, const std::string& source);

 private:
  struct Periodic {
    Time next = kNever;
    std::size_t reader = 0;
  };

  void add_row();
  void control();
  /// Those so far, and any that this change brings.
  [[nodiscard]] std::vector<std::string> warnings_after(const Config& next) const;

  World& world_;
  Scenario scenario_;
  Time end_;
  Settings last_set_;
  std::size_t events_done_ = 0;
  std::unique_ptr<Controller> controller_;
  Periodic control_;
  Series* series_ = nullptr;
  Periodic row_;
  std::int64_t most_rows_ = 0;
};

}  // namespace nicsim
