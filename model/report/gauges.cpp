#include "report/gauges.hpp"

#include <cmath>
#include <limits>
#include <numeric>

namespace nicsim {
namespace {

/// Hides the error of summing many small terms, so that a constant clock reads as itself.
double rounded(double figure) { return std::round(figure * 1e6) / 1e6; }

Value only_if(bool known, double figure) { return known ? Value{figure} : Value{}; }

/// Of all the host's CPUs.
double share_of_host(const Interval& m, CpuMode mode) {
  double share = 0;
  for (const CpuTimes& cpu : m.usage.cpus) share += m.share(cpu[mode]);
  return share / static_cast<double>(m.usage.cpus.size());
}

/// Noise and a busy sibling stretch every cost alike, so each gets its share of the time worked.
double pct_of_host(const Interval& m, Duration spent) {
  const Spending& all = m.usage.spending;
  const Duration asked =
      std::reduce(all.steps.begin(), all.steps.end(), all.work + all.lock_wait + all.stall);
  if (spent == 0s || asked == 0s) return 0;
  double worked = 0;
  for (const CpuMode mode : {CpuMode::hardirq, CpuMode::softirq, CpuMode::kernel, CpuMode::user}) {
    worked += share_of_host(m, mode);
  }
  return 100 * worked * to_seconds(spent) / to_seconds(asked);
}

class Panel {
 public:
  explicit Panel(const Config& config) : config_(config) {}

  std::vector<Gauge> build() && {
    add_tally("", kTotal);
    add("tcp_segments_lost", [](const Interval& m) {
      return std::reduce(m.total.lost_segments.begin(), m.total.lost_segments.end());
    });
    add("tx_completion_us", [](const Interval& m) {
      const auto completions = static_cast<double>(m.usage.completions);
      return only_if(completions > 0, m.usage.completion_us / completions);
    });
    add("irqs_per_s", [](const Interval& m) { return m.per_s(m.usage.interrupts); });
    add_cpus();
    add_costs();
    add_power();
    add_ddio();
    for (std::size_t i = 0; i < kCounters; ++i) {
      add("counters." + std::string(kCounterNames[i]),
          [i](const Interval& m) { return m.counters[i]; });
    }
    // A plain table has no name.
    const bool plain = config_.traffic.size() == 1 && config_.traffic[0].prefix == "traffic.";
    for (int i = 0; !plain && i < std::ssize(config_.traffic); ++i) {
      add_tally("streams." + config_.traffic[i].name + ".", i);
    }
    return std::move(gauges_);
  }

 private:
  static constexpr int kTotal = -1;
  using OfTally = std::function<Value(const Interval&, const Tally&)>;

  void add(std::string key, std::function<Value(const Interval&)> read) {
    gauges_.push_back({std::move(key), std::move(read)});
  }

  void add(std::string key, int stream, OfTally read) {
    add(std::move(key), [stream, read = std::move(read)](const Interval& m) {
      return read(m, stream == kTotal ? m.total : m.streams[stream]);
    });
  }

  void add_tally(const std::string& prefix, int stream) {
    const auto put = [&](const std::string& key, OfTally read) {
      add(prefix + key, stream, std::move(read));
    };
    using I = const Interval&;
    using T = const Tally&;
    put("offered_pps", [](I m, T t) { return m.per_s(t.measured.offered); });
    put("delivered_pps", [](I m, T t) { return m.per_s(t.measured.delivered); });
    put("delivered_gbps", [](I m, T t) { return m.per_s(t.payload_bytes) * 8 / 1e9; });
    put("loss_pct", [](I, T t) {
      const auto [offered, delivered, dropped] = t.measured;
      return 100.0 * static_cast<double>(dropped) /
             static_cast<double>(std::max({offered, dropped, std::int64_t{1}}));
    });
    put("queue_growth_pct", [](I, T t) { return t.growth_pct; });
    put("transactions_per_s",
        [](I m, T t) { return only_if(t.transactions > 0, m.per_s(t.transactions)); });
    put("retransmits_per_s", [](I m, T t) { return m.per_s(t.repeated_segments); });
    add_latency(prefix, stream);
    put("packets.offered", [](I, T t) { return t.whole.offered; });
    put("packets.delivered", [](I, T t) { return t.whole.delivered; });
    put("packets.dropped", [](I, T t) { return t.whole.dropped; });
    put("packets.in_flight", [](I, T t) { return t.in_flight; });
    for (std::size_t i = 0; i < kPlaces; ++i) {
      put("drops." + std::string(kPlaceNames[i]), [i](I, T t) { return t.drops[i]; });
    }
  }

