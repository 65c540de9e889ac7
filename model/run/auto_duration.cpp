#include "run/auto_duration.hpp"

#include <boost/format.hpp>
#include <cmath>

#include "report/precision.hpp"

namespace nicsim {
namespace {

/// A run that has done so much work is not doubled again.
constexpr std::int64_t kEnoughWork = 10'000'000;
/// Two ticks of a common kernel. Nothing shorter is taken for steady.
constexpr Duration kShortestSteady = 8ms;
/// A smaller backlog may be a buffer that is filling, after which the run is steady.
constexpr double kPlainBacklog = 10'000;
/// One that grows beyond this could soon meet the limit on messages in flight.
constexpr std::int64_t kLargestBacklog = 1'000'000;
/// Finite traffic is looked at so often that the quiet after its end is under 1% of the run.
constexpr int kLooksInSpan = 128;

bool will_end(const TrafficConfig& traffic) {
  return !is_generated(traffic) || traffic.count > 0 || Time{traffic.stop} != kNever;
}

std::string shortfall(const Margin& margin) {
  const std::string key(margin.key);
  if (!std::isfinite(margin.share)) return "there are too few messages to judge " + key;
  return (boost::format("%s is known only to within %.3g%%") % key % (100 * margin.share)).str();
}

std::string stopped(Duration span, const std::string& why, const std::string& lack) {
  return (boost::format("the automatic duration ended at %g ms because %s; %s") %
          (to_us(span) / 1000) % why % lack)
      .str();
}

}  // namespace

AutoDuration::AutoDuration(World& world, std::span<const Event> events)
    : world_(world),
      config_(world.config),
      last_event_(events.empty() ? Time{} : events.back().at),
      next_(config_.run.warmup) {}

Duration AutoDuration::span() const { return world_.engine.now() - Time{config_.run.warmup}; }

// Packets, and what takes time to simulate without any: the cores' ticks, and a controller.
std::int64_t AutoDuration::work() const {
  std::int64_t messages = 0;
  for (std::size_t i = 0; i < config_.traffic.size(); ++i) {
    messages += world_.ledger.tally(i).whole.offered;
  }
  const Counters& counters = world_.host().machine.counters;
  const Duration elapsed = world_.engine.now() - Time{};
  return std::max({messages, counters[Counter::rx_packets], counters[Counter::tx_packets]}) +
         (config_.host.cpu.cores * (elapsed / 1ms)) +
         (config_.control.policy.chosen() ? elapsed / config_.control.period : 0) -
         work_in_warmup_.value_or(0);
}

double AutoDuration::share_done() const {
  if (end_) return 1;
  if (!work_in_warmup_) return 0;
  return std::min(static_cast<double>(work()) / (2 * kEnoughWork), 0.99);
}

const TrafficConfig* AutoDuration::unfinished_stream() const {
  for (int i = 0; i < std::ssize(config_.traffic); ++i) {
    if (will_end(config_.traffic[i]) && !world_.has_ended(i)) return &config_.traffic[i];
  }
  return nullptr;
}

bool AutoDuration::look() {
  Watches& watches = world_.watches;
  const bool doubled = span() == watches.present().duration;
  if (!work_in_warmup_) {
    work_in_warmup_ = work();
  } else if (judge_ended_traffic() || (doubled && judge())) {
    end_ = std::exchange(next_, kNever);
    watches.drop_longer();
    return true;
  }
  if (doubled) watches.drop_present();
  plan_next_look();
  return false;
}

void AutoDuration::plan_next_look() {
  next_ = Time{config_.run.warmup + world_.watches.present().duration};
  if (!std::ranges::all_of(config_.traffic, will_end)) return;
  const auto step = std::chrono::floor<std::chrono::microseconds>(span() / kLooksInSpan);
  next_ = std::min(next_, world_.engine.now() + std::max(step, 1us));
}

bool AutoDuration::judge_ended_traffic() {
  // An event may start a stream again.
  if (world_.engine.now() <= last_event_ || !std::ranges::all_of(config_.traffic, will_end) ||
      unfinished_stream() != nullptr || world_.ledger.messages_alive() > 0) {
    return false;
  }
  const Margin worst = precision_of(world_.measure()).worst();
  if (worst.share > config_.run.precision) {
    warning_ = stopped(span(), "the traffic had ended", shortfall(worst));
  }
  return true;
}

bool AutoDuration::judge() {
  const bool at_limit = work() >= kEnoughWork || !world_.watches.has_longer();
  if (span() < kShortestSteady && !at_limit) return false;
  const Measurement m = world_.measure();
  const Precision precision = precision_of(m);
  const double wanted = config_.run.precision;
  const SlowThings slow = slow_things(m, last_event_);

  const QueueGrowth growth = queue_growth(m);
  const bool piling = piles_up(m, growth);
  if (const bool again = std::exchange(piled_up_before_, piling); piling) {
    const double backlog = growth.total.per_s * to_seconds(m.span);
    const bool plainly = again && backlog >= kPlainBacklog && !unseen(slow.planned);
    if (!plainly && !at_limit && m.in_flight < kLargestBacklog) return false;
    warning_ =
        stopped(m.span, "a backlog keeps growing",
                "latency_us.mean cannot settle" +
                    (precision.rates.share > wanted ? ", and " + shortfall(precision.rates) : ""));
    return true;
  }

  const Margin worst = precision.worst();
  const Doubt missed = unseen(std::ranges::max(slow.planned, slow.rare, {}, &SlowThing::seconds));
  if (!missed && precision.is_final(wanted) && (at_limit || !unsteadiness(m))) {
    if (worst.share > wanted) {
      warning_ = stopped(m.span,
                         "a quantile lies at a step between faster and slower messages, which a "
                         "longer run is unlikely to resolve",
                         shortfall(worst));
    }
    return true;
  }
  if (!at_limit) return false;
  std::string lack = worst.share > wanted ? shortfall(worst) + "; " : "";
  if (missed) lack += *missed + "; ";
  const std::string limit = std::to_string(kEnoughWork / 1'000'000) + " million packets";
  warning_ = stopped(m.span, "it had done the work of " + limit + ", which is its limit",
                     lack + "for a longer run, give duration a time");
  return true;
}

Doubt AutoDuration::unseen(const SlowThing& thing) const {
  if (const TrafficConfig* stream = unfinished_stream()) {
    return "the stream " + stream->name + " has not ended";
  }
  if (to_seconds(span()) < thing.seconds) return "it has not seen enough of " + thing.name;
  return {};
}

}  // namespace nicsim
