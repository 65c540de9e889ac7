#include "config/drivers.hpp"

#include <bit>

#include "config/limits.hpp"

namespace nicsim {
namespace {

constexpr Range<std::int64_t> kRing{2, 65536};
constexpr Range<std::int64_t> kDescriptors{0, 65536};
constexpr Range<std::int64_t> kQueues{1, limits::kQueues};

void declare_names(Schema& s, Driver& d) {
  s.words(d.ethtool.drivers, {}, {"ethtool.drivers", "", "The names that `ethtool -i` prints."});
  s.words(d.interrupts.names, {},
          {"interrupts.names", "",
           "The names of receive interrupts in /proc/interrupts, with {interface}, {queue} and "
           "{pci} for the parts that vary."});
  s.text(d.counters.ring_full, {"counters.ring_full", "rx_no_dma_resources",
                                "What `ethtool -S` calls a frame that found its ring full."});
  s.text(d.counters.fifo_full, {"counters.fifo_full", "rx_missed_errors",
                                "The same for a frame that found the card's own buffer full."});
  s.text(d.counters.pause_sent,
         {"counters.pause_sent", "tx_flow_control_xoff", "The same for a pause frame sent."});
  s.text(d.counters.tx_stopped, {"counters.tx_stopped", "tx_restart_queue",
                                 "The same for a transmit ring that filled up."});
}

void declare_settings(Schema& s, Driver& d) {
  s.words(d.ethtool.coalesce,
          {"rx-usecs", "tx-usecs", "rx-frames", "tx-frames", "adaptive-rx", "adaptive-tx",
           "cqe-mode-rx"},
          {"ethtool.coalesce", "rx-usecs tx-usecs rx-frames tx-frames adaptive-rx adaptive-tx",
           "The options that `ethtool -C` accepts."});
  s.words(d.ethtool.channels, {"combined", "rx", "tx"},
          {"ethtool.channels", "combined", "The options with which `ethtool -L` sets the queues."});
  s.count(d.ethtool.channels_max, kQueues,
          {"ethtool.channels_max", "512", "The most that it sets, if less than queues.max."});
  s.flag(d.ethtool.rings, {"ethtool.rings", "true", "`ethtool -G` sets the rings."});
  s.flag(d.ethtool.udp_hash,
         {"ethtool.udp_hash", "true", "`ethtool -N` sets the fields on which UDP is hashed."});
  s.flag(d.features.guest, {"features.guest", "false", "Only virtual machines have this device."});
  s.flag(d.features.lro, {"features.lro", "true", "The card has LRO."});
  s.duration(d.features.lro_needs_over, 1us, limits::kShort,
             {"features.lro_needs_over", kAuto,
              "LRO is off at this fixed rx-usecs and below. Auto: at none."});
  s.flag(d.features.xdp, {"features.xdp", "true", "The driver has native XDP."});
  s.flag(d.features.xdp_zerocopy,
         {"features.xdp_zerocopy", "true", "With native XDP, it has AF_XDP's zero-copy mode."});
  s.flag(d.features.xsk_stops_when_full,
         {"features.xsk_stops_when_full", "false",
          "With need_wakeup, a zero-copy poll ends once the socket's ring is full."});
  s.bytes(d.features.tso_max_size, {65536, 524280},
          {"features.tso_max_size", "524280", "The most that `nic.gso_max_size` may be."});
  s.bytes(d.features.xdp_mtu, {576, 16000},
          {"features.xdp_mtu", "16000", "The largest MTU with native XDP."});
}

void declare_moderation(Schema& s, Driver& d) {
  s.duration(d.usecs.max, 1us, limits::kShort, {"usecs.max", "1s", "The longest delay."});
  s.duration(d.usecs.step, 1us, limits::kShort,
             {"usecs.step", "0", "A delay is rounded to a multiple of this. 0: it is exact."});
  s.flag(d.usecs.rounds_up, {"usecs.rounds_up", "false", "It is rounded up, and not down."});
  s.number(d.usecs.stretch, {0.5, 2},
           {"usecs.stretch", "1", "The card's real period, divided by the setting."});
  s.duration(d.usecs.lag_over, 1us, limits::kShort,
             {"usecs.lag_over", kAuto,
              "With a real period over this, interrupts come nic.irq_lag late. Auto: never."});
  s.list(d.usecs.modes, {1, 1000},
         {"usecs.modes", "",
          "Values of rx-usecs that select an adaptive mode. nic.adaptive_rx selects the first."});
  s.list(d.usecs.refused, {0, 1000}, {"usecs.refused", "", "Values that the driver refuses."});
  s.flag(d.usecs.shared, {"usecs.shared", "false", "One delay serves both directions."});
  s.flag(d.usecs.locked_while_adaptive,
         {"usecs.locked_while_adaptive", "false",
          "The driver refuses to change the delay of a direction that is adaptive."});
  s.flag(d.usecs.lost_on_leaving_adaptive,
         {"usecs.lost_on_leaving_adaptive", "false",
          "The command that ends adaptive mode ignores the delay and frames that come with it."});
  s.flag(d.usecs.zero_is_no_delay,
         {"usecs.zero_is_no_delay", "false",
          "A delay of 0 interrupts at once. Otherwise it waits for the frame limit, if any."});
  s.count(d.frames.rx_clamp, kDescriptors,
          {"frames.rx_clamp", "0",
           "The card holds the receive frame limit between 1 and this. 0: it does not."});
  s.count(d.frames.max, {1, 65536}, {"frames.max", "65536", "The highest frame limit."});
  s.flag(d.interrupts.counted_apart,
         {"interrupts.counted_apart", "false",
          "net_dim counts, for each direction, only the interrupts that the direction caused."});
}

void declare_rings(Schema& s, Driver& d) {
  s.count(d.rings.rx.min, kRing, {"rings.rx_min", "2", "The smallest receive ring."});
  s.count(d.rings.rx.max, kRing, {"rings.rx_max", "65536", "The largest receive ring."});
  s.count(d.rings.tx.min, kRing, {"rings.tx_min", "2", "The smallest transmit ring."});
  s.count(d.rings.tx.max, kRing, {"rings.tx_max", "65536", "The largest transmit ring."});
  s.count(d.rings.step, {1, 4096},
          {"rings.step", "1", "A ring's size is rounded up to a multiple of this."});
  s.flag(d.rings.power_of_two,
         {"rings.power_of_two", "false", "It is rounded up to a power of two."});
  s.flag(d.rings.rounds_down,
         {"rings.rounds_down", "false", "To the power of two below, instead."});
  s.count(d.rings.rx_unused, {0, 1},
          {"rings.rx_unused", "1", "Entries of the receive ring that always stay empty."});
  s.count(d.rings.tx_clean, {1, 65536},
          {"rings.tx_clean", "256", "The most transmit completions that one poll cleans."});
  s.count(d.rings.masked_writeback, {1, 64},
          {"rings.masked_writeback", "1",
           "Between interrupts, the card shows received frames in groups of this many, "
           "or when the interrupt delay has passed."});
  s.duration(d.rings.single_writeback_under, 1us, limits::kShort,
             {"rings.single_writeback_under", "0",
              "At a fixed rx-usecs below this, transmit descriptors are written back one by one."});
}

void declare_buffers(Schema& s, Driver& d) {
  s.count(d.refill.during_poll, kDescriptors,
          {"refill.during_poll", "16",
           "A poll gives back descriptors as soon as it has used this many. 0: it does not."});
  s.number(d.refill.during_poll_share, {0, 1},
           {"refill.during_poll_share", "0", "The same as a share of the ring, if that is more."});
  s.count(d.refill.after_poll, kDescriptors,
          {"refill.after_poll", "0",
           "A poll that ends with this many entries used gives them back. 0: it does not."});
  s.bytes(d.refill.entry_bytes, {0, 1 << 24},
          {"refill.entry_bytes", "0",
           "The memory of one entry of a striding ring, which holds many frames and is given back "
           "whole. 0: an entry is one descriptor."});
  s.flag(d.refill.maps_first,
         {"refill.maps_first", "false",
          "The card must map new buffers, and a later poll must see that it has."});
  s.flag(d.buffers.fit_mtu,
         {"buffers.fit_mtu", "false", "A frame takes one descriptor, however large the MTU."});
  s.bytes(d.buffers.headroom, {0, 4096},
          {"buffers.headroom", "0",
           "A socket is charged for this, the frame and an sk_buff, in the place of nic.truesize. "
           "0: it is charged nic.truesize."});
  s.bytes(d.buffers.copybreak, {0, 16000},
          {"buffers.copybreak", "0", "Frames up to this length are copied to a small buffer."});
  s.bytes(d.buffers.copy_truesize, {256, 1 << 20},
          {"buffers.copy_truesize", "1280", "What a socket is charged for such a copy."});
}

void declare_card(Schema& s, Driver& d) {
  s.count(d.queues.max, kQueues, {"queues.max", "512", "The most queues."});
  s.count(d.queues.rss, kQueues, {"queues.rss", "512", "The most that RSS spreads over."});
  s.flag(d.queues.rss_power_of_two,
         {"queues.rss_power_of_two", "false", "That number is rounded down to a power of two."});
  s.count(d.queues.rss_entries, {1, 65536},
          {"queues.rss_entries", "512", "The size of the indirection table."});
  s.flag(d.queues.lone_blocks,
         {"queues.lone_blocks", "false",
          "With one queue, a frame for a full ring waits in the card's own buffer."});
  s.bit_rate(d.card.speed, 1e6, limits::kBitRateOrOff,
             {"card.speed", "0", "The line rate of the fastest card. 0: no ceiling."});
  s.number(d.card.packet_rate, {0, 1e12},
           {"card.packet_rate", "0", "The most frames a second that it takes in. 0: no ceiling."});
  s.bit_rate(d.card.pcie_speed, 1e6, limits::kBitRateOrOff,
             {"card.pcie_speed", "0", "The bandwidth of its PCIe link. 0: no ceiling."});
}

}  // namespace

int Driver::rss_queues(int count) const {
  const auto most = static_cast<unsigned>(std::min(count, queues.rss));
  return static_cast<int>(queues.rss_power_of_two ? std::bit_floor(most) : most);
}

void declare(Schema& s, Driver& d) {
  declare_names(s, d);
  declare_settings(s, d);
  declare_moderation(s, d);
  declare_rings(s, d);
  declare_buffers(s, d);
  declare_card(s, d);
}

}  // namespace nicsim
