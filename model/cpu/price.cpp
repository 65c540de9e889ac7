#include "cpu/price.hpp"

namespace nicsim {

Price::Price(const Cost& cost, Frequency clock, double scale) {
  double total = 0;
  for (const CostTerm& term : cost.terms) total += term.weight;
  double seconds = 0;
  double so_far = 0;
  for (const CostTerm& term : cost.terms) {
    const double time = scale * ((term.cycles / clock.hz) + term.seconds);
    seconds += time * term.weight / total;
    so_far += term.weight;
    if (cost.terms.size() > 1) bins.push_back({from_seconds(time), so_far / total});
  }
  mean = from_seconds(seconds);
  fixed = bins.empty() ? mean : kVaries;
  mean_ps = seconds * 1e12;
}

}  // namespace nicsim
