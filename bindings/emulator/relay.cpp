#include "relay.hpp"

#include <poll.h>
#include <sys/prctl.h>

#include <algorithm>

#include "packet/packet.hpp"

namespace nicsim::emulator {
namespace {

/// Waking takes tens of microseconds, so the loop spins for this long before an output is due. It
/// also does after any frame, since an answer often follows.
constexpr Duration kSpinFor = 100us;
constexpr Duration kLongestSleep = 100ms;
/// The most that the model simulates between two looks at the devices and the signals.
constexpr Duration kLongestStep = 1ms;
/// A p99 of lateness above this draws a warning.
constexpr Duration kTolerance = 100us;
constexpr std::size_t kLargestFrame = 1U << 17U;
/// Roughly what keeping a frame takes besides its bytes.
constexpr std::size_t kFrameOverhead = 128;

std::string whole_us(Duration duration) { return std::to_string(duration / 1us) + " us"; }

}  // namespace

Relay::Relay(Duplex duplex, const Tap& host, const Tap& peer, const RelayOptions& options)
    : options_(options),
      mtu_(duplex.mtu),
      model_(std::move(duplex.config)),
      pool_({.largest_required_pool_block = kLargestFrame}),
      ways_{direction(std::move(duplex.to_host), peer, host),
            direction(std::move(duplex.to_peer), host, peer)},
      buffer_(kLargestFrame) {
  model_.on_output([this](const Fate& fate) { on_fate(fate); });
}

Relay::Direction Relay::direction(Route route, const Tap& from, const Tap& to) {
  return {std::move(route), from, to, decltype(Direction::in_model)(&pool_),
          decltype(Direction::due)(&pool_)};
}

Time Relay::wall() const { return Time{std::chrono::steady_clock::now() - start_}; }

/// As near to `time` as one step goes. A model that is slower than the clock falls behind.
Time Relay::reachable(Time time) const {
  const Time quiet_until = std::min(std::max(model_.next_deadline(), model_.now()), time);
  return std::min({time, quiet_until + kLongestStep, Time{options_.duration}});
}

/// No frame is due before this.
Time Relay::next_output() const {
  Time next = kNever;
  for (const Direction& way : ways_) {
    if (!way.in_model.empty()) next = std::min(next, model_.next_deadline());
    if (!way.due.empty()) next = std::min(next, way.due.front().first);
  }
  return next;
}

bool Relay::take(Direction& way) {
  const Time before = wall();
  const Bytes frame = way.from.read(buffer_);
  if (frame.empty()) {
    way.seen_empty = before;
    return false;
  }
  const Time now = wall();  // The process may have been held up since `before`.
  ++way.read;
  const std::optional<std::uint32_t> conversation = flows_.number_of(frame);
  if (!conversation) {
    ++way.bypassed;
    way.write(frame);
    return true;
  }
  if (way.bytes_held + frame.size() + kFrameOverhead > options_.buffer_bytes) {
    ++way.no_room;
    return true;
  }
  way.bytes_held += frame.size() + kFrameOverhead;
  way.in_model.try_emplace(way.injected++, frame.begin(), frame.end());

  const int length = static_cast<int>(frame.size());
  oversize_ += static_cast<int>(length > mtu_ + kEthernetHeader);
  unread_.add(now - way.seen_empty);
  model_.inject(reachable(now),
                {.stream = way.route.stream,
                 .flow = static_cast<int>(*conversation % static_cast<unsigned>(way.route.flows)),
                 .payload = std::clamp(length - kUdpHeaders, 0, way.route.max_payload)});
  return true;
}

void Relay::on_fate(const Fate& fate) {
  for (Direction& way : ways_) {
    if (fate.stream != way.route.stream) continue;
    auto entry = way.in_model.extract(fate.sequence);
    if (fate.dropped_at.empty()) {
      way.due.emplace_back(fate.end + way.route.last_link + options_.margin,
                           std::move(entry.mapped()));
    } else {
      ++way.dropped;
      way.bytes_held -= entry.mapped().size() + kFrameOverhead;
    }
  }
}

bool Relay::release(Direction& way) {
  if (way.due.empty()) return false;
  const auto& [time, frame] = way.due.front();
  const Duration late = wall() - time;
  if (late < 0s) return false;
  late_.add(late);
  way.write(frame);
  way.bytes_held -= frame.size() + kFrameOverhead;
  way.due.pop_front();
  return true;
}

/// Until then, a frame or a signal. False if nothing reads standard output any more.
bool Relay::sleep(Time until) {
  std::array<pollfd, 3> watched{
      {{ways_[0].from.fd(), POLLIN, 0}, {ways_[1].from.fd(), POLLIN, 0}, {STDOUT_FILENO, 0, 0}}};
  const Time now = wall();
  const timespec timeout{0, std::max(until - now, Duration{}) / 1ns};
  ppoll(watched.data(), watched.size(), &timeout, nullptr);
  if (until > now) {
    // A frame would have ended the sleep, so one can have waited only before it or as it overran.
    const Duration asleep = std::min(wall(), until) - now;
    for (Direction& way : ways_) way.seen_empty += asleep;
  }
  return watched[2].revents == 0;
}

void Relay::run(const volatile std::sig_atomic_t& stop) {
  prctl(PR_SET_TIMERSLACK, 1UL);
  start_ = std::chrono::steady_clock::now();
  const Time end{options_.duration};
  Time active{};
  Time slept{};
  while (stop == 0 && stopped_ < end) {
    bool moved = false;
    for (Direction& way : ways_) moved |= take(way);
    model_.advance_to(reachable(wall()));
    for (Direction& way : ways_) moved |= release(way);

    const Time now = stopped_ = wall();
    if (moved) active = now;
    // Simulated load is followed step by step, so that a frame finds the model nearly up to date.
    const Time step = std::min(model_.next_deadline(), now + kLongestSleep) + kLongestStep;
    Time wake = std::min({next_output() - kSpinFor, step, end});
    if (options_.spin || now < active + kSpinFor) wake = now;
    if (wake <= now && now < slept + kLongestSleep) continue;
    if (!sleep(wake)) return;
    slept = now;
  }
}

std::vector<std::string> Relay::doubts(std::int64_t lost) const {
  std::vector<std::string> found;
  const std::string behind = "the emulator could not keep up: ";
  if (const Duration lag = stopped_ - model_.now(); lag > kLongestSleep) {
    found.push_back(behind + "the model ended " + whole_us(lag) + " behind the clock");
  }
  if (late_.count() > 0 && late_.quantile(0.99) > kTolerance) {
    found.push_back(behind + "1% of frames left over " + whole_us(late_.quantile(0.99)) + " late");
  }
  if (unread_.count() > 0 && unread_.quantile(0.99) > kTolerance) {
    found.push_back(behind + "1% of frames may have waited over " +
                    whole_us(unread_.quantile(0.99)) + " to be read");
  }
  if (lost > 0) {
    found.push_back(std::to_string(lost) + " frames were lost outside the model");
  }
  if (const int flows = ways_[0].route.flows; flows_.conversations() > flows) {
    found.push_back(std::to_string(flows_.conversations()) +
                    " real conversations had to share flows, since traffic.flows is " +
                    std::to_string(flows) + "; leave it out to keep them apart");
  }
  if (oversize_ > 0) {
    found.push_back(std::to_string(oversize_) + " frames were too long for the model's MTU, " +
                    std::to_string(mtu_) + "; set nic.mtu to that of the devices");
  }
  return found;
}

Result Relay::result() const {
  Result result = model_.result();
  const auto add = [&](const std::string& key, Value value) {
    result.figures.push_back({"emulator." + key, std::move(value)});
  };
  add("elapsed_s", to_seconds(stopped_ - Time{}));
  add("margin_us", to_us(options_.margin));
  for (const auto& [name, times] : {std::pair{"late_us.", &late_}, {"unread_us.", &unread_}}) {
    for (const auto& [quantile, share] :
         {std::pair{"p50", 0.5}, {"p90", 0.9}, {"p99", 0.99}, {"p99_9", 0.999}}) {
      add(name + std::string(quantile),
          times->count() > 0 ? Value{to_us(times->quantile(share))} : Value{});
    }
    add(name + std::string("max"), times->count() > 0 ? Value{to_us(times->max())} : Value{});
  }

  std::int64_t lost = 0;
  for (const Direction& way : ways_) {
    const std::string prefix = way.route.name + ".";
    const std::optional<std::int64_t> overflows = way.from.overflows();
    add(prefix + "read", way.read);
    add(prefix + "written", way.written);
    add(prefix + "dropped", way.dropped);
    add(prefix + "in_flight", std::int64_t{std::ssize(way.in_model) + std::ssize(way.due)});
    add(prefix + "bypassed", way.bypassed);
    add(prefix + "lost.tap_queue", overflows ? Value{*overflows} : Value{});
    add(prefix + "lost.buffer", way.no_room);
    add(prefix + "lost.write", way.refused);
    lost += overflows.value_or(0) + way.no_room + way.refused;
  }
  add("lost", lost);

  Value& warnings = std::ranges::find(result.figures, "warnings", &Figure::key)->value;
  for (std::string& text : doubts(lost))
    std::get<ValueList>(warnings).emplace_back(std::move(text));
  return result;
}

}  // namespace nicsim::emulator
