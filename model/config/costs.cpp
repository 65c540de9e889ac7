#include "config/costs.hpp"

#include <algorithm>
#include <array>
#include <vector>

namespace nicsim {
namespace {

struct Entry {
  Step step;
  std::string_view key;
  std::string_view help;
  /// If not zero, a profile that lacks it gets so many times its tcp_rx.
  double in_tcp_rx = 0;
};

constexpr auto kCosts = std::to_array<Entry>({
    {Step::irq, "irq", "An interrupt: entry, the driver's handler and exit."},
    {Step::ipi, "ipi", "Receiving an inter-processor interrupt."},
    {Step::ipi_send, "ipi_send", "Sending one."},
    {Step::timer, "timer", "A timer interrupt."},
    {Step::timer_start, "timer_start", "Arming a high-resolution timer."},
    {Step::softirq, "softirq", "One pass over the pending softirqs."},
    {Step::wakeup, "wakeup", "Making a sleeping thread runnable, paid by the waker."},
    {Step::context_switch, "context_switch", "Switching to a thread."},
    {Step::idle_entry, "idle_entry",
     "A CPU's last thread going to sleep: the search for other work, and stopping the tick."},
    {Step::idle_loop, "idle_loop",
     "Choosing an idle state and entering it, with interrupts off. Linux counts it as idle time."},
    {Step::cold_cache, "cold_cache",
     "Extra on waking after cpu.cold_after of idling; less after a shorter idle time."},
    {Step::remote_core, "remote_core", "Touching a packet or a lock that another core last wrote."},
    {Step::remote_node, "remote_node",
     "Extra if that core has another last-level cache, or the NIC is on another NUMA node."},
    {Step::lock, "lock", "Holding the lock of a socket's queue or of a ring, for each packet."},
    {Step::tick, "tick", "The timer tick, on a CPU that is not idle."},
    {Step::background, "background",
     "One run of a kernel thread or a daemon; see cpu.background_every."},
    {Step::migration, "migration",
     "Refilling a thread's caches on another CPU; twice that behind another last-level cache. "
     "Auto: 4 times tcp_rx.",
     4},
    {Step::vm_exit, "vm_exit",
     "Extra in a guest for each interrupt, IPI, timer and halt, and for waking a vhost thread. "
     "Auto: 2 times tcp_rx.",
     2},
    {Step::napi_poll, "napi_poll", "Each poll, however many packets it finds."},
    {Step::napi_complete, "napi_complete", "Ending a poll and unmasking the interrupt."},
    {Step::driver_rx, "driver_rx", "Reading one receive descriptor."},
    {Step::refill, "refill", "Giving a batch of descriptors back: one tail write."},
    {Step::ddio_miss, "ddio_miss",
     "Extra for a packet that DMA has pushed out of the cache again."},
    {Step::ddio_miss_tx, "ddio_miss_tx",
     "Extra for rewriting and sending on a packet, if the rings' buffers overflow that cache."},
    {Step::skb_alloc, "skb_alloc", "Allocating a packet buffer."},
    {Step::skb_free, "skb_free", "Freeing one."},
    {Step::skb_free_remote, "skb_free_remote", "Extra if another CPU allocated it."},
    {Step::skb_recycle, "skb_recycle", "In place of all three, with nic.recycle."},
    {Step::cold_stack, "cold_stack",
     "Extra for a poll's first packet to the stack, which warms its code for the rest."},
    {Step::gro, "gro", "Offering a packet to GRO."},
    {Step::backlog, "backlog", "Queueing a packet to a backlog."},
    {Step::ip_rx, "ip_rx", "From netif_receive_skb through IP."},
    {Step::defrag, "defrag", "Each IP fragment."},
    {Step::filter, "filter", "A netfilter rule that drops early."},
    {Step::ip_forward, "ip_forward", "Routing a packet on."},
    {Step::udp_rx, "udp_rx", "UDP, up to the socket."},
    {Step::tcp_rx, "tcp_rx", "TCP, for a packet with data."},
    {Step::tcp_ack, "tcp_ack", "TCP, for a bare ACK."},
    {Step::tcp_ofo, "tcp_ofo",
     "Extra for a packet that must wait in the out-of-order queue. Auto: 0.4 times tcp_rx.", 0.4},
    {Step::tcp_connect, "tcp_connect",
     "A client's socket() and connect(), but for sending the SYN. Auto: 7.5 times tcp_rx.", 7.5},
    {Step::tcp_handshake, "tcp_handshake",
     "Extra for a SYN, and for the packet that completes a handshake. Auto: 2.5 times tcp_rx.",
     2.5},
    {Step::tcp_accept, "tcp_accept", "accept(), with the new socket's file. Auto: 4 times tcp_rx.",
     4},
    {Step::tcp_close, "tcp_close", "close(), but for sending the FIN. Auto: 4 times tcp_rx.", 4},
    {Step::tap, "tap", "A packet's visit to one packet socket or fanout group, taken or not."},
    {Step::packet_v2, "packet_v2", "Claiming a slot of a V2 ring, with its lock held."},
    {Step::packet_v3, "packet_v3", "The same in a V3 block."},
    {Step::packet_v4, "packet_v4", "The same in a V4 descriptor ring."},
    {Step::xdp, "xdp", "Running the XDP program."},
    {Step::xdp_tx, "xdp_tx", "Queueing an XDP frame to a transmit ring, and cleaning up after it."},
    {Step::xdp_redirect, "xdp_redirect", "Extra for a redirect to another NIC."},
    {Step::xsk_rx, "xsk_rx", "Redirecting a frame to an AF_XDP socket."},
    {Step::syscall, "syscall", "Entering and leaving the kernel."},
    {Step::recv, "recv", "Taking one packet from a socket."},
    {Step::cache_miss, "cache_miss",
     "Extra for a packet that has gone cold behind more than cpu.cache_packets others."},
    {Step::copy, "copy", "Copying one byte."},
    {Step::epoll, "epoll", "Each socket that epoll reports."},
    {Step::spin, "spin", "One empty turn of a spin or busy-poll loop."},
    {Step::ring_user, "ring_user", "User time for a packet in a mapped ring, read or written."},
    {Step::zcrx, "zcrx", "Handing one io_uring buffer to the app and taking it back."},
    {Step::uring_enter, "uring_enter",
     "What io_uring_enter does once a call, besides costs.syscall. Auto: 0.2 times tcp_rx.", 0.2},
    {Step::uring_sqe, "uring_sqe",
     "Writing an io_uring request, and submitting it. Auto: 0.2 times tcp_rx.", 0.2},
    {Step::uring_cqe, "uring_cqe", "Posting a completion, and reaping it. Auto: 0.1 times tcp_rx.",
     0.1},
    {Step::uring_poll, "uring_poll",
     "Leaving a request to wait on an empty socket, and taking it up again. Auto: 0.3 times "
     "tcp_rx.",
     0.3},
    {Step::uring_pin, "uring_pin",
     "Charging the user for a zero-copy send's pages, unless they are registered. Auto: 0.3 times "
     "tcp_rx.",
     0.3},
    {Step::send, "send", "Socket and route lookup for each message."},
    {Step::route, "route",
     "The lookup that a connected UDP socket saves, of send and of udp_rx. Auto: 0.1 times tcp_rx.",
     0.1},
    {Step::udp_tx, "udp_tx", "UDP and IP headers."},
    {Step::tcp_tx, "tcp_tx", "TCP and IP for each packet, before segmentation."},
    {Step::packet_tx, "packet_tx",
     "Making a packet from a slot of an AF_PACKET or AF_XDP copy-mode ring."},
    {Step::xsk_tx, "xsk_tx",
     "Moving an AF_XDP zero-copy frame to the NIC's ring, and completing it."},
    {Step::pktgen, "pktgen", "pktgen's filling in of a new packet."},
    {Step::zerocopy_pin, "zerocopy_pin", "Pinning one page for MSG_ZEROCOPY."},
    {Step::zerocopy_notify, "zerocopy_notify",
     "Reading one range of completed sends from the error queue, with its system call."},
    {Step::netfilter, "netfilter", "The output hooks."},
    {Step::qdisc_enqueue, "qdisc_enqueue", "Queueing a packet to a qdisc, with its lock held."},
    {Step::qdisc_dequeue, "qdisc_dequeue", "Taking it out again."},
    {Step::gso, "gso", "Each frame that software cuts from a large packet."},
    {Step::driver_tx, "driver_tx", "Mapping a packet and writing its descriptors."},
    {Step::doorbell, "doorbell", "The tail write that tells the NIC."},
    {Step::tx_clean, "tx_clean", "Unmapping a packet that has left."},
    {Step::pmd_poll, "pmd_poll",
     "A poll-mode driver's call to receive or to send a burst. Auto: 0.03 times tcp_rx.", 0.03},
    {Step::pmd_rx, "pmd_rx",
     "Each frame that it receives, with its buffer. Auto: 0.04 times tcp_rx.", 0.04},
    {Step::pmd_tx, "pmd_tx", "Each frame that it sends and cleans up. Auto: 0.03 times tcp_rx.",
     0.03},
    {Step::conntrack, "conntrack", "Finding a packet's connection. Auto: 0.2 times tcp_rx.", 0.2},
    {Step::conntrack_new, "conntrack_new",
     "Extra for making an entry, and for freeing it. Auto: 0.35 times tcp_rx.", 0.35},
    {Step::nat, "nat", "Rewriting a packet's address and port. Auto: 0.15 times tcp_rx.", 0.15},
    {Step::bridge, "bridge", "Crossing a bridge, with its hooks. Auto: 0.3 times tcp_rx.", 0.3},
    {Step::veth, "veth", "Crossing into or out of a container. Auto: 0.15 times tcp_rx.", 0.15},
    {Step::tunnel, "tunnel", "Adding or removing VXLAN's headers. Auto: 0.5 times tcp_rx.", 0.5},
    {Step::macvlan, "macvlan", "Passing a macvlan device. Auto: 0.05 times tcp_rx.", 0.05},
    {Step::tun, "tun",
     "Reading or writing a packet on tun, but for the call and the copy. Auto: 0.5 times tcp_rx.",
     0.5},
});
static_assert(kCosts.size() + 1 == kSteps);

}  // namespace

std::string_view name_of(Step step) { return std::ranges::find(kCosts, step, &Entry::step)->key; }

void declare(Schema& s, CostConfig& c) {
  s.number(c.scale, {0, 1000},
           {"scale", "1", "Multiplies every cost: a slower core, or a heavier kernel build."});
  s.number(c.noise, {0, 3},
           {"noise", "0",
            "Each stretch of kernel work is log-normal, with this deviation over its mean."});
  std::vector<Entry> lacking;
  for (const Entry& entry : kCosts) {
    const Spec spec{entry.key, entry.in_tcp_rx > 0 ? kAuto : "0ns", entry.help};
    if (!s.cost(c.of[entry.step], 1ns, spec)) lacking.push_back(entry);
  }
  for (const Entry& entry : lacking) {
    c.of[entry.step] = c.of[Step::tcp_rx];
    for (CostTerm& term : c.of[entry.step].terms) {
      term.cycles *= entry.in_tcp_rx;
      term.seconds *= entry.in_tcp_rx;
    }
  }
}

}  // namespace nicsim
