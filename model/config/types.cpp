#include "config/types.hpp"

#include <algorithm>

namespace nicsim {

void Cost::resolve(Frequency clock, double scale) {
  double total = 0;
  for (const CostTerm& term : terms) total += term.weight;
  double seconds = 0;
  double so_far = 0;
  bins.clear();
  for (const CostTerm& term : terms) {
    const double time = scale * ((term.cycles / clock.hz) + term.seconds);
    seconds += time * term.weight / total;
    so_far += term.weight;
    if (terms.size() > 1) bins.push_back({from_seconds(time), so_far / total});
  }
  mean = from_seconds(seconds);
  fixed = bins.empty() ? mean : kVaries;
  mean_ps = seconds * 1e12;
}

int SizeMix::largest() const {
  return entries.empty() ? 0 : std::ranges::max(entries, {}, &Entry::bytes).bytes;
}

std::string KernelVersion::text() const {
  return std::to_string(major) + "." + std::to_string(minor);
}

}  // namespace nicsim
