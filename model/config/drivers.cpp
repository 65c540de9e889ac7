#include "config/drivers.hpp"

#include <array>

namespace nicsim {

const DriverRules& rules_of(Driver driver) {
  static constexpr std::array<DriverRules, 7> kRules{{
      {.name = "generic"},
      {.name = "ixgbe",
       .moderation = Moderation::throttle,
       .udp_hash = HashFields::addresses,
       .ring = {64, 8192},
       .max_usecs = 1022us,
       .usecs_step = 2us,
       .usecs_stretch = 1.024,
       .max_queues = 64,
       .rss_entries = 128,
       .rss_queues = 16,
       .single_writeback_under = 10us,
       .takes_frames = false,
       .takes_tx_usecs = false,
       .usecs_1_is_adaptive = true,
       .lone_queue_blocks = true,
       .lro_needs_over = 6us},
      {.name = "i40e",
       .moderation = Moderation::throttle,
       .adaptive_rule = AdaptiveRule::i40e,
       .refill = Refill::half_ring,
       .ring = {64, 8160},
       .max_usecs = 8160us,
       .usecs_step = 2us,
       .takes_frames = false,
       .has_lro = false},
      {.name = "ice",
       .moderation = Moderation::throttle,
       .adaptive_rule = AdaptiveRule::ice,
       .refill = Refill::end_of_poll,
       .ring = {64, 8160},
       .max_usecs = 8160us,
       .usecs_step = 2us,
       .takes_frames = false,
       .has_lro = false},
      {.name = "mlx5",
       .moderation = Moderation::cqe,
       .adaptive_rule = AdaptiveRule::net_dim,
       .refill = Refill::end_of_poll,
       .ring = {64, 8192},
       .max_usecs = 4095us,
       .max_queues = 256,
       .maps_before_refill = true},
      {.name = "e1000",
       .moderation = Moderation::throttle,
       .ring = {48, 4096},
       .max_usecs = 10000us,
       .max_queues = 1,
       .takes_frames = false,
       .takes_tx_usecs = false,
       .lone_queue_blocks = true,
       .has_lro = false,
       .has_xdp = false,
       .has_adaptive = false},
      {.name = "veth", .has_lro = false},
  }};
  return kRules.at(static_cast<std::size_t>(driver));
}

}  // namespace nicsim
