// RSS, RPS and SO_REUSEPORT spread flows by a hash whose key is drawn at boot, and here from the
// seed. With few flows, another key loads the CPUs otherwise. This deals the measured work out
// again at random, as a fluid, and looks at how much of it the CPUs could then serve.
#include <boost/format.hpp>
#include <cmath>
#include <map>
#include <numeric>

#include "base/random.hpp"
#include "report/doubts.hpp"

namespace nicsim {
namespace {

constexpr std::size_t kDeals = 40;
/// With more flows for each CPU, every deal is much the same.
constexpr std::size_t kManyFlows = 32;
constexpr double kLeastSpread = 1.1;

/// One hash, and the flows that it spreads.
struct Spread {
  std::string what;
  std::vector<int> cpus;       ///< Each is as likely as the next. One may be listed twice.
  std::vector<CpuMode> modes;  ///< Of the work that follows a flow to its CPU.
  Place place;                 ///< Where the excess is dropped.
  std::vector<double> flows;   ///< The messages offered to each.
  double delivered = 0;
  double dropped_later = 0;
  double left_over = 0;  ///< Dropped here, or still waiting.
  bool closed_loop = false;

  void add(const TrafficConfig& traffic, const Tally& tally, int hashes) {
    auto left = static_cast<double>(tally.measured.offered - tally.measured.delivered);
    for (std::size_t i = 0; i < kPlaces; ++i) {
      const auto drops = static_cast<double>(tally.measured_drops[i]);
      if (static_cast<Place>(i) > place) dropped_later += drops;
      if (static_cast<Place>(i) != place) left -= drops;
    }
    left_over += std::max(left, 0.0);
    delivered += static_cast<double>(tally.measured.delivered);
    closed_loop = closed_loop || traffic.pattern == Pattern::closed_loop;
    const auto kept = std::min<std::size_t>(hashes, (kManyFlows * cpus.size()) + 1);
    // Where many flows share each hash, their popularity evens out.
    const double zipf = hashes == traffic.flows ? traffic.zipf : 0;
    const auto weight = [&](std::size_t i) { return std::pow(static_cast<double>(i + 1), -zipf); };
    double sum = zipf > 0 ? 0 : hashes;
    for (int i = 0; zipf > 0 && i < hashes; ++i) sum += weight(i);
    for (std::size_t i = 0; i < kept; ++i) {
      flows.push_back(static_cast<double>(tally.measured.offered) * weight(i) / sum);
    }
  }
};

bool hash_decides(const Measurement& m, const Spread& spread) {
  const double offered = std::reduce(spread.flows.begin(), spread.flows.end());
  if (offered == 0 || spread.delivered == 0) return false;
  if (spread.flows.size() > kManyFlows * spread.cpus.size()) return false;
  std::map<int, double> other_load;
  double work = 0;
  bool saturated = false;
  for (const int cpu : spread.cpus) {
    if (other_load.contains(cpu)) continue;
    const CpuTimes& times = m.usage.cpus[cpu];
    double moves = 0;
    for (const CpuMode mode : spread.modes) moves += m.share(times[mode]);
    other_load[cpu] = m.load(times) - moves;
    work += moves;
    saturated = saturated || m.load(times) > kSaturated;
  }
  if (other_load.size() < 2) return false;

  const double handled = spread.delivered + spread.dropped_later;
  double wanted = handled;
  if (saturated) wanted += spread.closed_loop ? handled : spread.left_over;
  work *= wanted / handled;
  // What a later stage drops already, it would not deliver if it got more.
  const double most = spread.dropped_later > 0.02 * handled ? spread.delivered / wanted : 1;

  Random random(0, "deals");
  std::vector<double> served;
  while (served.size() < kDeals) {
    std::map<int, double> shares;
    for (const double flow : spread.flows) {
      shares[spread.cpus[random.below(spread.cpus.size())]] += flow / offered;
    }
    double sum = 0;
    for (const auto& [cpu, share] : shares) {
      sum += share / std::max(1.0, other_load[cpu] + (work * share));
    }
    served.push_back(std::min(sum, most));
  }
  std::ranges::sort(served);
  const double own = std::min(handled / wanted, most);
  return std::max(own, served[kDeals * 9 / 10]) > kLeastSpread * std::min(own, served[kDeals / 10]);
}

Spread rss_of(const Measurement& m, int index) {
  const HostConfig& host = m.config.host;
  const NicConfig& nic = host.nics[index];
  Spread spread{.what = "the RSS key", .modes = {CpuMode::softirq}, .place = Place::nic};
  if (nic.steering != Steering::rss || host.on_veth() || nic.given.contains("rss_key")) {
    return spread;
  }
  for (const int queue : nic.rss_table) spread.cpus.push_back(nic.irq_cpus[queue]);
  if (host.kernel.napi != NapiMode::softirq) {
    spread.modes = {CpuMode::hardirq, CpuMode::softirq, CpuMode::kernel};
  }
  const auto receives = [&](const TrafficConfig& traffic) {
    return traffic.nic_index == index && !traffic.host_sends && traffic.queue == kAutoCount &&
           is_generated(traffic);
  };
  for (const TrafficConfig& traffic : m.config.traffic) {
    if (!receives(traffic) || traffic.app_index < 0) continue;
    const AppConfig& app = host.apps[traffic.app_index];
    if (!app.binds_queues() && app.fanout != Fanout::qm && app.fanout != Fanout::cpu) continue;
    // The queue picks the reader too, so whichever of the two is busier counts.
    const auto busiest = [&](const std::vector<int>& cpus) {
      double most = 0;
      for (const int cpu : cpus) most = std::max(most, m.load(m.usage.cpus[cpu]));
      return most;
    };
    if (busiest(app.cpus) < busiest(nic.irq_cpus)) continue;
    spread.cpus = app.cpus;
    spread.modes = {CpuMode::softirq, CpuMode::kernel, CpuMode::user};
    if (app.socket != SocketKind::xdp_zerocopy) spread.place = Place::socket;
  }
  for (std::size_t i = 0; i < m.streams.size(); ++i) {
    const TrafficConfig& traffic = m.config.traffic[i];
    if (!receives(traffic)) continue;
    const bool ports = (traffic.tcp ? nic.tcp_hash : nic.udp_hash) != HashFields::addresses;
    const auto addresses =
        std::lcm<std::int64_t, std::int64_t>(traffic.sources, traffic.destinations);
    const int flows = traffic.flows;
    spread.add(traffic, m.streams[i],
               ports ? flows : static_cast<int>(std::min<std::int64_t>(flows, addresses)));
  }
  return spread;
}

std::vector<Spread> spreads_of(const Measurement& m) {
  const HostConfig& host = m.config.host;
  std::vector<Spread> spreads;
  spreads.reserve(host.nics.size());
  for (int i = 0; i < std::ssize(host.nics); ++i) spreads.push_back(rss_of(m, i));
  Spread rps{"the hash of RPS", host.kernel.rps_cpus, {CpuMode::softirq}, Place::backlog};
  std::vector<Spread> apps;
  for (const AppConfig& app : host.apps) {
    const bool hashed = app.is_packet() ? app.fanout == Fanout::hash : app.reuseport;
    apps.push_back({app.is_packet() ? "the fanout's hash" : "the hash of SO_REUSEPORT",
                    hashed && !app.binds_queues() ? app.cpus : std::vector<int>{},
                    {CpuMode::kernel, CpuMode::user},
                    Place::socket});
  }
  for (std::size_t i = 0; i < m.streams.size(); ++i) {
    const TrafficConfig& traffic = m.config.traffic[i];
    if (traffic.host_sends || !is_generated(traffic)) continue;
    if (!(traffic.tcp && host.kernel.rfs)) rps.add(traffic, m.streams[i], traffic.flows);
    if (traffic.app_index >= 0) apps[traffic.app_index].add(traffic, m.streams[i], traffic.flows);
  }
  spreads.push_back(std::move(rps));
  spreads.insert(spreads.end(), apps.begin(), apps.end());
  return spreads;
}

}  // namespace

Doubt luck_of_the_hash(const Measurement& m) {
  for (const Spread& spread : spreads_of(m)) {
    if (!hash_decides(m, spread)) continue;
    return (boost::format("with so few flows (%d), %s decides how busy each CPU is, and so the "
                          "result; compare several values of seed, or use more flows") %
            spread.flows.size() % spread.what)
        .str();
  }
  return {};
}

}  // namespace nicsim
