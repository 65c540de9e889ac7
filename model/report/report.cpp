#include <boost/format.hpp>
#include <cmath>
#include <limits>
#include <numeric>
#include <stdexcept>

#include "report/doubts.hpp"
#include "report/report.hpp"

namespace nicsim {
namespace {

/// Hides the error of summing many small terms, so that a constant clock reads as itself.
double rounded(double figure) { return std::round(figure * 1e6) / 1e6; }

class Reporter {
 public:
  explicit Reporter(const Measurement& m) : m_(m) {}

  Result report(const std::vector<std::string>& more_warnings) {
    const QueueGrowth growth = queue_growth(m_);
    add_tally("", m_.total, growth.total, m_.in_flight + m_.unsent);
    const auto& lost = m_.total.lost_segments;
    add("tcp_segments_lost", std::reduce(lost.begin(), lost.end()));
    add("tx_completion_us", m_.tx_completion_us);
    add("irqs_per_s", m_.per_s(m_.usage.interrupts));
    add_cpus();
    add_power();
    add_ddio();
    for (std::size_t i = 0; i < kCounters; ++i) {
      add("counters." + std::string(kCounterNames[i]), m_.counters[i]);
    }
    for (std::size_t i = 0; i < m_.streams.size(); ++i) {
      const TrafficConfig& traffic = m_.config.traffic[i];
      if (traffic.prefix == "traffic.") continue;  // A plain table, with no name.
      const Tally::Counts& counts = m_.streams[i].whole;
      add_tally("streams." + traffic.name + ".", m_.streams[i], growth.streams[i],
                counts.offered - counts.delivered - counts.dropped);
    }
    add("fingerprint", (boost::format("%016x") % m_.fingerprint).str());
    add("bottleneck", bottleneck(m_, growth));
    ValueList warnings(m_.config.warnings.begin(), m_.config.warnings.end());
    for (const std::string& warning : cards_too_fast(m_)) warnings.emplace_back(warning);
    warnings.insert(warnings.end(), more_warnings.begin(), more_warnings.end());
    for (const std::string& doubt : doubts(m_, growth)) warnings.emplace_back(doubt);
    add("warnings", warnings);
    return std::move(result_);
  }

 private:
  void add(std::string key, Value value) {
    result_.figures.push_back({std::move(key), std::move(value)});
  }

  void add_tally(const std::string& prefix, const Tally& tally, const Growth& growth,
                 std::int64_t in_flight) {
    const auto [offered, delivered, dropped] = tally.measured;
    add(prefix + "offered_pps", m_.per_s(offered));
    add(prefix + "delivered_pps", m_.per_s(delivered));
    add(prefix + "delivered_gbps", m_.per_s(tally.payload_bytes) * 8 / 1e9);
    add(prefix + "loss_pct",
        100.0 * static_cast<double>(dropped) /
            static_cast<double>(std::max({offered, dropped, std::int64_t{1}})));
    add(prefix + "queue_growth_pct", growth.pct());
    add(prefix + "transactions_per_s",
        tally.transactions > 0 ? Value{m_.per_s(tally.transactions)} : Value{});
    add(prefix + "retransmits_per_s", m_.per_s(tally.repeated_segments));
    add_latency(prefix, tally);
    add(prefix + "packets.offered", tally.whole.offered);
    add(prefix + "packets.delivered", tally.whole.delivered);
    add(prefix + "packets.dropped", tally.whole.dropped);
    add(prefix + "packets.in_flight", in_flight);
    for (std::size_t i = 0; i < kPlaces; ++i) {
      add(prefix + "drops." + std::string(kPlaceNames[i]), tally.drops[i]);
    }
  }

  void add_latency(const std::string& prefix, const Tally& tally) {
    const Histogram& latency = tally.latency;
    const bool any = latency.count() > 0;
    const auto add_us = [&](const std::string& key, double us) {
      add(prefix + key, any ? Value{us} : Value{});
    };
    const auto quantile = [&](double share) { return any ? to_us(latency.quantile(share)) : 0; };
    add_us("latency_us.min", to_us(latency.min()));
    add_us("latency_us.mean", tally.mean_latency_us());
    add_us("latency_us.p50", quantile(0.5));
    add_us("latency_us.p90", quantile(0.9));
    add_us("latency_us.p99", quantile(0.99));
    add_us("latency_us.p99_9", quantile(0.999));
    add_us("latency_us.max", to_us(latency.max()));
    for (std::size_t i = 0; i < kStages; ++i) {
      add_us("stages_us." + std::string(kStageNames[i]), tally.mean_us(i));
    }
  }

  void add_cpus() {
    double busy = 0;
    for (const CpuTimes& cpu : m_.usage.cpus) busy += m_.share(m_.span - cpu[CpuMode::idle]);
    add("cpu_busy_pct", 100 * busy / static_cast<double>(m_.usage.cpus.size()));
    add("app_cpu_pct", 100 * m_.share(m_.usage.apps));
    add("peer_app_cpu_pct", m_.config.peer.model == PeerModel::mirror
                                ? Value{100 * m_.share(m_.usage.peer_apps)}
                                : Value{});
    for (std::size_t id = 0; id < m_.usage.cpus.size(); ++id) {
      for (std::size_t mode = 0; mode < kCpuModeNames.size(); ++mode) {
        add("cpus." + std::to_string(id) + "." + std::string(kCpuModeNames[mode]) + "_pct",
            100 * m_.share(m_.usage.cpus[id][mode]));
      }
    }
  }

  void add_power() {
    const Usage& usage = m_.usage;
    const double seconds = to_seconds(m_.span);
    const auto cpus = static_cast<double>(usage.cpus.size());
    add("power_w", m_.config.host.cpu.watts.given() && seconds > 0
                       ? Value{rounded(usage.clocks.joules / seconds)}
                       : Value{});
    add("cpu_unhalted_pct", seconds > 0 ? rounded(100 * usage.unhalted_s / (cpus * seconds)) : 0.0);
    add("clock_ghz", usage.unhalted_s > 0
                         ? Value{rounded(usage.clocks.cycles / usage.unhalted_s / 1e9)}
                         : Value{});
    for (int state = 1; state < kCStates; ++state) {
      add("idle_entries_per_s." + std::string(kCStateNames.at(state)),
          m_.per_s(usage.idle_entries.at(state)));
    }
  }

  void add_ddio() {
    double lines = 0;
    double missed = 0;
    for (const Usage::Port& port : m_.usage.ports) {
      lines += static_cast<double>(port.ddio_lines);
      missed += port.ddio_lines_missed;
    }
    add("ddio_write_hit_pct", lines > 0 ? Value{rounded(100 * (1 - (missed / lines)))} : Value{});
  }

  const Measurement& m_;
  Result result_;
};

}  // namespace

Result report(const Measurement& m, const std::vector<std::string>& more_warnings) {
  return Reporter(m).report(more_warnings);
}

const Value& Result::at(std::string_view key) const {
  const auto found = std::ranges::find(figures, key, &Figure::key);
  if (found == figures.end()) throw std::out_of_range("no result is called " + std::string(key));
  return found->value;
}

double Result::number(std::string_view key) const {
  const Value& value = at(key);
  if (const auto* count = std::get_if<std::int64_t>(&value)) return static_cast<double>(*count);
  const auto* real = std::get_if<double>(&value);
  return real == nullptr ? std::numeric_limits<double>::quiet_NaN() : *real;
}

}  // namespace nicsim
