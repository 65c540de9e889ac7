// How drivers differ, as data. Follows Linux 6.12.
#pragma once

#include <string_view>

#include "config/nic.hpp"

namespace nicsim {

enum class Refill { every_16, half_ring, end_of_poll };

struct DriverRules {
  std::string_view name;
  Moderation moderation = Moderation::timer;
  AdaptiveRule adaptive_rule = AdaptiveRule::ixgbe;
  Refill refill = Refill::every_16;
  HashFields udp_hash = HashFields::addresses_and_ports;
  Range<int> ring{2, 65536};
  Duration max_usecs = 1s;
  Duration usecs_step = Duration{1};
  double usecs_stretch = 1;  ///< Real periods over the setting.
  int max_queues = 512;
  int rss_entries = 512;
  int rss_queues = 512;
  /// At a fixed rx_usecs below this, transmit descriptors are written back one by one.
  Duration single_writeback_under{};
  bool maps_before_refill = false;  ///< The NIC must map new buffers, and a poll see that it has.
  bool takes_frames = true;
  bool takes_tx_usecs = true;
  bool usecs_1_is_adaptive = false;
  bool lone_queue_blocks = false;
  bool has_lro = true;
  Duration lro_needs_over = Duration{-1};  ///< LRO is off at this fixed rx_usecs and below.
  bool has_xdp = true;
  bool has_adaptive = true;
};

const DriverRules& rules_of(Driver driver);

}  // namespace nicsim
