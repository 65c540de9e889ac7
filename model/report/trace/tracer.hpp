// Traces a run. Within the window it moves the clock one instant at a time, arrivals included, so
// that nothing is skipped or made late. Where the steps fall changes no result.
#pragma once

#include <deque>

#include "host/world.hpp"
#include "report/trace/timeline.hpp"

namespace nicsim {

class Tracer {
 public:
  /// At time zero. `end` is the run's. Throws InputError if the window lies outside the run.
  Tracer(World& world, const TraceOptions& options, Time end);

  /// Moves the world's clock as far towards `time` as the trace needs to.
  void follow_to(Time time);
  /// The run ends sooner than it might have. Throws InputError if the window has not begun.
  void end_now();

 private:
  [[nodiscard]] Time next_instant() const;
  void check_window(Time end) const;
  void add_connections(int stream);
  void finish();

  World& world_;
  const TraceOptions& options_;
  Time start_;
  Time end_;
  bool open_ = false;
  ChromeJson out_;
  std::vector<const NicReceiver*> receivers_;
  std::deque<Timeline> timelines_;  ///< Empty once the trace is finished.
};

}  // namespace nicsim
