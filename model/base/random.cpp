#include "base/random.hpp"

#include <boost/random/lognormal_distribution.hpp>
#include <cmath>

namespace nicsim {

double lognormal_factor(Random& random, double cv) {
  const double variance = std::log1p(cv * cv);
  return boost::random::lognormal_distribution<>(-variance / 2, std::sqrt(variance))(random);
}

}  // namespace nicsim
