#pragma once

#include <string>
#include <vector>

#include "config/cpu.hpp"
#include "config/nic.hpp"

namespace nicsim {

/// `client` is what a mirror runs opposite an echo; users do not name it.
enum class AppKind { sink, echo, source, forward, proxy, compute, client };
enum class Network { host, bridge, vxlan, macvlan, tun };
enum class SocketKind {
  udp,
  tcp,
  packet_v2,
  packet_v3,
  packet_v4,
  xdp_copy,
  xdp_zerocopy,
  io_uring_zcrx,
  pktgen,
  dpdk
};
enum class Io { syscall, io_uring, io_uring_sqpoll };
enum class Wait { block, epoll, spin };
enum class Fanout { none, hash, lb, cpu, qm, rnd, rollover };

struct AppConfig : Section {
  AppKind kind{};
  SocketKind socket{};
  std::vector<int> cpus;
  int threads = kAutoCount;
  int priority = 0;
  int nice = 0;
  Duration cpu_quota{};  ///< Zero for none.
  Duration cpu_period{};
  std::string nic;
  std::string out_nic;
  Wait wait{};
  Cost work;
  Cost work_after;
  Cost work_on_waking;
  Cost work_per_byte;
  Cost work_per_connection;
  double work_cv = 0;
  Duration backend_delay{};
  double backend_delay_cv = 0;
  int batch = 1;
  int max_events = 1;
  SizeMix reply;
  StallConfig stall;

  // Its container
  Network network{};
  int tunnel_mtu = kAutoCount;
  int txqueuelen = 0;
  Cost relay_work;
  Cost relay_work_per_byte;
  std::vector<int> relay_cpus;

  // Socket options
  int so_rcvbuf = kAutoCount;
  int so_sndbuf = kAutoCount;
  bool reuseport = false;
  bool connected = false;
  bool multicast = false;
  Duration busy_poll{};
  bool prefer_busy_poll = false;
  int busy_poll_budget = 0;
  bool msg_zerocopy = false;
  bool msg_dontwait = false;
  bool tcp_nodelay = true;
  BitRate max_pacing_rate;  ///< Zero for none.
  int backlog = kAutoCount;
  bool udp_segment = false;
  bool udp_gro = false;

  // Calls
  Io io{};
  bool multishot = false;
  bool registered_buffers = false;
  std::vector<int> sqpoll_cpus;
  Duration sq_thread_idle{};
  bool exact_reads = false;

  // Mapped rings
  std::int64_t buffer_size = kAutoCount;
  int snaplen = kAutoCount;
  int block_size = 0;
  Duration block_timeout{};
  Fanout fanout{};
  bool bind_queue = false;
  bool qdisc_bypass = false;
  int ring_size = 0;
  int umem_frames = 0;
  bool need_wakeup = true;
  int clone_skb = 0;

  // Filled in by settle().
  int nic_index = 0;
  /// Empty if its threads are pinned. Otherwise `cpus` holds where each one starts.
  std::vector<int> allowed;
  /// Set by the emulator, where a real program answers some of an echo's streams: how long a thread
  /// stays on its CPU for that answer.
  Duration await_reply{};

  [[nodiscard]] bool replies() const { return kind == AppKind::echo || kind == AppKind::proxy; }
  [[nodiscard]] bool is_tcp() const {
    return socket == SocketKind::tcp || socket == SocketKind::io_uring_zcrx;
  }
  [[nodiscard]] bool is_ip() const { return is_tcp() || socket == SocketKind::udp; }
  [[nodiscard]] bool is_packet() const {
    return socket == SocketKind::packet_v2 || socket == SocketKind::packet_v3 ||
           socket == SocketKind::packet_v4;
  }
  [[nodiscard]] bool is_xsk() const {
    return socket == SocketKind::xdp_copy || socket == SocketKind::xdp_zerocopy;
  }
  /// Thread i reads queue i.
  [[nodiscard]] bool binds_queues() const {
    return is_xsk() || socket == SocketKind::io_uring_zcrx || socket == SocketKind::dpdk ||
           (is_packet() && bind_queue);
  }
  /// A frame starts 66 bytes into its slot, and slots are aligned to 16.
  [[nodiscard]] int v2_slot_size() const { return (66 + snaplen + 15) / 16 * 16; }
  [[nodiscard]] bool busy_polls() const {
    return busy_poll > 0s || (prefer_busy_poll && wait == Wait::epoll);
  }
};

void declare(Schema& schema, AppConfig& app);

}  // namespace nicsim
