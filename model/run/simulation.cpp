#include "nicsim/simulation.hpp"

#include <chrono>

#include "config/limits.hpp"
#include "host/world.hpp"
#include "nicsim/scenario.hpp"
#include "report/report.hpp"
#include "report/trace/recorder.hpp"
#include "report/trace/tracer.hpp"
#include "run/capture/replays.hpp"

namespace nicsim {

class Simulation::Impl {
 public:
  Impl(const Scenario& scenario, Mode mode) : world(replays.config_of(scenario), mode, opener()) {}
  Impl(Config config, Mode mode, capture::Replays surveyed = {})
      : replays(std::move(surveyed)), world(std::move(config), mode, opener()) {}

  /// The model cannot be entered twice, and an exception leaves it half-way through a step.
  void require_at_rest(const std::string& call) const {
    if (!advancing) return;
    throw InputError(call + ": not allowed from the output callback, or after it has thrown");
  }

  bool advancing = false;
  capture::Replays replays;
  World world;

 private:
  OpenRecording opener() {
    return [this](const TrafficConfig& traffic) { return replays.open(world.config, traffic); };
  }
};

Simulation::Simulation(const Scenario& scenario, Mode mode)
    : impl_(std::make_unique<Impl>(scenario, mode)) {}
Simulation::Simulation(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Simulation::Simulation(Config config, Mode mode)
    : impl_(std::make_unique<Impl>(std::move(config), mode)) {}
Simulation::Simulation(Simulation&&) noexcept = default;
Simulation& Simulation::operator=(Simulation&&) noexcept = default;
Simulation::~Simulation() = default;

Time Simulation::now() const { return impl_->world.engine.now(); }

Time Simulation::end() const {
  const RunConfig& run = impl_->world.config.run;
  return Time{run.warmup + run.duration};
}

Time Simulation::next_deadline() const { return impl_->world.engine.next_deadline(); }

void Simulation::advance_to(Time time) {
  impl_->require_at_rest("advance_to");
  if (time < now() || time > limits::kLatest) {
    throw InputError("advance_to: the time must lie between now() and 30 days");
  }
  impl_->advancing = true;
  impl_->world.advance_to(time);
  impl_->advancing = false;
}

void Simulation::inject(Time time, const Injection& message) {
  const Config& config = impl_->world.config;
  if (message.stream < 0 || message.stream >= std::ssize(config.traffic) ||
      config.traffic[message.stream].pattern != Pattern::injected) {
    throw InputError("inject: the stream must be one whose pattern is \"injected\"");
  }
  const TrafficConfig& traffic = config.traffic[message.stream];
  if (message.flow < 0 || message.flow >= traffic.flows) {
    throw InputError("inject: the flow must be below " + traffic.prefix + "flows");
  }
  if (message.payload < static_cast<int>(traffic.tcp) || message.payload > traffic.max_payload) {
    throw InputError("inject: this stream's payload must be from " +
                     std::to_string(static_cast<int>(traffic.tcp)) + " to " +
                     std::to_string(traffic.max_payload) + " bytes");
  }
  advance_to(time);
  impl_->world.dispatcher(message.stream).inject(message.flow, message.payload);
}

void Simulation::on_output(std::function<void(const Fate&)> callback) {
  impl_->require_at_rest("on_output");
  if (!callback) {
    impl_->world.ledger.observe_all({});
    return;
  }
  impl_->world.ledger.observe_all(
      [callback = std::move(callback)](const Message& message, Time when, bool lost) {
        callback({message.flow->stream, message.flow->index, message.sequence, message.origin, when,
                  lost ? kPlaceNames.at(static_cast<std::size_t>(message.lost_in)) : ""});
      });
}

Result Simulation::result() const {
  impl_->require_at_rest("result");
  const Measurement measurement = impl_->world.measure();
  return report(measurement, impl_->replays.warnings(impl_->world.config, now()));
}

namespace {

/// A quiet spell lengthens the slices, and the next may be as busy as the links and cores allow.
Duration longest_slice(const Config& config) {
  constexpr double kMostEvents = 1e6;
  constexpr double kBitsPerSmallestFrame = 672;
  constexpr double kEventsPerCoreSecond = 5e6;
  double per_second = kEventsPerCoreSecond * config.host.cpu.cores;
  for (const NicConfig& nic : config.host.nics) {
    per_second += nic.speed.bits_per_s / kBitsPerSmallestFrame;
  }
  const std::chrono::duration<double> longest{kMostEvents / per_second};
  return std::clamp<Duration>(std::chrono::duration_cast<Duration>(longest), 1us, 20ms);
}

/// A queue's limit costs nothing until it fills, so only a run shows that memory would run out.
void limit_in_flight(const World& world) {
  constexpr std::int64_t kMostInFlight = 4'000'000;
  if (std::max(world.ledger.messages_alive(), world.ledger.packets_alive()) > kMostInFlight) {
    throw InputError(world.config.run.file + ": more than the limit of " +
                     std::to_string(kMostInFlight) +
                     " messages or packets are in flight; lower the queues' limits, the link's "
                     "delay or the rate");
  }
}

}  // namespace

Result run(const Scenario& scenario, const RunOptions& options) {
  using Wall = std::chrono::steady_clock;
  double done = 0;
  capture::Replays replays;
  Config config = replays.config_of(scenario);
  if (options.progress) config.check_in = [&] { options.progress(done); };
  const Duration longest = longest_slice(config);
  Simulation simulation(
      std::make_unique<Simulation::Impl>(std::move(config), options.mode, std::move(replays)));
  const Time end = simulation.end();
  std::optional<Tracer> tracer;
  if (options.trace.write) tracer.emplace(simulation.impl_->world, options.trace, end);
  std::optional<MessageRecorder> recorder;
  if (options.records != nullptr) recorder.emplace(simulation.impl_->world);
  const auto advance_to = [&](Time time) {
    if (tracer) tracer->follow_to(time);
    simulation.advance_to(time);
  };
  // Where the slices end changes no result, so they can follow the wall clock.
  Duration slice = options.progress ? 1us : longest;
  // The limit is checked at fixed times, so that whether a run is refused does not follow it.
  for (Time check = Time{longest}; simulation.now() < end;) {
    const Wall::time_point start = Wall::now();
    advance_to(std::min({simulation.now() + slice, check, end}));
    if (simulation.now() == check) {
      limit_in_flight(simulation.impl_->world);
      check += longest;
    }
    if (!options.progress) continue;
    slice = std::clamp<Duration>(Wall::now() - start < 4ms ? slice * 2 : slice / 2, 1us, longest);
    done = to_seconds(simulation.now() - Time{}) / to_seconds(end - Time{});
    options.progress(done);
  }
  advance_to(end);
  if (recorder) *options.records = std::move(*recorder).take();
  return simulation.result();
}

}  // namespace nicsim
