#include "config/config.hpp"

#include "config/limits.hpp"

namespace nicsim {

void Config::require_unsteered() const {
  if (steered) run.refuse("event", "events and controllers work only where nicsim keeps the clock");
}

void declare(Schema& s, RunConfig& c) {
  s.duration(c.duration, 1s, {1ns, 24h},
             {"duration", "100ms", "The measured time, after the warm-up."});
  s.duration(c.warmup, 1s, limits::kLong, {"warmup", "10ms", "Simulated first, and not measured."});
  s.count(c.seed, {0, 1LL << 62}, {"seed", "1", "Equal seeds give equal results."});
}

}  // namespace nicsim
