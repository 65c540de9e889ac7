#include "ping_pong.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "nicsim/simulation.hpp"

namespace nicsim {
namespace {

struct Override {
  const char* key;
  const char* value;
  const char* why;  ///< Null if nothing of the host is lost by it.
};

constexpr const char* kOverTcp = "messages are timed as a TCP ping-pong on one connection";
constexpr const char* kOwnTime = "the simulated program accounts for its own time";
constexpr const char* kOwnTraffic = "the simulated program makes the traffic";
constexpr std::array kOverrides{
    Override{"app.kind", "echo", kOverTcp},
    Override{"app.socket", "tcp", kOverTcp},
    Override{"app.reply", "auto", kOverTcp},
    Override{"traffic.action", "deliver", kOverTcp},
    Override{"app.work", "0us", kOwnTime},
    Override{"app.stall", "0us", kOwnTime},
    Override{"traffic.pattern", "closed_loop", kOwnTraffic},
    Override{"traffic.flows", "1", kOwnTraffic},
    Override{"traffic.outstanding", "1", kOwnTraffic},
    Override{"traffic.requests_per_connection", "0", kOwnTraffic},
    Override{"path.loss", "0", "SimGrid has no drops"},
    Override{"duration", "100ms", nullptr},
    Override{"precision", "auto", nullptr},
    Override{"traffic.count", "0", nullptr},
    Override{"traffic.start", "0s", nullptr},
    Override{"traffic.stop", "auto", nullptr},
    Override{"traffic.payload", "1", nullptr},
    Override{"peer.model", "mirror", nullptr},
};

/// Enough for the idle governor, which remembers eight periods.
constexpr int kWarmRounds = 12;
/// The mean is wanted to this share of itself, if the rounds and bytes below allow.
constexpr double kStandardError = 0.003;
constexpr int kFewestRounds = 6;
constexpr int kUsualRounds = 24;
constexpr int kPatientRounds = 128;
constexpr int kMostRounds = 4000;
constexpr int kUsualBytes = 1 << 20;
constexpr int kMostBytes = 16 << 20;
constexpr Duration kLongestRun = 24h;

/// Calls `more` with each delivered message until it says no. Returns the run's result.
Result follow(Config config, const std::function<void()>& on_step,
              const std::function<bool(const Fate&)>& more) {
  Simulation simulation(std::move(config));
  bool going = true;
  simulation.on_output([&](const Fate& fate) { going = going && more(fate); });
  unsigned step = 0;
  while (going) {
    const Time next = simulation.next_deadline();
    if (next > Time{kLongestRun}) throw InputError("this host's TCP delivers next to nothing");
    simulation.advance_to(std::max(next, simulation.now() + 10us));
    if (step++ % 1024 == 0) on_step();
  }
  return simulation.result();
}

SizeMix only(int bytes) { return {.entries = {{bytes, 1}}}; }

}  // namespace

PingPong::PingPong(const Scenario& scenario, std::function<void()> on_step)
    : on_step_(std::move(on_step)) {
  const Scenario defaults = Scenario::parse("");
  Scenario changed = scenario;
  for (const auto& [key, value, why] : kOverrides) {
    const Value before = changed.value(key);
    changed = changed.with(key, std::string(value), "the ping-pong for SimGrid");
    if (why == nullptr || before == defaults.value(key) || before == changed.value(key)) continue;
    warnings_.push_back(std::string(key) + " is taken as " + value + ": " + why);
  }
  config_ = changed.config();
  if (config_.traffic.empty()) config_.run.refuse("traffic", "a ping-pong needs a stream");
  if (config_.traffic.size() > 1) {
    warnings_.push_back("only the port and the app of the stream " + config_.traffic[0].name +
                        " are timed; the other streams are left out");
    config_.traffic.resize(1);
  }
  std::ranges::copy_if(config_.warnings, std::back_inserter(warnings_),
                       [](const std::string& text) { return !text.starts_with("traffic."); });
}

const NicConfig& PingPong::nic() const { return host().nics[config_.traffic[0].nic_index]; }

std::optional<double> PingPong::one_way_s(int size, bool patiently) const {
  Config config = config_;
  config.traffic[0].payload = only(size);
  const int most = std::clamp(kMostBytes / size, kFewestRounds, kMostRounds);
  const int fewest = patiently ? std::min(kPatientRounds, most)
                               : std::clamp(kUsualBytes / size, kFewestRounds, kUsualRounds);
  const int warm_rounds = std::min(kWarmRounds, fewest / 2);
  // Adaptive moderation settles by the clock, and not by rounds.
  const int port = config.traffic[0].nic_index;
  const bool adapts = nic().adaptive_rx || config.mirror.nics[port].adaptive_rx;
  const Time warm{adapts || patiently ? config.run.warmup : Duration{}};

  int rounds = 0;
  double sum = 0;
  double squares = 0;
  const Result result = follow(std::move(config), on_step_, [&](const Fate& fate) {
    if (fate.sequence < warm_rounds || fate.start < warm) return true;
    const double seconds = to_seconds(fate.end - fate.start);
    ++rounds;
    sum += seconds;
    squares += seconds * seconds;
    const double error = std::sqrt(std::max(squares - (sum * sum / rounds), 0.0)) / sum;
    return rounds < fewest || (rounds < most && error > kStandardError);
  });
  // The wait for a repair is a matter of chance, which a curve cannot hold.
  return result.number("tcp_segments_lost") > 0 ? std::nullopt : std::optional(sum / rounds / 2);
}

double PingPong::stream_bytes_per_s() const {
  constexpr int kSize = 1 << 20;
  constexpr int kSkipped = 32;
  constexpr int kTimed = 64;
  Config config = config_;
  TrafficConfig& traffic = config.traffic[0];
  traffic.payload = only(kSize);
  traffic.outstanding = 8;
  config.host.apps[traffic.app_index].reply = only(1);
  Time first{};
  Time last{};
  follow(std::move(config), on_step_, [&](const Fate& fate) {
    (fate.sequence <= kSkipped ? first : last) = fate.end;
    return fate.sequence < kSkipped + kTimed;
  });
  return double{kTimed} * kSize / to_seconds(last - first);
}

}  // namespace nicsim
