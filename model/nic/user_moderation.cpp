// Runs a user's ModerationPolicy in the place of a driver's adaptive rule.
#include "config/limits.hpp"
#include "nic/adaptive.hpp"

namespace nicsim {
namespace {

class UserModeration final : public AdaptiveModeration {
 public:
  UserModeration(const NicConfig& nic, std::uint64_t seed, int queue)
      : choice_(nic.policy), tx_frames_(nic.tx_frames), policy_(choice_.instance(seed, queue)) {
    take(choice_.guarded(Time{}, [&] { return policy_->start({nic.rx_usecs, nic.rx_frames}); }));
  }

  void update(const ModerationSample& sample) override {
    const Duration elapsed = sample.now - std::exchange(updated_at_, sample.now);
    const QueueActivity activity{sample.now,      elapsed,           sample.rx.packets,
                                 sample.rx.bytes, sample.tx.packets, sample.tx.bytes};
    take(choice_.guarded(sample.now, [&] { return policy_->update(activity); }));
  }

  [[nodiscard]] CoalescingPair setting() const override { return {rx_, {rx_.usecs, tx_frames_}}; }

 private:
  static constexpr int kMostFrames = 65536;

  void take(const Coalescing& setting) {
    if (setting.usecs < 0s || setting.usecs > limits::kShort.max) {
      choice_.refuse(updated_at_, "it chose " + std::to_string(to_us(setting.usecs)) +
                                      " usecs; allowed: 0 to " +
                                      std::to_string(limits::kShort.max / 1us));
    }
    if (setting.frames < 0 || setting.frames > kMostFrames) {
      choice_.refuse(updated_at_, "it chose " + std::to_string(setting.frames) +
                                      " frames; allowed: 0 to " + std::to_string(kMostFrames));
    }
    rx_ = setting;
  }

  const PolicyChoice<ModerationPolicy>& choice_;
  int tx_frames_;
  std::unique_ptr<ModerationPolicy> policy_;
  Coalescing rx_;
  Time updated_at_{};
};

}  // namespace

std::unique_ptr<AdaptiveModeration> make_user_moderation(const NicConfig& nic, std::uint64_t seed,
                                                         int queue) {
  return std::make_unique<UserModeration>(nic, seed, queue);
}

}  // namespace nicsim
