#include "config/config.hpp"

#include "config/limits.hpp"

namespace nicsim {

void Config::require_unsteered() const {
  if (steered) run.refuse("event", "events and controllers work only where nicsim keeps the clock");
}

void RunConfig::require_fixed_duration() const {
  if (!automatic) return;
  refuse("duration",
         R"("auto" works only where nicsim makes the traffic and keeps the clock; give a time)");
}

void declare(Schema& s, RunConfig& c) {
  constexpr Duration kLongest = 24h;
  c.automatic = !s.duration(c.duration, 1s, {1ns, kLongest},
                            {.key = "duration",
                             .fallback = "100ms",
                             .help = "The measured time, after the warm-up. Auto: until the "
                                     "headline figures are known to within precision.",
                             .takes_auto = true});
  if (c.automatic) c.duration = kLongest;
  if (!s.number(c.precision, {0.001, 0.5},
                {"precision", kAuto,
                 "How closely an automatic duration finds the delivered rate, the loss, the mean, "
                 "median and p99 latency and the CPU's load, with 95% confidence. Auto: 5%."})) {
    c.precision = 0.05;
  }
  s.duration(c.warmup, 1s, limits::kLong, {"warmup", "10ms", "Simulated first, and not measured."});
  s.count(c.seed, {0, 1LL << 62}, {"seed", "1", "Equal seeds give equal results."});
}

}  // namespace nicsim
