#include "nic/moderator.hpp"

#include <algorithm>
#include <utility>

namespace nicsim {

Moderator::Moderator(const NicConfig& nic)
    : kind_(nic.moderation),
      stretch_(nic.driver.usecs.stretch),
      zero_is_no_delay_(nic.driver.usecs.zero_is_no_delay),
      rx_clamp_(nic.driver.frames.rx_clamp) {}

void Moderator::set(const CoalescingPair& setting) {
  rx_.setting = {scaled(setting.rx.usecs, stretch_), setting.rx.frames};
  tx_.setting = {scaled(setting.tx.usecs, stretch_), setting.tx.frames};
  if (rx_clamp_ > 0) rx_.setting.frames = std::clamp(setting.rx.frames, 1, rx_clamp_);
  rx_.counts_each = rx_.setting.frames > 0 || kind_ == Moderation::cqe;
  tx_.counts_each = tx_.setting.frames > 0;
}

Time Moderator::deadline(const Direction& direction) const {
  const auto& [usecs, frames] = direction.setting;
  const Cause& cause = direction.cause;
  if (cause.count == 0) return kNever;
  if (frames > 0 && cause.count >= frames) return cause.last;
  if (frames > 0 && usecs == 0s && !zero_is_no_delay_) return kNever;  // Zero disables a term.
  if (kind_ == Moderation::throttle) return fired_at_ + usecs;
  const bool restarts = kind_ == Moderation::cqe && &direction == &rx_;
  return (restarts ? cause.last : cause.first) + usecs;
}

void Moderator::decide(Time now) {
  rx_.due = deadline(rx_);
  tx_.due = deadline(tx_);
  const Time due = std::min(rx_.due, tx_.due);
  fire_at_ = triggered_ || due < now ? now : due;
}

void Moderator::trigger(Time now) {
  triggered_ = true;
  if (!masked_ && fire_at_ > now) decide(now);
}

void Moderator::fire() {
  if (fire_at_ != kNever) fired_at_ = fire_at_;
  fire_at_ = kNever;
  masked_ = true;
  triggered_ = false;
  // A timer that runs is taken to end in an event of its own, even if the other's comes first.
  for (Direction* each : {&rx_, &tx_}) {
    if (std::exchange(each->cause.count, 0) > 0) each->due = fired_at_;
  }
}

void Moderator::unmask(Time now, const Cause& rx, const Cause& tx) {
  masked_ = false;
  if (kind_ != Moderation::throttle) {
    rx_.cause = rx;
    tx_.cause = tx;
  }
  if (rx_.cause.count > 0 || tx_.cause.count > 0 || triggered_) decide(now);
}

}  // namespace nicsim
