#include <algorithm>
#include <bit>
#include <boost/algorithm/hex.hpp>
#include <numeric>

#include "base/random.hpp"
#include "config/frames.hpp"
#include "config/settle/steps.hpp"

namespace nicsim {
namespace {

using std::to_string;

void check_cpus(const Section& section, std::string_view key, const std::vector<int>& cpus,
                const CpuConfig& cpu) {
  for (const int id : cpus) {
    if (id < cpu.cores) continue;
    section.refuse(key, "there is no CPU " + to_string(id) + "; with " + cpu.prefix +
                            "cores = " + to_string(cpu.cores) + ", allowed are 0 to " +
                            to_string(cpu.cores - 1));
  }
}

void check_stall(const Section& section, const StallConfig& stall) {
  if (stall.length >= stall.every) section.refuse("stall", "must be shorter than stall_every");
}

void settle_cpu(CpuConfig& cpu) {
  if (cpu.smt && cpu.cores % 2 != 0) cpu.refuse("smt", "needs an even number of cores");
  if (cpu.smt_stride == 0) cpu.smt_stride = cpu.cores / 2;
  if (cpu.smt && cpu.physical_cores() % cpu.smt_stride != 0) {
    cpu.refuse("smt_stride", "must divide the " + to_string(cpu.physical_cores()) + " cores");
  }
  if (cpu.numa_map.empty() && cpu.physical_cores() % cpu.numa_nodes != 0) {
    cpu.refuse("numa_nodes", "must divide the " + to_string(cpu.physical_cores()) + " cores");
  }
  if (!cpu.numa_map.empty() && std::ranges::max(cpu.numa_map) >= cpu.numa_nodes) {
    cpu.refuse("numa_map", "must be below cpu.numa_nodes, " + to_string(cpu.numa_nodes));
  }
  cpu.min_clock.hz = std::min(cpu.min_clock.hz, cpu.clock.hz);
  check_cpus(cpu, "isolated", cpu.isolated, cpu);
  check_stall(cpu, cpu.stall);
  check_cpus(cpu, "stall_cpus", cpu.stall_cpus, cpu);
  if (cpu.stall_cpus.empty()) {
    cpu.stall_cpus.resize(cpu.cores);
    std::iota(cpu.stall_cpus.begin(), cpu.stall_cpus.end(), 0);
  }
}

void settle_rss(NicConfig& nic, std::int64_t seed) {
  Random random(seed, nic.prefix + "rss_key");
  for (std::uint8_t& byte : nic.rss_key_bytes) byte = static_cast<std::uint8_t>(random());
  if (!nic.rss_key.empty()) {
    std::string digits = nic.rss_key;
    std::erase(digits, ':');
    digits.resize(std::min(digits.size(), 2 * nic.rss_key_bytes.size()));
    if (digits.size() < 2 * nic.rss_key_bytes.size() ||
        digits.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos) {
      nic.refuse("rss_key", "needs at least 40 bytes in hexadecimal, with or without colons");
    }
    boost::algorithm::unhex(digits, nic.rss_key_bytes.begin());
  }
  for (const int queue : nic.rss_table) {
    if (queue < nic.queues) continue;
    nic.refuse("rss_table", "there is no queue " + to_string(queue) + "; allowed are 0 to " +
                                to_string(nic.queues - 1));
  }
  if (!nic.rss_table.empty()) return;
  for (int i = 0; i < nic.driver.queues.rss_entries; ++i) {
    nic.rss_table.push_back(i % nic.driver.rss_queues(nic.queues));
  }
}

void settle_nic(NicConfig& nic, const HostConfig& host, std::int64_t seed, Warnings& warnings) {
  if (nic.numa_node >= host.cpu.numa_nodes) {
    nic.refuse("numa_node", "must be below cpu.numa_nodes, " + to_string(host.cpu.numa_nodes));
  }
  if (nic.pps_allowance.unit != Rate::Unit::messages) {
    nic.refuse("pps_allowance", "give frames a second, such as 500kpps; see bw_allowance");
  }
  if (nic.flow_control && nic.drop_en) {
    nic.refuse("drop_en", "a NIC that drops for each queue never fills its buffer and pauses");
  }
  check_cpus(nic, "irq_cpus", nic.irq_cpus, host.cpu);
  const std::vector<int> listed = std::exchange(nic.irq_cpus, {});
  for (int i = 0; i < nic.queues; ++i) {
    nic.irq_cpus.push_back(listed.empty() ? i % host.cpu.cores : listed[i % listed.size()]);
  }
  if (nic.xdp && nic.xdp_mode == XdpMode::generic) nic.gro = false;
  if (nic.has_native_xdp() && host.kernel.napi == NapiMode::off) {
    nic.refuse("xdp_mode", "native XDP needs NAPI");
  }
  settle_driver(nic, warnings);
  settle_rss(nic, seed);
}

void settle_packet_ring(AppConfig& app, const NicConfig& nic) {
  if (app.snaplen == kAutoCount) app.snaplen = nic.mtu + kEthernetHeader;
  if (app.bind_queue && app.fanout != Fanout::none) {
    app.refuse("fanout", "a socket is in a fanout group or bound to a queue, not both");
  }
  const bool blocks = app.socket == SocketKind::packet_v3;
  if (app.buffer_size == kAutoCount) app.buffer_size = blocks ? 16LL * app.block_size : 2 << 20;
  const int unit = blocks ? app.block_size : app.v2_slot_size();
  if (app.buffer_size < unit) {
    app.refuse("buffer_size", "must hold one " + std::string(blocks ? "block" : "slot") + " of " +
                                  to_string(unit) + " bytes");
  }
  if (app.block_size % 4096 != 0) app.refuse("block_size", "must be a multiple of 4096 bytes");
  if (app.block_timeout > 0s) return;
  // prb_calc_retire_blk_tmo
  const auto gigabits = static_cast<std::int64_t>(nic.speed.bits_per_s / 1e9);
  app.block_timeout =
      gigabits == 0 ? 8ms : ((std::int64_t{8} * app.block_size / (1 << 20) / gigabits) + 1) * 1ms;
}

void check_socket(const AppConfig& app, const NicConfig& nic, const KernelConfig& kernel) {
  if (app.socket == SocketKind::pktgen && app.kind != AppKind::source) {
    app.refuse("socket", "pktgen only sends; set kind = \"source\"");
  }
  if (app.kind == AppKind::forward && app.is_tcp()) {
    app.refuse("socket", "a forward app passes on frames or datagrams, not TCP streams");
  }
  if (app.binds_queues() && std::ssize(app.cpus) > nic.queues) {
    app.refuse("cpus", "each thread's socket is bound to a queue of its own, and " + nic.name +
                           " has " + to_string(nic.queues));
  }
  if (app.is_xsk() && !std::has_single_bit(static_cast<unsigned>(app.ring_size))) {
    app.refuse("ring_size", "must be a power of two");
  }
  if (app.socket == SocketKind::xdp_zerocopy &&
      (nic.xdp_mode == XdpMode::generic || kernel.napi == NapiMode::off ||
       !nic.driver.features.xdp || !nic.driver.features.xdp_zerocopy)) {
    app.refuse("socket", "zero copy needs a NAPI driver with native XDP; use xdp_copy");
  }
  if (app.socket != SocketKind::io_uring_zcrx) return;
  if (app.kind == AppKind::source) app.refuse("socket", "io_uring_zcrx only receives; use tcp");
  if (kernel.napi == NapiMode::off) app.refuse("socket", "io_uring_zcrx needs NAPI");
  if (nic.queues > 1 && nic.steering != Steering::app) {
    app.refuse("socket", "io_uring_zcrx needs its flows steered to its own queues; set " +
                             nic.prefix + "steering = \"app\"");
  }
  if (app.umem_frames < nic.rx_ring && !driver_sets(nic, "rx_ring")) {
    app.refuse("umem_frames", "must fill the receive ring");
  }
}

void settle_apps(HostConfig& host) {
  std::vector<const AppConfig*> queue_owners(host.nics.size());
  for (AppConfig& app : host.apps) {
    NicConfig& nic = host.nics[app.nic_index];
    check_stall(app, app.stall);
    check_socket(app, nic, host.kernel);
    if (app.is_packet()) settle_packet_ring(app, nic);
    if (host.kernel.napi == NapiMode::off) {
      app.busy_poll = {};
      app.prefer_busy_poll = false;
    }
    if (app.kind == AppKind::compute) app.socket = SocketKind::udp;
    if (app.kind == AppKind::source || app.is_packet() || app.socket == SocketKind::dpdk ||
        !app.binds_queues())
      continue;
    if (const AppConfig* other = std::exchange(queue_owners[app.nic_index], &app)) {
      app.refuse("socket", "the queues of " + nic.name + " are already bound by " + other->name);
    }
    nic.xdp = nic.xdp || app.is_xsk();
  }
}

}  // namespace

void settle_host(HostConfig& host, const Config& config, Warnings& warnings) {
  settle_cpu(host.cpu);
  check_cpus(host.kernel, "rps_cpus", host.kernel.rps_cpus, host.cpu);
  check_cpus(host.kernel, "flow_limit_cpus", host.kernel.flow_limit_cpus, host.cpu);
  check_cpus(host.kernel, "napi_cpus", host.kernel.napi_cpus, host.cpu);
  for (const AppConfig& app : host.apps) {
    check_cpus(app, "cpus", app.cpus, host.cpu);
    check_cpus(app, "relay_cpus", app.relay_cpus, host.cpu);
  }
  place_threads(host);
  balance_irqs(host);
  settle_guest(host, warnings);
  settle_apps(host);
  settle_io(host, config.traffic, warnings);
  for (NicConfig& nic : host.nics) settle_nic(nic, host, config.run.seed, warnings);
  settle_tcp(host, config.link, warnings);
}

}  // namespace nicsim
