// mlx4_en_auto_moderation (Linux 6.12): no delay, unless large frames come at a high rate.
//
// The driver looks four times a second, and a run stands for a host that has had its load for
// longer than that. So the first look comes after 1 ms, and the interval doubles until it is the
// driver's.
#include <algorithm>

#include "nic/adaptive.hpp"

namespace nicsim {
namespace {

class Mlx4Moderation final : public AdaptiveModeration {
 public:
  explicit Mlx4Moderation(const NicConfig& nic) : setting_(fixed_coalescing(nic)) {
    setting_.rx.usecs = 0s;
  }

  void update(const ModerationSample& sample) override {
    seen_.packets += sample.rx.packets;
    seen_.bytes += sample.rx.bytes;
    const Duration elapsed = sample.now - looked_at_;
    if (elapsed < interval_) return;
    const double rate = static_cast<double>(seen_.packets) / to_seconds(elapsed);
    const double share = std::clamp((rate - kLowRate) / (kHighRate - kLowRate), 0.0, 1.0);
    const bool large = seen_.packets > 0 && seen_.bytes / seen_.packets > 256;
    setting_.rx.usecs = large ? static_cast<int>(128 * share) * 1us : 0us;
    seen_ = {};
    looked_at_ = sample.now;
    interval_ = std::min<Duration>(2 * interval_, 250ms);
  }

  [[nodiscard]] CoalescingPair setting() const override { return setting_; }

 private:
  static constexpr double kLowRate = 400e3;
  static constexpr double kHighRate = 450e3;

  CoalescingPair setting_;
  Traffic seen_;
  Time looked_at_{};
  Duration interval_ = 1ms;
};

}  // namespace

std::unique_ptr<AdaptiveModeration> make_mlx4_moderation(const NicConfig& nic) {
  return std::make_unique<Mlx4Moderation>(nic);
}

}  // namespace nicsim
