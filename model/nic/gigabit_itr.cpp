// The adaptive rules of Intel's gigabit drivers, as in Linux 6.12. rx-usecs selects a mode.
#include <algorithm>
#include <cstdlib>

#include "nic/adaptive.hpp"

namespace nicsim {
namespace {

/// This mode allows the shortest delays. The default, 3, stops at 20,000 interrupts a second.
constexpr int kDynamicMode = 1;

// e1000_set_itr, which e1000e shares: each ring is in one of three classes, and the slower wins.
class E1000Itr final : public AdaptiveModeration {
 public:
  explicit E1000Itr(const NicConfig& nic)
      : mode_(nic.adaptive_mode), gigabit_(nic.speed.bits_per_s >= 1e9) {}

  void update(const ModerationSample& sample) override {
    if (mode_ == kSimplifiedMode) return follow_symmetry(sample);
    rx_ = reclassify(rx_, sample.rx);
    tx_ = reclassify(tx_, sample.tx);
    const std::int64_t wanted = gigabit_ ? std::min(rx_, tx_) : bulk;
    per_s_ = std::min(per_s_ + (wanted / 4), wanted);  // It rises in steps, and falls at once.
  }

  // The register counts 256 ns.
  [[nodiscard]] CoalescingPair setting() const override {
    const Duration period = 1'000'000'000 / (256 * per_s_) * 256ns;
    return {{period}, {period}};
  }

 private:
  static constexpr int kSimplifiedMode = 4;

  /// By their interrupts a second.
  enum Class : int { bulk = 4000, low_latency = 20000, lowest_latency = 70000 };

  // e1000_update_itr
  [[nodiscard]] Class reclassify(Class now, const Traffic& traffic) const {
    const auto [packets, bytes] = traffic;
    const Class quickest = mode_ == kDynamicMode ? lowest_latency : low_latency;
    now = std::min(now, quickest);
    if (packets == 0) return now;
    const std::int64_t size = bytes / packets;
    if (now == bulk) return bytes < 6000 || (bytes > 25000 && packets > 35) ? low_latency : bulk;
    if (size > 8000) return bulk;
    if (now == lowest_latency) return packets < 5 && bytes > 512 ? low_latency : now;
    const bool much = bytes > 10000;
    if (much ? packets < 10 || size > 1200 : size > 2000) return bulk;
    return (much ? packets > 35 : packets <= 2 && bytes < 512) ? quickest : now;
  }

  // e1000_watchdog looks at the last two seconds. Most runs are shorter, so this looks at the
  // whole.
  void follow_symmetry(const ModerationSample& sample) {
    bytes_ += sample.rx.bytes + sample.tx.bytes;
    imbalance_ += sample.rx.bytes - sample.tx.bytes;
    per_s_ = bytes_ == 0 ? 8000 : 2000 + (6000 * std::abs(imbalance_) / bytes_);
  }

  int mode_;
  bool gigabit_;
  Class rx_ = lowest_latency;
  Class tx_ = lowest_latency;
  std::int64_t per_s_ = low_latency;
  std::int64_t bytes_ = 0;
  std::int64_t imbalance_ = 0;
};

// igb_update_ring_itr, which igc shares: the delay follows the size of the frames. Their other
// rule, for a card without MSI-X, is left out.
class IgbItr final : public AdaptiveModeration {
 public:
  explicit IgbItr(const NicConfig& nic)
      : least_(nic.adaptive_mode == kDynamicMode ? 0 : 196),
        gigabit_(nic.speed.bits_per_s >= 1e9) {}

  void update(const ModerationSample& sample) override {
    const std::int64_t size = std::max(mean_size(sample.rx), mean_size(sample.tx));
    if (!gigabit_) {
      quarters_ = 980;
    } else if (size > 0) {
      const std::int64_t wire = std::min<std::int64_t>(size + kFcs + kPreambleAndGap, 3000);
      quarters_ = std::max(wire / (wire > 300 && wire < 1200 ? 3 : 2), least_);
    }
  }

  [[nodiscard]] CoalescingPair setting() const override {
    const Duration period = quarters_ / 4 * 1us;
    return {{period}, {period}};
  }

 private:
  static std::int64_t mean_size(const Traffic& traffic) {
    return traffic.packets == 0 ? 0 : traffic.bytes / traffic.packets;
  }

  std::int64_t least_;
  bool gigabit_;
  std::int64_t quarters_ = 648;  ///< Of a microsecond.
};

}  // namespace

std::unique_ptr<AdaptiveModeration> make_igb_itr(const NicConfig& nic) {
  return std::make_unique<IgbItr>(nic);
}

std::unique_ptr<AdaptiveModeration> make_e1000_itr(const NicConfig& nic) {
  return std::make_unique<E1000Itr>(nic);
}

}  // namespace nicsim
