// Adaptive interrupt moderation: a driver picks the next delay each time it unmasks.
#pragma once

#include <memory>

#include "nic/moderator.hpp"

namespace nicsim {

/// What the driver has cleaned from one ring since the last update.
struct Traffic {
  std::int64_t packets = 0;
  std::int64_t bytes = 0;
};

struct ModerationSample {
  Time now{};
  std::int64_t jiffies = 0;
  Traffic rx;
  Traffic tx;
  /// Whether that direction asked for the interrupt that this poll follows.
  bool rx_event = true;
  bool tx_event = true;
};

class AdaptiveModeration {
 public:
  AdaptiveModeration() = default;
  AdaptiveModeration(const AdaptiveModeration&) = delete;
  AdaptiveModeration& operator=(const AdaptiveModeration&) = delete;
  virtual ~AdaptiveModeration() = default;

  virtual void update(const ModerationSample& sample) = 0;
  [[nodiscard]] virtual CoalescingPair setting() const = 0;
};

std::unique_ptr<AdaptiveModeration> make_ixgbe_itr(const NicConfig& nic);
std::unique_ptr<AdaptiveModeration> make_i40e_itr(const NicConfig& nic);
std::unique_ptr<AdaptiveModeration> make_e1000_itr(const NicConfig& nic);
std::unique_ptr<AdaptiveModeration> make_igb_itr(const NicConfig& nic);
std::unique_ptr<AdaptiveModeration> make_mlx4_moderation(const NicConfig& nic);
std::unique_ptr<AdaptiveModeration> make_net_dim(const NicConfig& nic);
std::unique_ptr<AdaptiveModeration> make_user_moderation(const NicConfig& nic, std::uint64_t seed,
                                                         int queue);

}  // namespace nicsim
