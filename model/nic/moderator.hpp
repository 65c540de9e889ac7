// Decides when one vector interrupts, for receive and transmit completions together.
//
// timer     the ethtool contract: usecs after the first completion, or at so many frames
// cqe       the same, but each received packet restarts the timer (mlx5's CQE mode)
// throttle  Intel's ITR: at once, but no sooner than usecs after the last interrupt
//
// Interrupting masks the vector. A throttle latches causes while masked, so it interrupts again
// even for packets that the poll has already taken; the timers look only at what is left.
#pragma once

#include "config/nic.hpp"
#include "nicsim/policy.hpp"

namespace nicsim {

struct CoalescingPair {
  Coalescing rx;
  Coalescing tx;
};

/// What applies to a direction that is not adaptive.
inline CoalescingPair fixed_coalescing(const NicConfig& nic) {
  const Duration tx_usecs = nic.tx_usecs == kAutoTime ? nic.rx_usecs : nic.tx_usecs;
  return {{nic.rx_usecs, nic.rx_frames}, {tx_usecs, nic.tx_frames}};
}

class Moderator {
 public:
  /// Completions that have not been signalled.
  struct Cause {
    int count = 0;
    Time first{};
    Time last{};
  };

  explicit Moderator(const NicConfig& nic);

  /// Takes effect at the next unmask().
  void set(const CoalescingPair& setting);

  /// The same at once, also for what is pending.
  void change(const CoalescingPair& setting, Time now) {
    set(setting);
    if (!masked_ && fire_at_ > now) decide(now);
  }

  /// The throttle's last interrupt was at this time, before the run.
  void resume_from(Time fired_at) { fired_at_ = fired_at; }

  void on_rx(Time now) { complete(rx_, now); }
  void on_tx(Time now) { complete(tx_, now); }
  /// Software asks for an interrupt.
  void trigger(Time now);

  /// kNever if nothing is pending.
  [[nodiscard]] Time fire_at() const { return fire_at_; }
  void fire();
  /// Takes what the rings still hold.
  void unmask(Time now, const Cause& rx, const Cause& tx);

  [[nodiscard]] Duration rx_usecs() const { return rx_.setting.usecs; }
  [[nodiscard]] bool masked() const { return masked_; }
  /// Whether the vector is masked by an interrupt that this direction asked for.
  [[nodiscard]] bool fired_for_rx() const { return masked_ && rx_.due <= fired_at_; }
  [[nodiscard]] bool fired_for_tx() const { return masked_ && tx_.due <= fired_at_; }
  [[nodiscard]] bool rx_pending() const { return rx_.cause.count > 0; }
  /// If not, on_rx() cannot change fire_at(), and may be called late.
  [[nodiscard]] bool awaits_arrivals() const {
    return !masked_ && (!rx_pending() || rx_.counts_each);
  }

  /// Arrivals that are sure not to bring the interrupt forward.
  [[nodiscard]] int harmless_arrivals() const {
    if (!masked_ && !rx_pending()) return 0;
    const int limit = rx_.setting.frames;
    return masked_ || limit == 0 ? INT32_MAX : std::max(limit - rx_.cause.count - 1, 0);
  }

 private:
  struct Direction {
    Coalescing setting;
    Cause cause;
    Time due = kNever;         ///< As of the last decision.
    bool counts_each = false;  ///< Completions after the first can change that.
  };

  void complete(Direction& direction, Time now) {
    direction.cause.last = now;
    if (direction.cause.count++ == 0) {
      direction.cause.first = now;
    } else if (!direction.counts_each) [[likely]] {
      return;
    }
    if (!masked_ && fire_at_ > now) decide(now);
  }

  void decide(Time now);
  [[nodiscard]] Time deadline(const Direction& direction) const;

  Moderation kind_;
  double stretch_;
  bool zero_is_no_delay_;
  int rx_clamp_;
  Direction rx_;
  Direction tx_;
  bool masked_ = false;
  bool triggered_ = false;
  Time fire_at_ = kNever;
  Time fired_at_ = Time{-24h};
};

}  // namespace nicsim
