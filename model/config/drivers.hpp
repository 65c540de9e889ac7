// How drivers differ. The values come from a data file: model/drivers has the bundled ones.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "config/schema.hpp"

namespace nicsim {

/// declare() says what each field means.
struct Driver {
  enum Kind { physical, veth };

  std::string name;
  Kind kind = physical;

  struct {
    std::vector<std::string> drivers;
    std::vector<std::string> coalesce;
    std::vector<std::string> channels;
    int channels_max = 0;
    bool rings = true;
    bool udp_hash = true;
  } ethtool;

  struct {
    Duration max{};
    Duration step{};
    bool rounds_up = false;
    double stretch = 1;
    Duration lag_over = Duration::max();
    std::vector<int> modes;
    std::vector<int> refused;
    bool shared = false;
    bool locked_while_adaptive = false;
    bool lost_on_leaving_adaptive = false;
    bool zero_is_no_delay = false;
  } usecs;

  struct {
    int max = 0;
    int rx_clamp = 0;
  } frames;

  struct {
    std::vector<std::string> names;
    bool counted_apart = false;
  } interrupts;

  struct {
    Range<int> rx{};
    Range<int> tx{};
    int step = 1;
    bool power_of_two = false;
    bool rounds_down = false;
    int rx_unused = 1;
    int tx_clean = 0;
    int masked_writeback = 0;
    Duration single_writeback_under{};
  } rings;

  struct {
    int during_poll = 0;
    double during_poll_share = 0;
    int after_poll = 0;
    int entry_bytes = 0;
    bool maps_first = false;
  } refill;

  struct {
    bool fit_mtu = false;
    int headroom = 0;
    int copybreak = 0;
    int copy_truesize = 0;
  } buffers;

  struct {
    int max = 0;
    int rss = 0;
    bool rss_power_of_two = false;
    int rss_entries = 0;
    bool lone_blocks = false;
  } queues;

  struct {
    bool guest = false;
    bool lro = true;
    bool xsk_stops_when_full = false;
    Duration lro_needs_over{-1};
    bool xdp = true;
    bool xdp_zerocopy = true;
    int tso_max_size = 0;
    int xdp_mtu = 0;
  } features;

  struct {
    std::string ring_full;
    std::string fifo_full;
    std::string pause_sent;
    std::string tx_stopped;
  } counters;

  struct {
    BitRate speed;
    double packet_rate = 0;
    BitRate pcie_speed;
  } card;

  /// Whether `ethtool -C` takes this option.
  [[nodiscard]] bool takes(std::string_view option) const {
    return std::ranges::count(ethtool.coalesce, option) > 0;
  }
  /// Whether this rx-usecs selects an adaptive mode, and is no time.
  [[nodiscard]] bool is_mode(Duration setting) const {
    return setting % 1us == 0s && std::ranges::count(usecs.modes, setting / 1us) > 0;
  }
  /// Over how many of these queues its default table spreads.
  [[nodiscard]] int rss_queues(int count) const;
  bool operator==(Kind other) const { return kind == other; }
};

void declare(Schema& schema, Driver& driver);

}  // namespace nicsim
