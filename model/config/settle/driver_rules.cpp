// What a NIC's driver makes of its settings.
#include <algorithm>
#include <bit>
#include <tuple>
#include <utility>

#include "config/frames.hpp"
#include "config/settle/steps.hpp"

namespace nicsim {
namespace {

void settle_adaptive(NicConfig& nic, Warnings& warnings) {
  const Driver& driver = nic.driver;
  if (!driver.usecs.modes.empty()) {
    // There rx-usecs is the only switch, so a user's value ends a profile's adaptive mode.
    if (nic.sets("rx_usecs") && !nic.sets("adaptive_rx")) nic.adaptive_rx = false;
    nic.adaptive_mode = driver.usecs.modes.front();
    if (driver.is_mode(nic.rx_usecs)) {
      nic.adaptive_rx = true;
      nic.adaptive_mode = static_cast<int>(nic.rx_usecs / 1us);
    }
  } else if (nic.adaptive_rx && !driver.takes("adaptive-rx")) {
    nic.refuse("adaptive_rx", driver.name + " has no adaptive mode");
  }
  const bool adapts = nic.adaptive_rx || nic.policy.chosen();
  if (driver.takes("adaptive-tx")) {
    if (!nic.given.contains("adaptive_tx")) nic.adaptive_tx = adapts && nic.tx_usecs == kAutoTime;
    return;
  }
  const bool follows =
      adapts && (driver.usecs.shared || (nic.policy.chosen() && !nic.sets("tx_usecs")));
  if (nic.adaptive_tx && !follows && nic.sets("adaptive_tx")) {
    warnings.push_back(nic.prefix + "adaptive_tx has no effect: " + driver.name +
                       " has no such setting, and Linux would refuse it");
  }
  nic.adaptive_tx = follows;
}

void settle_frames(const NicConfig& nic, Warnings& warnings) {
  for (const auto& [key, option, frames] : {std::tuple{"rx_frames", "rx-frames", nic.rx_frames},
                                            {"tx_frames", "tx-frames", nic.tx_frames}}) {
    if (frames > 0 && !nic.driver.takes(option)) {
      nic.refuse(key,
                 nic.driver.name + " has no frame limit, and ethtool refuses one; allowed is 0");
    }
    if (frames > nic.driver.frames.max) {
      warnings.push_back(nic.prefix + key + " is above " + std::to_string(nic.driver.frames.max) +
                         ", which Linux would refuse on " + nic.driver.name);
    }
  }
}

void settle_usecs(NicConfig& nic, Warnings& warnings) {
  const Driver& driver = nic.driver;
  if (driver.usecs.shared && nic.tx_usecs != kAutoTime) {
    if (nic.tx_usecs > 0s && nic.tx_usecs != nic.rx_usecs) {
      nic.refuse("tx_usecs", driver.name + " has one throttle for both directions; set rx_usecs");
    }
    nic.tx_usecs = kAutoTime;
  }
  const Duration step = driver.usecs.step;
  for (auto [key, usecs] : {std::pair{"rx_usecs", &nic.rx_usecs}, {"tx_usecs", &nic.tx_usecs}}) {
    if (*usecs > driver.usecs.max) {
      nic.refuse(key,
                 driver.name + " allows 0 to " + std::to_string(driver.usecs.max / 1us) + "us");
    }
    if (*usecs == kAutoTime || driver.is_mode(*usecs)) continue;
    if (nic.sets(key) && std::ranges::count(driver.usecs.refused, *usecs / 1us) > 0) {
      warnings.push_back(nic.prefix + key + " is run as a delay, but Linux would refuse " +
                         std::to_string(*usecs / 1us) + " on " + driver.name);
    }
    if (step == 0s) continue;
    if (driver.usecs.rounds_up) *usecs += step - Duration{1};
    *usecs -= *usecs % step;
  }
}

void settle_offloads(NicConfig& nic) {
  const Driver& driver = nic.driver;
  if (nic.has_native_xdp()) {
    if (!driver.features.xdp)
      nic.refuse("xdp_mode", driver.name + " has no native XDP; use generic");
    if (nic.mtu > driver.features.xdp_mtu) {
      nic.refuse("mtu", "native XDP allows at most " + std::to_string(driver.features.xdp_mtu));
    }
  }
  if (const int most = driver.features.tso_max_size; nic.gso_max_size > most) {
    nic.refuse("gso_max_size", driver.name + " allows at most " + std::to_string(most));
  }
  if (nic.lro && !driver.features.lro) nic.refuse("lro", driver.name + " has no LRO");
  if (nic.lro && nic.xdp) nic.refuse("lro", "drivers refuse an XDP program while LRO is on");
  if (!nic.adaptive_rx && nic.rx_usecs <= driver.features.lro_needs_over) {
    nic.lro_held_off = std::exchange(nic.lro, false);
  }
}

void settle_buffers(NicConfig& nic) {
  constexpr int kXdpHeadroom = 256;
  auto& buffers = nic.driver.buffers;
  nic.rx_buffer = std::max(nic.truesize, nic.rx_buffer);
  if (buffers.headroom > 0 && nic.has_native_xdp()) buffers.headroom = kXdpHeadroom;
  if (nic.given.contains("truesize") && !driver_sets(nic, "truesize")) return;
  nic.sized_up_to = buffers.headroom > 0 ? kMaxMerged : buffers.copybreak;
}

int ring_size(const NicConfig& nic, std::string_view key, int size, Range<int> allowed) {
  const auto& rings = nic.driver.rings;
  if (nic.given.contains(key) && (size < allowed.min || size > allowed.max)) {
    nic.refuse(key, nic.driver.name + " allows " + std::to_string(allowed.min) + " to " +
                        std::to_string(allowed.max) + " descriptors");
  }
  size = (std::max(size, allowed.min) + rings.step - 1) / rings.step * rings.step;
  if (const auto asked = static_cast<unsigned>(size); rings.power_of_two) {
    size = static_cast<int>(rings.rounds_down ? std::bit_floor(asked) : std::bit_ceil(asked));
  }
  return std::min(size, allowed.max);
}

// mlx5e_mpwqe_get_log_rq_size: the ring's size counts frames of the full MTU, each in a stride.
// A refill of the user's own counts descriptors, so it needs a ring of them.
void settle_entries(NicConfig& nic) {
  constexpr int kFewestEntries = 4;
  constexpr int kPage = 4096;
  const Driver& driver = nic.driver;
  if (driver.refill.entry_bytes > 0 && nic.rx_refill == kAutoCount) {
    const int bytes = driver.buffers.headroom + nic.mtu + kEthernetHeader + kSharedInfo;
    const int stride = std::max(static_cast<int>(std::bit_ceil(static_cast<unsigned>(bytes))),
                                nic.has_native_xdp() ? kPage : 0);
    nic.rx_entry = std::max(driver.refill.entry_bytes / stride, 1);
    nic.rx_ring = std::max(nic.rx_ring / nic.rx_entry, kFewestEntries) * nic.rx_entry;
  }
  nic.rx_capacity = nic.rx_ring - (driver.rings.rx_unused * nic.rx_entry);
}

void settle_refill(NicConfig& nic, Warnings& warnings) {
  const auto& refill = nic.driver.refill;
  // What waits for a refill must leave room for the largest frame.
  const int most = nic.rx_capacity + 1 - nic.rx_descriptors_for(nic.mtu + kEthernetHeader);
  if (most < 1) nic.refuse("rx_ring", "too small for one frame of this MTU");
  if (nic.rx_refill > most) {
    const std::string allowed = "this ring allows 0 to " + std::to_string(most);
    if (!driver_sets(nic, "rx_ring")) nic.refuse("rx_refill", allowed);
    // It is the driver that has made the ring so small.
    warnings.push_back(nic.prefix + "rx_refill is lowered: " + allowed);
    nic.rx_refill = most;
  }
  if (nic.rx_refill == kAutoCount) {
    const auto share = static_cast<int>(refill.during_poll_share * nic.rx_ring);
    nic.rx_refill = std::min(std::max(refill.during_poll, share), most);
    // mlx5e_mpwqe_get_min_wqe_bulk: a small ring cannot wait for the whole batch.
    const int entries = std::max((nic.rx_ring / nic.rx_entry / 2) - 1, 1);
    nic.rx_refill_after = std::min(std::min(refill.after_poll, entries) * nic.rx_entry, most);
  }
  if (nic.rx_refill == 0 && nic.rx_refill_after == 0) nic.rx_refill_after = nic.rx_entry;
}

}  // namespace

bool driver_sets(const NicConfig& nic, std::string_view key) {
  const auto given = nic.given.find(key);
  return given != nic.given.end() && given->second.layer == 0;  // Beneath the first layer.
}

void settle_driver(NicConfig& nic, Warnings& warnings) {
  const Driver& driver = nic.driver;
  if (nic.queues > driver.queues.max) {
    nic.refuse("queues", driver.name + " allows 1 to " + std::to_string(driver.queues.max));
  }
  settle_adaptive(nic, warnings);
  settle_frames(nic, warnings);
  settle_usecs(nic, warnings);
  settle_offloads(nic);
  settle_buffers(nic);
  nic.rx_ring = ring_size(nic, "rx_ring", nic.rx_ring, driver.rings.rx);
  nic.tx_ring = ring_size(nic, "tx_ring", nic.tx_ring, driver.rings.tx);
  settle_entries(nic);
  settle_refill(nic, warnings);
}

}  // namespace nicsim
