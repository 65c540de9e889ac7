#include "cpu/cpufreq.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace nicsim {
namespace {

constexpr double kPStateHz = 100e6;
constexpr double kUpThreshold = 0.95;      // MICRO_FREQUENCY_UP_THRESHOLD
constexpr double kHeadroom = 1.25;         // map_util_perf
constexpr double kPeltHalfLifeS = 0.0336;  // 32 periods of 2^20 ns

}  // namespace

Frequency Cpufreq::first(const CpuConfig& cpu) {
  return cpu.governor == Governor::powersave ? cpu.min_clock : cpu.clock;
}

Duration Cpufreq::period(const HostConfig& host) {
  if (host.cpu.governor == Governor::schedutil) return host.kernel.jiffy();
  // CPUFREQ_DBS_MIN_SAMPLING_INTERVAL
  return host.cpu.governor == Governor::ondemand ? 2 * host.kernel.jiffy() : 0s;
}

Frequency Cpufreq::update(Duration busy, Frequency clock) {
  const double least = host_.cpu.min_clock.hz;
  const double most = host_.cpu.clock.hz;
  const double seconds = to_seconds(period(host_));
  const double load = to_seconds(busy - std::exchange(busy_, busy)) / seconds;
  double steps = 0;
  if (host_.cpu.governor == Governor::ondemand) {  // od_update
    if (load > kUpThreshold) return {most};
    steps = std::round((least + (load * (most - least))) / kPStateHz);
  } else {  // get_next_freq
    // A run begins in the middle of things, so its first sample stands for all that came before.
    const double kept = util_ < 0 ? 0 : std::exp2(-seconds / kPeltHalfLifeS);
    util_ = (kept * util_) + ((1 - kept) * load * clock.hz / most);
    steps = std::ceil(kHeadroom * util_ * most / kPStateHz);
  }
  return {std::clamp(steps * kPStateHz, least, most)};
}

}  // namespace nicsim
