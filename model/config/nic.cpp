#include "config/nic.hpp"

#include "config/limits.hpp"

namespace nicsim {
namespace {

void declare_rings(Schema& s, NicConfig& c) {
  s.count(c.rx_ring, {2, 65536},
          {"rx_ring", "1024", "Receive descriptors a queue. One stays empty.", "ethtool -G rx"});
  s.count(c.tx_ring, {32, 65536},
          {"tx_ring", "1024", "Transmit descriptors a queue.", "ethtool -G tx"});
  s.count(c.rx_refill, {0, 65536},
          {"rx_refill", kAuto,
           "Used descriptors are given back in batches of this many; 0: at the end of each poll. "
           "Auto: the driver's rule."});
  s.bytes(c.truesize, {256, 1 << 20},
          {"truesize", "2304",
           "What each receive buffer is charged to a socket. Unless it is given, some drivers "
           "charge less for a short frame.",
           "skb->truesize"});
  s.count(c.txqueuelen, {1, 1'000'000},
          {"txqueuelen", "1000", "The default limit of pfifo, and of each band of pfifo_fast.",
           "ip link set txqueuelen"});
  s.count(c.tx_descriptors, {1, 4},
          {"tx_descriptors", "1", "Transmit descriptors that the smallest packet takes."});
  s.bytes(
      c.tx_descriptor_bytes, {4096, 65536},
      {"tx_descriptor_bytes", "16384", "A packet takes one more descriptor per so many bytes."});
  s.flag(c.recycle, {"recycle", "false",
                     "Buffers go back to the ring that they came from, and not to the allocator.",
                     "page_pool"});
  s.flag(c.xps, {"xps", "true", "The sending CPU picks the transmit queue, not the flow's hash.",
                 "queues/tx-N/xps_cpus"});
}

void declare_interrupts(Schema& s, NicConfig& c) {
  s.choice(c.moderation, {"timer", "throttle", "cqe"},
           {"moderation", kAuto,
            "timer: rx_usecs counts from the first packet. throttle: it is the least gap "
            "between interrupts. cqe: each packet restarts the timer. Auto: the driver's."});
  s.duration(c.rx_usecs, 1us, limits::kShort,
             {"rx_usecs", "0",
              "The interrupt delay. On some of Intel's drivers, 1 to 4 select adaptive modes.",
              "ethtool -C rx-usecs"});
  s.count(c.rx_frames, {0, 65536},
          {"rx_frames", "0", "Interrupt early after this many packets. 0: no frame limit.",
           "ethtool -C rx-frames"});
  s.duration(c.tx_usecs, 1us, limits::kShort,
             {"tx_usecs", kAuto,
              "The delay for transmit completions. Auto: the driver's default, or else rx_usecs.",
              "ethtool -C tx-usecs"});
  s.count(c.tx_frames, {0, 65536},
          {"tx_frames", "0", "Interrupt early after this many completions. 0: no frame limit.",
           "ethtool -C tx-frames"});
  s.flag(c.adaptive_rx, {"adaptive_rx", "false", "The driver chooses the delay from the traffic.",
                         "ethtool -C adaptive-rx"});
  s.flag(c.adaptive_tx, {"adaptive_tx", kAuto,
                         "The same for transmit completions. Auto: the driver's default, or else "
                         "as adaptive_rx; off if tx_usecs is given.",
                         "ethtool -C adaptive-tx"});
  s.choice(c.adaptive_rule, {"ixgbe", "i40e", "net_dim", "ice", "e1000", "igb", "mlx4"},
           {"adaptive_rule", kAuto,
            "How it chooses; ice is net_dim with that driver's table. Auto: the driver's."});
  s.text(c.policy.name, {"policy", kNoPolicy,
                         "A moderation policy of your own, in the place of adaptive_rx. "
                         "[policy.NAME] sets its parameters."});
}

void declare_offloads(Schema& s, NicConfig& c) {
  s.flag(c.gro, {"gro", "true", "Merge TCP segments within a poll.", "ethtool -K gro"});
  s.flag(c.lro,
         {"lro", "false", "The NIC merges TCP segments until it interrupts.", "ethtool -K lro"});
  s.duration(c.lro_delay, 1us, limits::kShort,
             {"lro_delay", "0us", "How long closing its open merges holds back an interrupt."});
  s.duration(c.irq_lag, 1us, limits::kShort,
             {"irq_lag", "0us",
              "How much later each interrupt comes while rx-usecs is over the driver's "
              "usecs.lag_over, as on ixgbe. With lro, lro_delay takes its place."});
  s.number(c.phase_spread, {0, 1},
           {"phase_spread", "1",
            "The share of a period over which the queues' throttles start. Busy ones keep their "
            "phases, and threads wake less often if those are close."});
  s.flag(c.tso, {"tso", "true", "The NIC cuts large TCP packets into frames.", "ethtool -K tso"});
  s.flag(c.gso, {"gso", "true", "Without TSO, cut them just before the driver, and not in TCP.",
                 "ethtool -K gso"});
  s.bytes(c.gso_max_size, {4096, 524280},
          {"gso_max_size", "65536", "The largest TCP packet to send. Over 65536, it is BIG TCP.",
           "ip link: gso_max_size, gso_ipv4_max_size"});
  if (!s.bytes(c.gro_max_size, {4096, 524280},
               {"gro_max_size", kAuto,
                "The largest that GRO makes. Auto: 65536, or gso_max_size if that is more.",
                "ip link: gro_max_size, gro_ipv4_max_size"})) {
    c.gro_max_size = std::max(c.gso_max_size, 65536);
  }
  s.flag(c.sg,
         {"sg", "true", "Without scatter-gather, as on loopback, MSG_ZEROCOPY copies after all.",
          "ethtool -K sg"});
  s.choice(c.xdp_mode, {"native", "generic"},
           {"xdp_mode", "native", "Where an XDP program runs, if a stream or a socket needs one.",
            "ip link set xdpdrv | xdpgeneric"});
}

void declare_steering(Schema& s, NicConfig& c) {
  s.choice(c.steering, {"rss", "flow", "app"},
           {"steering", "rss",
            "rss: by Toeplitz hash. flow: a rule sends flow i to queue i modulo queues. app: to "
            "the queue that interrupts the reader's CPU, as accelerated RFS and ATR do.",
            "ethtool -N"});
  s.text(c.rss_key, {"rss_key", kAuto,
                     "40 or more bytes in hexadecimal. Auto: drawn from the seed, as Linux draws "
                     "one at boot.",
                     "ethtool -X hkey"});
  s.list(c.rss_table, {0, limits::kQueues - 1},
         {"rss_table", kAuto, "The indirection table. Auto: entry i is i modulo queues.",
          "ethtool -X"});
  s.choice(c.udp_hash, {"sd", "sdfn"},
           {"udp_hash", kAuto,
            "Hash UDP on addresses (sd), or on ports too (sdfn). Auto: the driver's default.",
            "ethtool -N rx-flow-hash udp4"});
  s.choice(c.tcp_hash, {"sd", "sdfn"},
           {"tcp_hash", "sdfn", "What RSS hashes for TCP, written as for udp_hash.",
            "ethtool -N rx-flow-hash tcp4"});
}

void declare_hardware(Schema& s, NicConfig& c) {
  s.duration(c.rx_latency, 1ns, limits::kShort,
             {"rx_latency", "0ns", "From a frame's last bit until the CPU can see it."});
  s.duration(c.tx_latency, 1ns, limits::kShort,
             {"tx_latency", "0ns", "From the doorbell until a frame can start to leave."});
  s.duration(c.irq_latency, 1ns, limits::kShort,
             {"irq_latency", "0ns", "From the NIC's decision to interrupt until the CPU sees it."});
  s.duration(c.writeback_latency, 1ns, limits::kShort,
             {"writeback_latency", "0ns", "From a frame's last bit out until its completion."});
  s.duration(c.reset_time, 1ms, {1us, 100s},
             {"reset_time", "1s",
              "How long the link is down after a change, during a run, that resets it.",
              "dmesg: from Link is Down to Link is Up"});
  s.bytes(c.rx_fifo, {0, 1 << 28},
          {"rx_fifo", "512KiB", "The NIC's own buffer, where frames wait for PCIe or for a ring."});
  s.flag(c.flow_control,
         {"flow_control", "false", "Send pause frames when that buffer fills.", "ethtool -A tx"});
  if (!s.flag(c.drop_en, {"drop_en", kAuto,
                          "A frame for a full ring is dropped, and does not block the buffer. "
                          "Auto: the driver's rule, and never with flow control."})) {
    c.drop_en = !c.flow_control && (c.queues > 1 || !c.driver.queues.lone_blocks);
  }
  s.bit_rate(c.pcie_speed, 1e6, limits::kBitRateOrOff,
             {"pcie_speed", "0", "Usable PCIe bandwidth in each direction. 0: no limit.",
              "lspci -vv, LnkSta"});
  s.duration(c.pcie_transaction, 1ns, limits::kShort,
             {"pcie_transaction", "0ns",
              "Time that each frame's DMA occupies the engine that both directions share."});
  if (!s.duration(c.pcie_tx_transaction, 1ns, limits::kShort,
                  {"pcie_tx_transaction", kAuto,
                   "The same for a frame to send, whose descriptors come in batches. Auto: "
                   "pcie_transaction."})) {
    c.pcie_tx_transaction = c.pcie_transaction;
  }
  s.bytes(c.ddio_cache, {0, 1LL << 32},
          {"ddio_cache", "0",
           "The part of the last-level cache that DMA writes to. 0: it never overflows."});
  s.count(c.ddio_ways, {0, 32},
          {"ddio_ways", "0",
           "The cache's ways that make up that part. With few, some sets overflow long before the "
           "whole does. 0: any line can go anywhere."});
  s.bytes(c.ddio_buffer, {0, 1 << 16},
          {"ddio_buffer", "0",
           "The least of that part that a frame takes. Buffers at one offset in their pages crowd "
           "into few sets, and so count for more than their length."});
}

void declare_hypervisor(Schema& s, NicConfig& c) {
  s.rate(c.pps_allowance,
         {"pps_allowance", kAuto,
          "The frames a second that a cloud allows, in and out together. Auto: no limit.",
          "ethtool -S: pps_allowance_exceeded"});
  s.bit_rate(c.bw_allowance, 1e6, limits::kBitRate,
             {"bw_allowance", kAuto, "The rate that it allows in each direction. Auto: no limit.",
              "ethtool -S: bw_in_allowance_exceeded"});
  s.duration(c.vhost_time, 1ns, limits::kShort,
             {"vhost_time", "0ns",
              "What the hypervisor's thread for a queue takes for each packet, besides copying it. "
              "0: the device has no such thread."});
  s.duration(c.vhost_wakeup, 1ns, limits::kShort,
             {"vhost_wakeup", "0ns", "How long that thread takes to wake."});
}

}  // namespace

void declare(Schema& s, LinkConfig& c) {
  s.bit_rate(c.speed, 1e6, limits::kBitRate,
             {"speed", "10Gbit/s",
              "Line rate. Unless it is given, no more than the driver's fastest card.",
              "ethtool -s speed"});
  s.duration(c.delay, 1us, {0s, 10s}, {"delay", "0us", "One way: cable, PHYs and switches."});
  s.bytes(c.buffer, {0, 1 << 28},
          {"buffer", "4MiB", "What the link partner holds while paused. It discards the rest."});
}

void declare(Schema& s, NicConfig& c) {
  s.driver(c.driver, {"driver", "generic",
                      "Whose defaults, rules and limits apply. generic accepts every setting. "
                      "veth is a pair with both ends on the host.",
                      "ethtool -i"});
  s.bit_rate(c.speed, 1e6, limits::kBitRate,
             {"speed", kAuto, "This port's line rate. Auto: link.speed.", "ethtool -s speed"});
  s.bytes(
      c.mtu, {576, 16000},
      {"mtu", kAuto, "Auto: 1500, or what the largest traffic.frame needs.", "ip link set mtu"});
  s.flag(c.irqbalance,
         {"irqbalance", "false",
          "Unless irq_cpus is given, interrupts are spread over the cores of the NIC's node.",
          "irqbalance"});
  s.count(c.numa_node, {0, 63},
          {"numa_node", "0", "The node that the NIC is plugged into.", "device/numa_node"});
  s.count(c.queues, {1, limits::kQueues},
          {"queues", "1", "Pairs of a receive and a transmit queue, with one interrupt a pair.",
           "ethtool -L combined"});
  s.list(c.irq_cpus, limits::kCpu,
         {"irq_cpus", kAuto,
          "The CPU that each queue interrupts; a short list repeats. Auto: i modulo cores.",
          "/proc/irq/N/smp_affinity_list"});
  declare_rings(s, c);
  declare_interrupts(s, c);
  declare_offloads(s, c);
  declare_steering(s, c);
  declare_hardware(s, c);
  declare_hypervisor(s, c);
}

}  // namespace nicsim
