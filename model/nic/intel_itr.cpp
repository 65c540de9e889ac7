// The adaptive rules of ixgbe (ixgbe_update_itr) and i40e (i40e_update_itr), as in Linux 6.12.
#include <algorithm>
#include <utility>

#include "nic/adaptive.hpp"

namespace nicsim {
namespace {

constexpr int kStartUsecs = 50;
constexpr int kMaxUsecs = 126;

/// One ring's wish. A latency-flagged wish yields to any other.
struct Proposal {
  bool latency = true;
  int usecs = kMaxUsecs;

  auto operator<=>(const Proposal&) const = default;
};

bool looks_interactive(const Traffic& traffic) {
  return traffic.packets > 0 && traffic.packets < 4 && traffic.bytes < 9000;
}

/// The drivers' piecewise estimate of the wire time that a socket buffer's worth of packets takes.
/// They differ for small packets only.
int size_weight(const Traffic& traffic, int small_offset, int small_up_to) {
  const auto size = static_cast<int>(traffic.bytes / traffic.packets);
  if (size <= small_up_to) return (40 * std::max(size, 60)) + small_offset;
  if (size <= 1084) return (15 * size) + 11452;
  return std::min((5 * size) + 22420, 32256);
}

int even_usecs(int weight, int divisor) { return 2 * ((weight + divisor - 1) / divisor); }

/// Tells whether two or more ticks have passed since it was last asked.
class Staleness {
 public:
  bool check(std::int64_t jiffies) { return jiffies - std::exchange(last_, jiffies) >= 2; }

 private:
  std::int64_t last_ = -2;
};

class IxgbeItr final : public AdaptiveModeration {
 public:
  explicit IxgbeItr(const NicConfig& nic) : gigabit_(nic.speed.bits_per_s < 2.5e9) {}

  void update(const ModerationSample& sample) override {
    const bool stale = staleness_.check(sample.jiffies);
    rx_ = stale ? Proposal{true, kMinUsecs} : propose(sample.rx, rx_);
    tx_ = stale ? Proposal{true, kMinUsecs} : propose(sample.tx, tx_);
    usecs_ = std::min(rx_, tx_).usecs;
  }

  // Halving can leave an odd value, which the driver remembers and the register cannot hold.
  [[nodiscard]] CoalescingPair setting() const override {
    const Duration usecs = usecs_ / 2 * 2us;
    return {{usecs}, {usecs}};
  }

 private:
  static constexpr int kMinUsecs = 10;

  [[nodiscard]] Proposal propose(const Traffic& traffic, Proposal previous) const {
    const int longer = std::min(usecs_ + 2, kMaxUsecs);
    if (traffic.packets == 0) return {previous.latency, longer};
    const bool latency = looks_interactive(traffic);
    if (!latency) {
      if (traffic.packets < 48) return {false, longer};
      if (traffic.packets < 96) return {false, usecs_};
      if (traffic.packets < 256) return {false, std::max(usecs_ / 2, kMinUsecs)};
    }
    const int weight = size_weight(traffic, 2720, 316) / (latency ? 2 : 1);
    return {latency, gigabit_ ? even_usecs(std::min(weight, 8064), 128) : even_usecs(weight, 512)};
  }

  bool gigabit_;
  Staleness staleness_;
  Proposal rx_;
  Proposal tx_;
  int usecs_ = kStartUsecs;
};

class I40eItr final : public AdaptiveModeration {
 public:
  explicit I40eItr(const NicConfig& nic)
      : divisor_(divisor_for(nic.speed)),
        rx_(nic.adaptive_rx, nic.rx_usecs),
        tx_(nic.adaptive_tx, fixed_coalescing(nic).tx.usecs) {}

  void update(const ModerationSample& sample) override {
    const bool stale = staleness_.check(sample.jiffies);
    if (stale) {
      tx_.aim_at({true, kMaxUsecs});
      rx_.aim_at({true, kMinUsecs});
    } else if (hold_ == 0) {
      tx_.aim_at(propose_tx(sample.tx));
      rx_.aim_at(propose(sample.rx, rx_.target, true));
    }
    write_one_register();
  }

  [[nodiscard]] CoalescingPair setting() const override {
    return {{rx_.current.usecs * 1us}, {tx_.current.usecs * 1us}};
  }

 private:
  static constexpr int kMinUsecs = 2;

  struct Ring {
    Ring(bool adaptive, Duration fixed)
        : adaptive(adaptive),
          current{false, adaptive ? kStartUsecs : static_cast<int>(fixed / 1us)},
          target(current) {}

    bool adaptive;
    Proposal current;
    Proposal target;

    void aim_at(Proposal proposal) {
      if (adaptive) target = proposal;
    }

    /// The driver keeps the flag above the delay in one word, so a change of mode outweighs any
    /// other.
    [[nodiscard]] int change() const {
      const int mode = static_cast<int>(target.latency) - static_cast<int>(current.latency);
      return (0x8000 * mode) + target.usecs - current.usecs;
    }
  };

  static int divisor_for(BitRate speed) {
    if (speed.bits_per_s >= 40e9) return 2048;
    if (speed.bits_per_s >= 20e9) return 1024;
    return speed.bits_per_s >= 2.5e9 ? 512 : 64;
  }

  // Sending in bulk keeps the receive side out of latency mode, until both delays have topped out.
  [[nodiscard]] Proposal propose_tx(const Traffic& traffic) const {
    const bool topped_out = tx_.target.usecs == kMaxUsecs && rx_.target.usecs == kMaxUsecs;
    if (traffic.packets < 4 && topped_out) return {true, kMaxUsecs};
    return propose(traffic, {tx_.target.latency && traffic.packets <= 32, tx_.target.usecs}, false);
  }

  [[nodiscard]] Proposal propose(const Traffic& traffic, Proposal previous, bool is_rx) const {
    const std::int64_t packets = traffic.packets;
    const bool latency = is_rx && tx_.target.latency && looks_interactive(traffic);
    if (!latency && packets < 56) {
      return {previous.latency, std::min(previous.usecs + 2, kMaxUsecs)};
    }
    if (!latency && packets <= 256) {
      const int shorter = std::min(rx_.current, tx_.current).usecs;
      return {false, packets <= 112 ? shorter : std::max(shorter / 4 * 2, kMinUsecs)};
    }
    const int weight = size_weight(traffic, 1696, 380) / (latency ? 2 : 1);
    return {latency, std::min(even_usecs(weight, divisor_), kMaxUsecs)};
  }

  // Lowering the receive delay comes first, and the larger change otherwise.
  void write_one_register() {
    const int rx_change = rx_.change();
    const int tx_change = tx_.change();
    if (rx_change == 0 && tx_change == 0) {
      hold_ = std::max(hold_ - 1, 0);
      return;
    }
    Ring& ring = rx_change >= 0 && (tx_change < 0 || tx_change > rx_change) ? tx_ : rx_;
    ring.current = ring.target;
    hold_ = 3;
  }

  int divisor_;
  Staleness staleness_;
  Ring rx_;
  Ring tx_;
  int hold_ = 0;  ///< Interrupts for which the targets stay as they are.
};

}  // namespace

std::unique_ptr<AdaptiveModeration> make_ixgbe_itr(const NicConfig& nic) {
  return std::make_unique<IxgbeItr>(nic);
}

std::unique_ptr<AdaptiveModeration> make_i40e_itr(const NicConfig& nic) {
  return std::make_unique<I40eItr>(nic);
}

}  // namespace nicsim
