#include "nicsim/simulation.hpp"

#include <chrono>

#include "config/limits.hpp"
#include "host/world.hpp"
#include "nicsim/scenario.hpp"
#include "report/report.hpp"
#include "report/trace/recorder.hpp"
#include "report/trace/tracer.hpp"
#include "run/auto_duration.hpp"
#include "run/capture/replays.hpp"
#include "run/helm.hpp"
#include "scenario/change.hpp"

namespace nicsim {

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
  if (world.ledger.holds_over(kMostInFlight)) {
    throw InputError(world.config.run.file + ": more than the limit of " +
                     std::to_string(kMostInFlight) +
                     " messages or packets are in flight; lower the queues' limits, the link's "
                     "delay or the rate");
  }
}

}  // namespace

class Simulation::Impl {
 public:
  Impl(Scenario scenario, Mode mode, std::function<void()> check_in, int threads = 0)
      : world(config_of(scenario, std::move(check_in)), mode, opener(), threads),
        helm(std::in_place, world, scenario),
        check_at_(longest_) {
    if (world.config.run.automatic) automatic.emplace(world, scenario.events());
  }
  Impl(Config config, Mode mode) : world(std::move(config), mode, opener()) {
    world.config.require_unsteered();
    world.config.run.require_fixed_duration();
  }

  /// The model cannot be entered twice, and an exception leaves it half-way through a step.
  void require_at_rest(const char* call) const {
    if (!advancing_) return;
    throw InputError(std::string(call) +
                     ": not allowed from the output callback or a policy, or after one has thrown");
  }
  Helm& require_helm(const char* call) {
    require_at_rest(call);
    if (!helm) throw InputError(std::string(call) + ": needs a simulation made from a scenario");
    return *helm;
  }

  // Where the slices end changes no result, so they can follow the wall clock.
  void advance_to(Time time, const std::function<void()>& progress) {
    using Wall = std::chrono::steady_clock;
    if (!progress) {
      step_to(time);
      return;
    }
    bool found_end = false;
    do {
      const Wall::time_point start = Wall::now();
      const Time until = std::min(world.engine.now() + slice_, time);
      found_end = step_to(until);
      if (Wall::now() - start >= 4ms) {
        slice_ = std::max<Duration>(slice_ / 2, 1us);
      } else if (until < time) {
        slice_ = std::min(slice_ * 2, longest_);
      }
      progress();
    } while (!found_end && world.engine.now() < time);
  }

  capture::Replays replays;
  World world;
  std::optional<Helm> helm;
  std::optional<Tracer> tracer;
  std::optional<AutoDuration> automatic;

 private:
  Config config_of(Scenario& scenario, std::function<void()> check_in) {
    Config config = replays.config_of(scenario);
    std::ranges::move(scenario::check_events(scenario, config),
                      std::back_inserter(config.warnings));
    if (check_in) config.check_in = std::move(check_in);
    return config;
  }
  OpenRecording opener() {
    return [this](const TrafficConfig& traffic) { return replays.open(world.config, traffic); };
  }

  /// Returns whether it stopped because an automatic duration found its end.
  bool step_to(Time time) {
    advancing_ = true;
    bool found_end = false;
    do {
      const Time look_at = automatic ? automatic->next() : kNever;
      const Time until = std::min({time, check_at_, look_at, helm ? helm->next() : kNever});
      if (tracer) tracer->follow_to(until);
      world.advance_to(until);
      // At fixed times, so that whether a run is refused does not follow the slices.
      if (until == check_at_) {
        limit_in_flight(world);
        check_at_ += longest_;
      }
      found_end = until == look_at && automatic->look();
      if (found_end) {
        helm->end_now();
        if (tracer) tracer->end_now();
      }
      if (helm && helm->next() == until) helm->act();
    } while (!found_end && world.engine.now() < time);
    advancing_ = false;
    return found_end;
  }

  bool advancing_ = false;
  Duration longest_ = longest_slice(world.config);
  Duration slice_ = 1us;
  Time check_at_ = kNever;
};

Simulation::Simulation(const Scenario& scenario, Mode mode)
    : impl_(std::make_unique<Impl>(scenario, mode, nullptr)),
      reader_(impl_->require_helm("Simulation").sampler.add_reader()) {}
Simulation::Simulation(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Simulation::Simulation(Config config, Mode mode)
    : impl_(std::make_unique<Impl>(std::move(config), mode)) {}
Simulation::Simulation(Simulation&&) noexcept = default;
Simulation& Simulation::operator=(Simulation&&) noexcept = default;
Simulation::~Simulation() = default;

Time Simulation::now() const { return impl_->world.engine.now(); }

Time Simulation::end() const {
  const RunConfig& run = impl_->world.config.run;
  const Time latest{run.warmup + run.duration};
  return impl_->automatic ? impl_->automatic->end().value_or(latest) : latest;
}

Time Simulation::next_deadline() const {
  return std::min(impl_->world.engine.next_deadline(), impl_->helm ? impl_->helm->next() : kNever);
}

void Simulation::advance_to(Time time, const std::function<void()>& progress) {
  impl_->require_at_rest("advance_to");
  if (time < now() || time > limits::kLatest) {
    throw InputError("advance_to: the time must lie between now() and 30 days");
  }
  impl_->advance_to(time, progress);
}

Sample Simulation::sample() { return impl_->require_helm("sample").sampler.take(reader_); }

void Simulation::set(const Settings& settings, const std::string& source) {
  impl_->require_helm("set").set(settings, source);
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
  std::vector<std::string> warnings = impl_->replays.warnings(impl_->world.config, now());
  if (impl_->automatic && impl_->automatic->warning()) {
    warnings.push_back(*impl_->automatic->warning());
  }
  return report(impl_->world.measure(), warnings);
}

Result run(const Scenario& scenario, const RunOptions& options) {
  double done = 0;
  std::function<void()> check_in;
  if (options.progress) check_in = [&] { options.progress(done); };
  if (options.jobs < 1) throw InputError("jobs: must be at least 1");
  const bool observed =
      options.trace.write || options.records != nullptr || options.series != nullptr;
  Simulation simulation(std::make_unique<Simulation::Impl>(scenario, options.mode, check_in,
                                                           observed ? 0 : options.jobs));
  Simulation::Impl& impl = *simulation.impl_;
  const Time end = simulation.end();
  if (options.trace.write) impl.tracer.emplace(impl.world, options.trace, end);
  if (options.series != nullptr) impl.require_helm("run").record(*options.series);
  std::optional<MessageRecorder> recorder;
  if (options.records != nullptr) recorder.emplace(impl.world);
  std::function<void()> progress;
  if (options.progress) {
    progress = [&] {
      done = impl.automatic ? impl.automatic->share_done()
                            : to_seconds(simulation.now() - Time{}) / to_seconds(end - Time{});
      options.progress(done);
    };
  }
  simulation.advance_to(end, progress);
  if (recorder) *options.records = std::move(*recorder).take();
  return simulation.result();
}

}  // namespace nicsim
