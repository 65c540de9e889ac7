#include "config/app.hpp"

#include "config/limits.hpp"

namespace nicsim {
namespace {

void declare_socket_options(Schema& s, AppConfig& c) {
  s.bytes(
      c.so_rcvbuf, {0, limits::kMaxInt},
      {"so_rcvbuf", kAuto, "Capped at rmem_max, then doubled. Auto or 0: not set.", "SO_RCVBUF"});
  s.bytes(
      c.so_sndbuf, {0, limits::kMaxInt},
      {"so_sndbuf", kAuto, "Capped at wmem_max, then doubled. Auto or 0: not set.", "SO_SNDBUF"});
  s.flag(c.reuseport,
         {"reuseport", "false",
          "A hash gives each flow to one thread's socket. Otherwise UDP threads share a socket, "
          "and TCP connections are dealt out in turn.",
          "SO_REUSEPORT"});
  s.flag(c.connected,
         {"connected", "false",
          "A UDP socket keeps its routes, which saves costs.route on each datagram sent or "
          "received. RFS and busy polling follow its flow.",
          "connect"});
  s.flag(c.multicast,
         {"multicast", "false",
          "Each thread of a UDP sink has a socket, and each socket gets every datagram.",
          "IP_ADD_MEMBERSHIP"});
  s.duration(c.busy_poll, 1us, {0s, 10s},
             {"busy_poll", "0us", "How long a wait polls the NIC before it sleeps.",
              "SO_BUSY_POLL, EPIOCSPARAMS"});
  s.flag(c.prefer_busy_poll, {"prefer_busy_poll", "false",
                              "The softirq gives way to the busy poller.", "SO_PREFER_BUSY_POLL"});
  s.count(c.busy_poll_budget, {1, 65535},
          {"busy_poll_budget", "8", "Packets a busy poll.", "SO_BUSY_POLL_BUDGET"});
  s.flag(c.msg_zerocopy,
         {"msg_zerocopy", "false", "Pin the pages to send, and do not copy them.", "MSG_ZEROCOPY"});
  s.flag(c.msg_dontwait, {"msg_dontwait", "false",
                          "A datagram that finds the send buffer full is lost. A TCP sender that "
                          "MSG_ZEROCOPY refuses tries again at once, and does not sleep.",
                          "MSG_DONTWAIT"});
  s.flag(c.tcp_nodelay,
         {"tcp_nodelay", "true",
          "Turns off Nagle's algorithm, by which a short segment waits until the last one is "
          "acknowledged.",
          "TCP_NODELAY"});
  s.bit_rate(c.max_pacing_rate, 8, limits::kBitRate,
             {"max_pacing_rate", kAuto, "Paces the payload of each TCP connection. Auto: no limit.",
              "SO_MAX_PACING_RATE, iperf3 --fq-rate"});
  s.count(
      c.backlog, {0, limits::kMaxInt},
      {"backlog", kAuto,
       "Connections that may wait to be accepted, capped at somaxconn. Auto: that cap.", "listen"});
}

void declare_calls(Schema& s, AppConfig& c) {
  s.choice(c.io, {"syscall", "io_uring", "io_uring_sqpoll"},
           {"io", "syscall",
            "How it reads and writes UDP or TCP. io_uring makes one call for a batch of requests. "
            "With sqpoll a kernel thread does the work, and the app makes no call.",
            "io_uring_setup"});
  s.flag(c.multishot,
         {"multishot", "false", "One request goes on receiving.", "IORING_RECV_MULTISHOT"});
  s.flag(c.registered_buffers,
         {"registered_buffers", "false", "Zero-copy sends need not pin their pages.",
          "IORING_RECVSEND_FIXED_BUF"});
  s.list(c.sqpoll_cpus, limits::kCpu,
         {"sqpoll_cpus", kAuto,
          "The CPU of each thread's kernel thread; a short list repeats. Auto: they float.",
          "sq_thread_cpu"});
  s.duration(
      c.sq_thread_idle, 1ms, {1ms, 24h},
      {"sq_thread_idle", "1s", "How long that thread spins before it sleeps.", "sq_thread_idle"});
  s.flag(c.exact_reads, {"exact_reads", "false",
                         "Each read from TCP takes one message, and not all that came with it."});
  s.flag(
      c.udp_segment,
      {"udp_segment", "false",
       "UDP GSO: a batch's equal datagrams for one flow go down the stack as one packet. The NIC "
       "cuts it if it has nic.tso.",
       "UDP_SEGMENT"});
  s.flag(c.udp_gro, {"udp_gro", "false",
                     "GRO merges a flow's datagrams, and one read takes them all.", "UDP_GRO"});
}

void declare_rings(Schema& s, AppConfig& c) {
  s.bytes(c.buffer_size, {128, 1LL << 32},
          {"buffer_size", kAuto, "An AF_PACKET ring. Auto: 2 MiB, or 16 blocks for V3.",
           "PACKET_RX_RING, tcpdump -B"});
  s.bytes(c.snaplen, {14, 1 << 20},
          {"snaplen", kAuto, "Bytes kept of a packet; sets V2's slot size. Auto: a whole frame.",
           "tcpdump -s"});
  s.bytes(c.block_size, {4096, 1 << 30},
          {"block_size", "1MiB", "A block of TPACKET_V3.", "tp_block_size"});
  s.duration(c.block_timeout, 1ms, {0s, 100s},
             {"block_timeout", "0ms", "When a block closes unfilled. 0: from the link's speed.",
              "tp_retire_blk_tov"});
  s.choice(c.fanout, {"none", "hash", "lb", "cpu", "qm", "rnd", "rollover"},
           {"fanout", "none", "Gives each thread a packet socket, in one group.", "PACKET_FANOUT"});
  s.flag(c.bind_queue, {"bind_queue", "false",
                        "Thread i has a packet socket of its own that reads and sends on queue i "
                        "alone. AF_XDP sockets are always bound so."});
  s.flag(c.qdisc_bypass, {"qdisc_bypass", "false", "A packet socket sends straight to the driver.",
                          "PACKET_QDISC_BYPASS"});
  s.count(c.ring_size, {2, 1 << 20},
          {"ring_size", "2048",
           "AF_XDP's RX, TX and COMPLETION rings, V4's descriptor ring, and SQPOLL's queues.",
           "XDP_RX_RING"});
  s.count(c.umem_frames, {16, 1 << 22},
          {"umem_frames", "4096",
           "Buffers that go round through AF_XDP's FILL ring, or io_uring's refill ring.",
           "XDP_UMEM_REG"});
  s.flag(c.need_wakeup, {"need_wakeup", "true",
                         "A zero-copy driver that runs out of buffers waits for a system call. "
                         "Otherwise it spins.",
                         "XDP_USE_NEED_WAKEUP"});
  s.count(c.clone_skb, {0, limits::kMaxInt},
          {"clone_skb", "0", "pktgen sends each buffer this many times.", "pgset clone_skb"});
}

void declare_threads(Schema& s, AppConfig& c) {
  s.list(c.cpus, limits::kCpu,
         {"cpus", kAuto,
          "A pinned thread on each, or with threads the CPUs that those may use. Auto: one on the "
          "last core, with dpdk one for each queue, or with threads all that are not isolated.",
          "taskset"});
  s.count(c.threads, {1, 4096},
          {"threads", kAuto, "So many threads, which the scheduler moves. Auto: they are pinned."});
  s.count(c.priority, {0, 99},
          {"priority", "0", "Real-time priority. 0: fair scheduling.", "chrt -f"});
  s.count(c.nice, {-20, 19}, {"nice", "0", "A higher level gets less of a CPU.", "nice"});
  s.duration(
      c.cpu_quota, 1us, {1ms, 24h},
      {"cpu_quota", kAuto,
       "The CPU time that all its threads may use in a period. A limit of 1.5 CPUs is 150ms. "
       "Auto: no limit.",
       "cpu.max, cpu.cfs_quota_us"});
  s.duration(c.cpu_period, 1us, {1ms, 1s},
             {"cpu_period", "100ms", "The period of cpu_quota.", "cpu.max, cpu.cfs_period_us"});
}

void declare_network(Schema& s, AppConfig& c) {
  s.choice(c.network, {"host", "bridge", "vxlan", "macvlan", "tun"},
           {"network", "host",
            "The devices between the app and the NIC. bridge is veth, a bridge and NAT; tun is a "
            "VPN with a relay in user space.",
            "docker run --network"});
  s.bytes(c.tunnel_mtu, {576, 16000},
          {"tunnel_mtu", kAuto,
           "The MTU inside vxlan or tun. Auto: the NIC's, less the tunnel's headers.",
           "ip link set mtu"});
  s.count(c.txqueuelen, {1, 1'000'000},
          {"txqueuelen", "500", "Packets that can wait in tun for the relay.",
           "ip link set tun0 txqueuelen"});
  s.cost(c.relay_work, 1us, {"relay_work", "0us", "The relay's user time for each packet."});
  s.cost(c.relay_work_per_byte, 1ns,
         {"relay_work_per_byte", "0ns", "The relay's user time for each byte, as for a cipher."});
  s.list(c.relay_cpus, limits::kCpu,
         {"relay_cpus", kAuto, "Where the relay may run. Auto: on any CPU that is not isolated.",
          "taskset"});
}

}  // namespace

void declare(Schema& s, AppConfig& c) {
  s.choice(c.kind, {"sink", "echo", "source", "forward", "proxy", "compute"},
           {"kind", "sink",
            "Reads; reads and replies; sends; reads and passes on; asks a backend before it "
            "replies; or only uses its CPUs."});
  s.choice(c.socket,
           {"udp", "tcp", "packet_v2", "packet_v3", "packet_v4", "xdp_copy", "xdp_zerocopy",
            "io_uring_zcrx", "pktgen", "dpdk"},
           {"socket", "udp",
            "A packet socket that no stream is addressed to still gets its copies, as tcpdump "
            "does. dpdk takes the ports away from the kernel, and polls them itself."});
  declare_threads(s, c);
  s.text(c.nic, {"nic", kAuto,
                 "The NIC that a packet or XDP socket is bound to. Auto: that of "
                 "its first stream."});
  s.text(c.out_nic, {"out_nic", kAuto, "Where a forward app sends. Auto: the next NIC."});
  s.choice(c.wait, {"block", "epoll", "spin"}, {"wait", "block", "How it waits for data."});
  s.cost(c.work, 1us, {"work", "0us", "User time for each message."});
  s.cost(c.work_after, 1us,
         {"work_after", "0us",
          "More user time for each request, once the reply has been sent: logging, or freeing."});
  s.cost(c.work_on_waking, 1us,
         {"work_on_waking", "0us",
          "More user time each time that a thread has slept for want of data: a turn of its event "
          "loop, with cold caches."});
  s.number(c.work_cv, {0, 10},
           {"work_cv", "0",
            "The standard deviation of each kind of work over its mean. It is log-normal."});
  s.cost(c.work_per_byte, 1ns,
         {"work_per_byte", "0ns", "User time for each byte that it reads or writes, as for TLS."});
  s.cost(c.work_per_connection, 1us,
         {"work_per_connection", "0us",
          "User time for each connection that it accepts or opens, as for TLS's handshake."});
  s.duration(c.backend_delay, 1us, {0s, 100s},
             {"backend_delay", "0us", "How long a proxy's backend takes over a request."});
  s.number(c.backend_delay_cv, {0, 10},
           {"backend_delay_cv", "0", "Makes that log-normal, with this deviation over its mean."});
  s.count(c.batch, {1, 65536},
          {"batch", "1", "The most messages a call.",
           "recvmmsg, sendmmsg, io_uring_enter, rte_eth_rx_burst"});
  s.count(c.max_events, {1, 65536},
          {"max_events", "64", "The most sockets that one wait reports.", "epoll_wait"});
  s.sizes(c.reply, {0, 1 << 30},
          {"reply", kAuto, "An echo's payload, or a backend's. Auto: the request's."});
  s.duration(c.stall.length, 1us, limits::kLong,
             {"stall", "0us", "A pause in which it does not read: a disk write, a collection."});
  s.duration(c.stall.every, 1us, {1us, 24h},
             {"stall_every", "100ms", "From time zero to the first stall, and between starts."});
  declare_network(s, c);
  declare_socket_options(s, c);
  declare_calls(s, c);
  declare_rings(s, c);
}

}  // namespace nicsim
