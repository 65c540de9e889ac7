#include "report/report.hpp"

#include <boost/format.hpp>
#include <cmath>
#include <stdexcept>

#include "report/doubts.hpp"
#include "report/gauges.hpp"
#include "report/precision.hpp"

namespace nicsim {

Result report(Measurement m, const std::vector<std::string>& more_warnings) {
  const QueueGrowth growth = queue_growth(m);
  m.total.growth_pct = growth.total.pct();
  for (std::size_t i = 0; i < m.streams.size(); ++i)
    m.streams[i].growth_pct = growth.streams[i].pct();

  Result result;
  for (auto& [key, read] : gauges_of(m.config)) result.figures.push_back({std::move(key), read(m)});
  if (m.config.run.automatic) {
    const double share = piles_up(m, growth) ? Margin::kUnknown : precision_of(m).worst().share;
    result.figures.push_back({"auto.duration_s", static_cast<double>(m.span.count()) / 1e12});
    result.figures.push_back(
        {"auto.precision_pct", std::isfinite(share) ? Value{100 * share} : Value{}});
  }
  result.figures.push_back({"fingerprint", (boost::format("%016x") % m.fingerprint).str()});
  result.figures.push_back({"bottleneck", bottleneck(m, growth)});
  ValueList warnings;
  for (const auto& texts :
       {m.config.warnings, cards_too_fast(m), more_warnings, doubts(m, growth)}) {
    warnings.insert(warnings.end(), texts.begin(), texts.end());
  }
  result.figures.push_back({"warnings", warnings});
  return result;
}

const Value& Result::at(std::string_view key) const {
  const auto found = std::ranges::find(figures, key, &Figure::key);
  if (found == figures.end()) throw std::out_of_range("no result is called " + std::string(key));
  return found->value;
}

double Result::number(std::string_view key) const { return number_of(at(key)); }

}  // namespace nicsim
