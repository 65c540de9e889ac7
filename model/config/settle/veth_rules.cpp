// With veth the peer is a second network namespace of the host, and `mirror` holds its settings.
#include <algorithm>

#include "config/frames.hpp"
#include "config/settle/steps.hpp"

namespace nicsim {
namespace {

constexpr int kVethRing = 256;
constexpr int kPtrRingBatch = 16;
/// The sender stands for a remote one, which the receiver's backlog could not hold back.
constexpr int kAmpleSendBuffer = 1 << 29;

/// Whether this key was set for the veth pair, and not for some NIC in a profile beneath it.
bool meant_for_veth(const NicConfig& nic, std::string_view key) {
  const auto found = nic.given.find(key);
  const bool driver_from_profile = !nic.sets("driver");
  return found != nic.given.end() && (nic.sets(key) || driver_from_profile);
}

void strip_hardware(NicConfig& nic) {
  if (nic.sets("rx_ring") && nic.rx_ring != kVethRing) {
    nic.refuse("rx_ring", "veth's ring is fixed at " + std::to_string(kVethRing));
  }
  for (const auto& [key, asked] : {std::pair{"rx_usecs", nic.rx_usecs > 0s},
                                   {"tx_usecs", nic.tx_usecs > 0s},
                                   {"rx_frames", nic.rx_frames > 0},
                                   {"tx_frames", nic.tx_frames > 0},
                                   {"adaptive_rx", nic.adaptive_rx},
                                   {"adaptive_tx", nic.adaptive_tx},
                                   {"policy", nic.policy.chosen()}}) {
    if (asked && nic.sets(key)) {
      nic.refuse(key, "veth has no interrupt to moderate; see kernel.napi_defer_hard_irqs");
    }
  }
  if (!meant_for_veth(nic, "truesize")) nic.truesize = kSmallestTruesize;
  nic.rx_ring = kVethRing;
  nic.rx_refill = kPtrRingBatch;
  nic.rx_usecs = 0s;
  nic.policy = {};
  nic.adaptive_rx = nic.adaptive_tx = nic.tso = nic.sg = nic.xps = nic.recycle = false;
  nic.ddio_cache = 0;
  if (nic.has_hypervisor()) nic.refuse("driver", "veth has no allowance and no vhost thread");
}

void refuse_unmodelled(const Config& config) {
  const HostConfig& host = config.host;
  for (const NicConfig& nic : host.nics) {
    if (nic.driver != Driver::veth) nic.refuse("driver", "either every NIC is veth, or none");
  }
  if (host.kernel.napi == NapiMode::off) {
    host.kernel.refuse("napi", "veth is modelled in NAPI mode only");
  }
  for (const TrafficConfig& traffic : config.traffic) {
    if (traffic.app_index < 0) traffic.refuse("action", "on veth a stream must reach an app");
  }
  for (const AppConfig& app : host.apps) {
    if (app.kind == AppKind::forward) app.refuse("kind", "forwarding is not modelled on veth");
  }
}

void share_the_host(HostConfig& mirror, const HostConfig& host) {
  const auto refuse_own = [](const Section& own, const Section& hosts) {
    for (const auto& entry : own.given) {
      if (peer_sets(own, hosts, entry.first)) {
        own.refuse(entry.first, "both ends of a veth pair are on one host; set the host's");
      }
    }
  };
  refuse_own(mirror.cpu, host.cpu);
  refuse_own(mirror.costs, host.costs);
  refuse_own(mirror.kernel, host.kernel);
  for (std::size_t i = 0; i < host.nics.size(); ++i) refuse_own(mirror.nics[i], host.nics[i]);

  // These belong to an interface, and the scenario describes the one under study.
  KernelConfig& kernel = mirror.kernel;
  kernel.napi = NapiMode::softirq;
  kernel.napi_defer_hard_irqs = 0;
  kernel.gro_flush_timeout = kernel.irq_suspend_timeout = 0s;
  kernel.rps_cpus.clear();
  kernel.rfs = false;
  kernel.conntrack_is_auto = true;
}

void place_peer(AppConfig& app, const AppConfig& opposite, HostConfig& mirror,
                const HostConfig& host, bool has_streams) {
  const auto own = [&](std::string_view key) { return peer_sets(app, opposite, key); };
  if (!own("threads")) app.threads = kAutoCount;
  if (!own("cpus") && !own("threads")) app.cpus = {0};
  if (!own("relay_cpus")) app.relay_cpus = {0};
  const bool tunnelled = app.network == Network::vxlan || app.network == Network::tun;
  if (!own("network") && !tunnelled) app.network = Network::host;
  if (!own("nice")) app.nice = 0;
  if (!own("priority")) app.priority = 0;
  if (!own("socket") && !app.is_tcp()) app.socket = SocketKind::udp;
  if (!own("io")) app.io = Io::syscall;
  if (!own("batch")) app.batch = 1;
  if (app.so_sndbuf <= 0 && !app.is_tcp())
    app.so_sndbuf = mirror.kernel.wmem_max = kAmpleSendBuffer;
  if (app.kind != AppKind::source) return;

  // A generator spins between its sends, unless that would starve the reader.
  const bool shares = std::ranges::any_of(host.apps, [&](const AppConfig& other) {
    return other.cpus.empty() ? host.cpu.cores == 1 : std::ranges::count(other.cpus, 0) > 0;
  });
  if (!own("wait")) app.wait = shares || !has_streams ? Wait::block : Wait::spin;
  app.busy_poll = 0s;
  app.prefer_busy_poll = false;
}

}  // namespace

void prepare_veth(Config& config) {
  refuse_unmodelled(config);
  config.peer.model = PeerModel::mirror;
  // The sender's stages are on the host, and count.
  for (TrafficConfig& traffic : config.traffic) traffic.transmitted = true;
}

void settle_veth(Config& config) {
  HostConfig& host = config.host;
  HostConfig& mirror = config.mirror;
  share_the_host(mirror, host);
  for (int i = 0; i < std::ssize(host.apps); ++i) {
    const bool used = std::ranges::count(config.traffic, i, &TrafficConfig::app_index) > 0;
    place_peer(mirror.apps[i], host.apps[i], mirror, host, used);
  }
  for (HostConfig* end : {&host, &mirror}) {
    for (NicConfig& nic : end->nics) strip_hardware(nic);
    for (const AppConfig& app : end->apps) {
      if (app.socket == SocketKind::xdp_zerocopy || app.socket == SocketKind::io_uring_zcrx) {
        app.refuse("socket", "veth has no DMA, so it has no zero-copy mode");
      }
    }
    if (!end->qdisc.given.contains("kind") && !end->qdisc.policy.chosen()) {
      end->qdisc.kind = QdiscKind::noqueue;
    }
  }
  // Linux would move an unpinned NAPI thread away from the busy sender.
  if (host.kernel.napi_cpus.empty()) host.kernel.napi_cpus = {host.cpu.cores - 1};
}

void leave_qdisc_to_sender(Config& config) {
  const bool host_sends = std::ranges::any_of(config.traffic, &TrafficConfig::host_sends);
  const bool peer_sends = !std::ranges::all_of(config.traffic, &TrafficConfig::host_sends);
  if (!host_sends) config.host.qdisc.kind = QdiscKind::noqueue;
  if (!peer_sends) config.mirror.qdisc.kind = QdiscKind::noqueue;
}

}  // namespace nicsim
