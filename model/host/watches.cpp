#include "host/watches.hpp"

#include <algorithm>

namespace nicsim {

Watches::Watches(const Config& config) {
  // Doubled, this comes to whole milliseconds. It is so short for the sake of finite traffic.
  constexpr Duration kShortest = 125us;
  const RunConfig& run = config.run;
  for (Duration duration = run.automatic ? kShortest : run.duration; duration <= run.duration;
       duration *= 2) {
    all_.push_back({duration, History(config, duration)});
  }
}

Watch* Watches::due_by(Time time) {
  Watch& first =
      *std::ranges::min_element(all_, {}, [](const Watch& watch) { return watch.history.next(); });
  return first.history.next() <= time ? &first : nullptr;
}

}  // namespace nicsim
