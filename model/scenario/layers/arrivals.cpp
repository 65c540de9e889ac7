#include "scenario/layers/arrivals.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace nicsim::scenario {
namespace {

using Column = std::vector<std::int32_t>;

/// Returns the least and the most, or zeros if it is empty.
std::pair<int, int> check_column(const Column& column, const std::string& name, std::size_t size,
                                 int limit) {
  if (column.empty()) return {};
  if (column.size() != size) {
    refuse(
        "with_arrivals", name,
        "there are " + std::to_string(column.size()) + " for " + std::to_string(size) + " times.");
  }
  const auto bad = std::ranges::find_if(column, [&](int n) { return n < 0 || n > limit; });
  if (bad != column.end()) {
    refuse("with_arrivals", name + '[' + std::to_string(bad - column.begin()) + ']',
           std::to_string(*bad) + " is out of range. Allowed: 0 to " + std::to_string(limit) + '.');
  }
  const auto [least, most] = std::ranges::minmax(column);
  return {least, most};
}

}  // namespace

void GivenArrivals::add(const std::string& stream, Arrivals arrivals) {
  const std::vector<Duration>& times = arrivals.times;
  if (times.empty()) refuse("with_arrivals", "times", "there are none.");
  if (times[0] < Duration{}) refuse("with_arrivals", "times[0]", "it is negative.");
  if (const auto early = std::ranges::is_sorted_until(times); early != times.end()) {
    refuse("with_arrivals", "times[" + std::to_string(early - times.begin()) + ']',
           "it is before the previous one. Sort the times, or add up gaps.");
  }
  const auto [least, most] = check_column(arrivals.payloads, "payloads", times.size(), 1 << 30);
  const int last_flow = check_column(arrivals.flows, "flows", times.size(), 999'999).second;
  if (stream.empty()) by_stream_.clear();
  by_stream_[folded(stream)] = {std::make_shared<const Arrivals>(std::move(arrivals)),
                                last_flow + 1, least, most};
}

void GivenArrivals::bind(Config& config) const {
  for (TrafficConfig& traffic : config.traffic) {
    if (traffic.pattern != Pattern::array) continue;
    auto found = by_stream_.find(folded(traffic.name));
    if (found == by_stream_.end()) found = by_stream_.find("");
    if (found == by_stream_.end()) {
      traffic.refuse("pattern", "array needs the arrivals that with_arrivals gives a scenario");
    }
    const auto& [arrivals, flows, least, most] = found->second;
    traffic.arrivals = arrivals;
    if (!arrivals->flows.empty()) traffic.flows = flows;
    if (!arrivals->payloads.empty()) traffic.array_payloads.entries = {{least, 1}, {most, 1}};
  }
}

}  // namespace nicsim::scenario