  void add_latency(const std::string& prefix, int stream) {
    const auto put = [&](const std::string& key, std::function<double(const Tally&)> us) {
      add(prefix + key, stream, [us = std::move(us)](const Interval& /*m*/, const Tally& tally) {
        return tally.latency.count() > 0 ? Value{us(tally)} : Value{};
      });
    };
    put("latency_us.min", [](const Tally& t) { return to_us(t.latency.min()); });
    put("latency_us.mean", &Tally::mean_latency_us);
    for (const auto& [name, share] :
         {std::pair{"p50", 0.5}, {"p90", 0.9}, {"p99", 0.99}, {"p99_9", 0.999}}) {
      put(std::string("latency_us.") + name,
          [at = share](const Tally& t) { return to_us(t.latency.quantile(at)); });
    }
    put("latency_us.max", [](const Tally& t) { return to_us(t.latency.max()); });
    for (std::size_t i = 0; i < kStages; ++i) {
      put("stages_us." + std::string(kStageNames[i]), [i](const Tally& t) { return t.mean_us(i); });
    }
  }

  void add_cpus() {
    add("cpu_busy_pct", [](const Interval& m) {
      double busy = 0;
      for (const CpuTimes& cpu : m.usage.cpus) busy += m.share(m.span - cpu[CpuMode::idle]);
      return 100 * busy / static_cast<double>(m.usage.cpus.size());
    });
    add("app_cpu_pct", [](const Interval& m) { return 100 * m.share(m.usage.apps); });
    add("peer_app_cpu_pct", [mirror = config_.peer.model == PeerModel::mirror](const Interval& m) {
      return only_if(mirror, 100 * m.share(m.usage.peer_apps));
    });
    for (int id = 0; id < config_.host.cpu.cores; ++id) {
      for (std::size_t mode = 0; mode < kCpuModeNames.size(); ++mode) {
        add("cpus." + std::to_string(id) + "." + std::string(kCpuModeNames[mode]) + "_pct",
            [id, mode](const Interval& m) { return 100 * m.share(m.usage.cpus[id][mode]); });
      }
    }
  }

  void add_costs() {
    const std::string prefix = "cpu_by_cost_pct.";
    for (std::size_t i = 0; i + 1 < kSteps; ++i) {
      const auto step = static_cast<Step>(i);
      if (step == Step::spin || step == Step::idle_loop) continue;
      add(prefix + std::string(name_of(step)),
          [i](const Interval& m) { return pct_of_host(m, m.usage.spending.steps[i]); });
    }
    for (const auto& [name, part] : {std::pair{"work", &Spending::work},
                                     {"lock_wait", &Spending::lock_wait},
                                     {"stall", &Spending::stall}}) {
      add(prefix + name,
          [own = part](const Interval& m) { return pct_of_host(m, m.usage.spending.*own); });
    }
    for (const auto& [name, mode] :
         {std::pair{"spin", CpuMode::polling}, {"steal", CpuMode::steal}}) {
      add(prefix + name, [own = mode](const Interval& m) { return 100 * share_of_host(m, own); });
    }
  }

  void add_power() {
    add("power_w", [given = config_.host.cpu.watts.given()](const Interval& m) {
      return only_if(given && m.span > 0s, rounded(m.usage.clocks.joules / to_seconds(m.span)));
    });
    add("cpu_unhalted_pct", [](const Interval& m) {
      const double seconds = to_seconds(m.span) * static_cast<double>(m.usage.cpus.size());
      return seconds > 0 ? rounded(100 * m.usage.unhalted_s / seconds) : 0.0;
    });
    add("clock_ghz", [](const Interval& m) {
      const Usage& usage = m.usage;
      return only_if(usage.unhalted_s > 0, rounded(usage.clocks.cycles / usage.unhalted_s / 1e9));
    });
    for (int state = 1; state < kCStates; ++state) {
      add("idle_entries_per_s." + std::string(kCStateNames.at(state)),
          [state](const Interval& m) { return m.per_s(m.usage.idle_entries.at(state)); });
    }
  }

  void add_ddio() {
    add("ddio_write_hit_pct", [](const Interval& m) {
      double lines = 0;
      double missed = 0;
      for (const Usage::Port& port : m.usage.ports) {
        lines += static_cast<double>(port.ddio_lines);
        missed += port.ddio_lines_missed;
      }
      return only_if(lines > 0, rounded(100 * (1 - (missed / lines))));
    });
  }

  const Config& config_;
  std::vector<Gauge> gauges_;
};

}  // namespace

std::vector<Gauge> gauges_of(const Config& config) { return Panel(config).build(); }

double number_of(const Value& value) {
  if (const auto* count = std::get_if<std::int64_t>(&value)) return static_cast<double>(*count);
  const auto* real = std::get_if<double>(&value);
  return real == nullptr ? std::numeric_limits<double>::quiet_NaN() : *real;
}

}  // namespace nicsim
