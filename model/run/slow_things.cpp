#include "run/slow_things.hpp"

#include <numeric>

#include "cpu/cpufreq.hpp"
#include "socket/tcp/rtt.hpp"

namespace nicsim {
namespace {

/// How many times a run must see what recurs.
constexpr double kRepeats = 8;
/// About as many round trips as TCP takes to open its window.
constexpr double kTripsToOpen = 16;

class SlowSearch {
 public:
  SlowSearch(const Config& config, Time last_event) : config_(config) {
    change("the last event", last_event - Time{});
    for (const TrafficConfig& traffic : config_.traffic) {
      change(traffic.prefix + "start", traffic.start);
      change(traffic.prefix + "ramp", traffic.start + traffic.ramp);
    }
    if (config_.control.policy.chosen()) cycle("control.period", config_.control.period);
    on_host(config_.host);
    if (config_.peer.model == PeerModel::mirror) on_host(config_.mirror);
    for (const TrafficConfig& traffic : config_.traffic) on_traffic(traffic);
  }

  /// Adds what only a run can show.
  void add_losses(const Measurement& m) {
    for (std::size_t i = 0; i < m.streams.size(); ++i) {
      const TrafficConfig& traffic = config_.traffic[i];
      if (traffic.tcp) {
        on_tcp(traffic, m.streams[i], m);
      } else if (traffic.outstanding != kAutoCount && m.streams[i].whole.dropped > 0) {
        rare(traffic.prefix + "retry", to_seconds(traffic.retry));
      }
    }
  }

  [[nodiscard]] const SlowThings& found() const { return found_; }

 private:
  static void note(SlowThing& slowest, const std::string& name, double seconds) {
    if (seconds > slowest.seconds) slowest = {name, seconds};
  }
  /// The second half of the run, which stands for a longer one, must come after it.
  void change(const std::string& name, Duration at) {
    const double seconds = to_seconds(at - config_.run.warmup);
    changes_until_s_ = std::max(changes_until_s_, seconds);
    note(found_.planned, name, 2 * seconds);
  }
  void cycle(const std::string& name, double period_s) {
    note(found_.planned, name, changes_until_s_ + (kRepeats * period_s));
  }
  void cycle(const std::string& name, Duration period) { cycle(name, to_seconds(period)); }
  void rare(const std::string& name, double gap_s, double repeats = kRepeats) {
    note(found_.rare, name, changes_until_s_ + (repeats * gap_s));
  }

  void on_host(const HostConfig& host) {
    const CpuConfig& cpu = host.cpu;
    cycle(cpu.prefix + "governor", Cpufreq::period(host));
    if (cpu.stall.length > 0s) cycle(cpu.prefix + "stall_every", cpu.stall.every);
    if (cpu.steal > 0) rare(cpu.prefix + "steal", to_seconds(cpu.steal_length) / cpu.steal);
    const auto takes_time = [](const CostTerm& term) { return term.cycles + term.seconds > 0; };
    if (std::ranges::any_of(host.costs.of[Step::background].terms, takes_time)) {
      // Nearly every profile has it, so this sets the length of most runs, and it does little harm.
      rare(cpu.prefix + "background_every", to_seconds(cpu.background_every), kRepeats / 2);
    }
    for (const AppConfig& app : host.apps) {
      if (app.cpu_quota > 0s) cycle(app.prefix + "cpu_period", app.cpu_period);
      if (app.stall.length > 0s) cycle(app.prefix + "stall_every", app.stall.every);
      cycle(app.prefix + "backend_delay", app.backend_delay);
    }
  }

  void on_traffic(const TrafficConfig& traffic) {
    if (traffic.has_rate()) {
      const double burst = traffic.pattern == Pattern::burst ? traffic.burst : 1;
      cycle(traffic.prefix + "rate",
            burst / messages_per_s(traffic, config_.host.nics[traffic.nic_index]));
      if (traffic.off_time > 0s) {
        cycle(traffic.prefix + "off_time", traffic.on_time + traffic.off_time);
      }
    }
    cycle("link.delay", 2 * to_seconds(config_.link.delay) * (traffic.tcp ? kTripsToOpen : 1));
  }

  void on_tcp(const TrafficConfig& traffic, const Tally& tally, const Measurement& m) {
    if (std::reduce(tally.lost_segments.begin(), tally.lost_segments.end()) > 0) {
      rare("TCP's timeouts", to_seconds(kRtoMin));
    }
    const Usage::Port& port = m.usage.ports[traffic.nic_index];
    const auto frames = static_cast<double>(std::max(port.rx_frames, port.tx_frames));
    if (config_.path.loss > 0 && frames > 0) {
      rare("path.loss", to_seconds(m.span) / (frames * config_.path.loss));
    }
    const bool mirror = config_.peer.model == PeerModel::mirror;
    if (config_.host.kernel.uses(CongestionKind::bbr) ||
        (mirror && config_.mirror.kernel.uses(CongestionKind::bbr))) {
      rare("BBR's probe of the round trip, which comes every 10 s", 10, 1);
    }
  }

  const Config& config_;
  double changes_until_s_ = 0;
  SlowThings found_;
};

}  // namespace

SlowThings slow_things(const Measurement& m, Time last_event) {
  SlowSearch search(m.config, last_event);
  search.add_losses(m);
  return search.found();
}

double planned_seconds(const Scenario& scenario) {
  const auto& events = scenario.events();
  const Config config = scenario.config();
  return SlowSearch(config, events.empty() ? Time{} : events.back().at).found().planned.seconds;
}

}  // namespace nicsim
