#pragma once

#include <array>
#include <string>
#include <tuple>
#include <vector>

#include "config/drivers.hpp"
#include "config/frames.hpp"
#include "config/policy.hpp"
#include "config/schema.hpp"
#include "config/section.hpp"

namespace nicsim {

enum class Moderation { timer, throttle, cqe };
enum class AdaptiveRule { ixgbe, i40e, net_dim, ice, e1000, igb, mlx4 };
enum class Steering { rss, flow, app };
enum class HashFields { addresses, addresses_and_ports };
enum class XdpMode { native, generic };

inline constexpr int kAutoCount = -1;
inline constexpr Duration kAutoTime{-1};

struct LinkConfig : Section {
  BitRate speed;
  Duration delay{};
  std::int64_t buffer = 0;
};

struct NicConfig : Section {
  Driver driver;
  BitRate speed;
  int mtu = kAutoCount;
  int numa_node = 0;
  int queues = 1;
  std::vector<int> irq_cpus;
  bool irqbalance = false;

  // Rings
  int rx_ring = 0;
  int tx_ring = 0;
  int rx_refill = kAutoCount;
  int truesize = 0;
  int txqueuelen = 0;
  int tx_descriptors = 1;
  int tx_descriptor_bytes = 0;
  bool recycle = false;
  bool xps = true;

  // Interrupts
  Moderation moderation{};
  Duration rx_usecs{};
  Duration tx_usecs = kAutoTime;
  int rx_frames = 0;
  int tx_frames = 0;
  bool adaptive_rx = false;
  bool adaptive_tx = false;
  AdaptiveRule adaptive_rule{};
  PolicyChoice<ModerationPolicy> policy;

  // Offloads
  bool gro = true;
  bool lro = false;
  Duration lro_delay{};
  Duration irq_lag{};
  double phase_spread = 1;
  bool tso = true;
  int gso_max_size = 65536;
  int gro_max_size = 65536;
  bool gso = true;
  bool sg = true;
  XdpMode xdp_mode{};

  // Steering
  Steering steering{};
  std::string rss_key;
  std::vector<int> rss_table;
  HashFields udp_hash = HashFields::addresses_and_ports;
  HashFields tcp_hash = HashFields::addresses_and_ports;

  // Hardware
  Duration rx_latency{};
  Duration tx_latency{};
  Duration irq_latency{};
  Duration writeback_latency{};
  Duration reset_time{};
  std::int64_t rx_fifo = 0;
  bool drop_en = true;
  bool flow_control = false;
  BitRate pcie_speed;
  Duration pcie_transaction{};
  Duration pcie_tx_transaction{};
  std::int64_t ddio_cache = 0;
  int ddio_ways = 0;
  int ddio_buffer = 0;

  // A guest's
  Rate pps_allowance;
  BitRate bw_allowance;
  Duration vhost_time{};
  Duration vhost_wakeup{};

  bool is_virtual = false;  ///< A container's device, with no qdisc and no NAPI.

  // Filled in by settle().
  std::array<std::uint8_t, 40> rss_key_bytes{};
  bool lro_held_off = false;  ///< Asked for, but the interrupt delay is too short for it.
  int adaptive_mode = 0;      ///< The rx-usecs that selects it, on drivers that have modes.
  int rx_capacity = 0;        ///< Descriptors that the NIC can have at once.
  int rx_entry = 1;           ///< Descriptors that go back to it only together.
  int rx_refill_after = 0;    ///< A poll that ends with so many used gives them back. 0: never.
  int rx_buffer = 2048;       ///< The bytes of a frame that one buffer takes.
  int sized_up_to = 0;        ///< Frames up to this length are not charged for a whole buffer.
  int polled_by = -1;         ///< The app that has taken it from the kernel, if any.
  bool xdp = false;           ///< A program is attached.

  [[nodiscard]] bool has_hypervisor() const {
    return pps_allowance.per_second > 0 || bw_allowance.bits_per_s > 0 || vhost_time > 0s;
  }
  [[nodiscard]] bool writes_back_singly() const {
    return !adaptive_rx && rx_usecs < driver.rings.single_writeback_under;
  }
  /// Whether the driver must take the link down to get here (ixgbe_set_ringparam,
  /// ixgbe_set_coalesce).
  [[nodiscard]] bool resets_from(const NicConfig& before) const {
    const auto set_up = [](const NicConfig& nic) {
      return std::tuple(nic.rx_ring, nic.tx_ring, nic.queues, nic.lro, nic.flow_control,
                        nic.writes_back_singly());
    };
    return set_up(*this) != set_up(before);
  }
  [[nodiscard]] bool has_native_xdp() const { return xdp && xdp_mode == XdpMode::native; }
  [[nodiscard]] int rx_buffers_for(int length) const {
    return length <= rx_buffer ? 1 : (length + rx_buffer - 1) / rx_buffer;
  }
  [[nodiscard]] int rx_descriptors_for(int length) const {
    return length <= rx_buffer || driver.buffers.fit_mtu ? 1 : rx_buffers_for(length);
  }
  [[nodiscard]] int truesize_for(int length) const {
    if (length > sized_up_to) return rx_buffers_for(length) * truesize;
    if (driver.buffers.headroom == 0) return driver.buffers.copy_truesize;
    return built_truesize(driver.buffers.headroom + length);
  }
};

void declare(Schema& schema, LinkConfig& link);
void declare(Schema& schema, NicConfig& nic);

}  // namespace nicsim
