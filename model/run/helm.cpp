#include "run/helm.hpp"

#include <boost/format.hpp>

#include "report/gauges.hpp"
#include "scenario/change.hpp"

namespace nicsim {

Helm::Helm(World& world, Scenario scenario)
    : sampler(world),
      world_(world),
      scenario_(std::move(scenario)),
      end_(world.config.run.warmup + world.config.run.duration) {
  const ControlConfig& control = world.config.control;
  if (!control.policy.chosen()) return;
  controller_ = control.policy.instance(Random(world.config.run.seed, "control")(), 0);
  control_ = {Time{control.period}, sampler.add_reader()};
}

void Helm::record(Series& series) {
  constexpr std::int64_t kMostFigures = 25'000'000;
  if (series.every() <= 0s) throw InputError("every: the interval must be longer than zero");
  most_rows_ = kMostFigures / std::ssize(gauges_of(world_.config));
  const std::int64_t rows = (end_ - Time{}) / series.every();
  if (rows > most_rows_ && !world_.config.run.automatic) {
    throw InputError("every: that gives " + std::to_string(rows) + " intervals, and this host's " +
                     "series may have " + std::to_string(most_rows_) + "; choose a longer one");
  }
  series_ = &series;
  row_ = {std::min(Time{series.every()}, end_), sampler.add_reader()};
}

void Helm::end_now() {
  end_ = world_.engine.now();
  if (series_ != nullptr) row_.next = end_;
}

void Helm::add_row() {
  const Time now = world_.engine.now();
  if ((now - Time{}) / series_->every() > most_rows_) {
    throw InputError("every: the run needs more than the " + std::to_string(most_rows_) +
                     " intervals that this host's series may have; choose a longer one");
  }
  series_->add(sampler.take(row_.reader));
  row_.next = now < end_ ? std::min(now + series_->every(), end_) : kNever;
}

Time Helm::next() const {
  const std::vector<Event>& events = scenario_.events();
  return std::min(
      {row_.next, control_.next, events_done_ < events.size() ? events[events_done_].at : kNever});
}

void Helm::act() {
  const Time now = world_.engine.now();
  if (row_.next == now) add_row();
  if (control_.next == now) control();
  while (events_done_ < scenario_.events().size() && scenario_.events()[events_done_].at == now) {
    const Event& event = scenario_.events()[events_done_++];
    set(event.set, event.source);
  }
}

void Helm::control() {
  const Time now = std::exchange(control_.next, control_.next + world_.config.control.period);
  const Sample sample = sampler.take(control_.reader);
  world_.config.control.policy.guarded(now, [&] { set(controller_->update(sample), "update"); });
}

std::vector<std::string> Helm::warnings_after(const Config& next) const {
  std::vector<std::string> warnings = world_.config.warnings;
  const auto add = [&](const std::string& text) {
    const auto says_it = [&](const std::string& known) { return known.ends_with(text); };
    if (std::ranges::any_of(warnings, says_it)) return;
    const double ms = to_us(world_.engine.now() - Time{}) / 1000;
    warnings.push_back((boost::format("at %g ms: %s") % ms % text).str());
  };
  std::ranges::for_each(next.warnings, add);
  for (std::size_t i = 0; i < next.host.nics.size(); ++i) {
    const NicConfig& nic = next.host.nics[i];
    if (!nic.resets_from(world_.config.host.nics[i]) || nic.given.contains("reset_time")) continue;
    add("the change takes " + nic.name + "'s link down for an assumed second; give " + nic.prefix +
        "reset_time");
  }
  return warnings;
}

void Helm::set(const Settings& settings, const std::string& source) {
  if (settings.empty() || settings == last_set_) return;
  auto [scenario, next, effects] = scenario::change_of(scenario_, world_.config, settings, source);
  if (effects.qdisc && next.host.qdisc.kind == QdiscKind::policy) {
    throw InputError(source + ": during a run, a qdisc of your own cannot be changed");
  }
  next.warnings = warnings_after(next);
  world_.reconfigure(std::move(next), effects);
  scenario_ = std::move(scenario);
  last_set_ = settings;
}

}  // namespace nicsim
