#include "config/costs.hpp"

#include <array>

namespace nicsim {
namespace {

struct Entry {
  Cost CostConfig::* field;
  std::string_view key;
  std::string_view help;
};

constexpr auto kCosts = std::to_array<Entry>({
    {&CostConfig::irq, "irq", "An interrupt: entry, the driver's handler and exit."},
    {&CostConfig::ipi, "ipi", "Receiving an inter-processor interrupt."},
    {&CostConfig::ipi_send, "ipi_send", "Sending one."},
    {&CostConfig::timer, "timer", "A timer interrupt."},
    {&CostConfig::timer_start, "timer_start", "Arming a high-resolution timer."},
    {&CostConfig::softirq, "softirq", "One pass over the pending softirqs."},
    {&CostConfig::wakeup, "wakeup", "Making a sleeping thread runnable, paid by the waker."},
    {&CostConfig::context_switch, "context_switch", "Switching to a thread."},
    {&CostConfig::idle_entry, "idle_entry",
     "A CPU's last thread going to sleep: the search for other work, and stopping the tick."},
    {&CostConfig::cold_cache, "cold_cache",
     "Extra on waking after cpu.cold_after of idling; less after a shorter idle time."},
    {&CostConfig::remote_core, "remote_core",
     "Touching a packet or a lock that another core last wrote."},
    {&CostConfig::remote_node, "remote_node",
     "Extra if that core, or the NIC, is on another NUMA node."},
    {&CostConfig::lock, "lock",
     "Holding the lock of a socket's queue or of a ring, for each packet."},
    {&CostConfig::napi_poll, "napi_poll", "Each poll, however many packets it finds."},
    {&CostConfig::napi_complete, "napi_complete", "Ending a poll and unmasking the interrupt."},
    {&CostConfig::driver_rx, "driver_rx", "Reading one receive descriptor."},
    {&CostConfig::refill, "refill", "Giving a batch of descriptors back: one tail write."},
    {&CostConfig::ddio_miss, "ddio_miss",
     "Extra for a packet that DMA has pushed out of the cache again."},
    {&CostConfig::ddio_miss_tx, "ddio_miss_tx",
     "Extra for rewriting and sending on a packet, if the rings' buffers overflow that cache."},
    {&CostConfig::skb_alloc, "skb_alloc", "Allocating a packet buffer."},
    {&CostConfig::skb_free, "skb_free", "Freeing one."},
    {&CostConfig::skb_free_remote, "skb_free_remote", "Extra if another CPU allocated it."},
    {&CostConfig::skb_recycle, "skb_recycle", "In place of all three, with nic.recycle."},
    {&CostConfig::cold_stack, "cold_stack",
     "Extra for a poll's first packet to the stack, which warms its code for the rest."},
    {&CostConfig::gro, "gro", "Offering a packet to GRO."},
    {&CostConfig::backlog, "backlog", "Queueing a packet to a backlog."},
    {&CostConfig::ip_rx, "ip_rx", "From netif_receive_skb through IP."},
    {&CostConfig::defrag, "defrag", "Each IP fragment."},
    {&CostConfig::filter, "filter", "A netfilter rule that drops early."},
    {&CostConfig::ip_forward, "ip_forward", "Routing a packet on."},
    {&CostConfig::udp_rx, "udp_rx", "UDP, up to the socket."},
    {&CostConfig::tcp_rx, "tcp_rx", "TCP, for a packet with data."},
    {&CostConfig::tcp_ack, "tcp_ack", "TCP, for a bare ACK."},
    {&CostConfig::tap, "tap",
     "A packet's visit to one packet socket or fanout group, taken or not."},
    {&CostConfig::packet_v2, "packet_v2", "Claiming a slot of a V2 ring, with its lock held."},
    {&CostConfig::packet_v3, "packet_v3", "The same in a V3 block."},
    {&CostConfig::packet_v4, "packet_v4", "The same in a V4 descriptor ring."},
    {&CostConfig::xdp, "xdp", "Running the XDP program."},
    {&CostConfig::xdp_tx, "xdp_tx",
     "Queueing an XDP frame to a transmit ring, and cleaning up after it."},
    {&CostConfig::xdp_redirect, "xdp_redirect", "Extra for a redirect to another NIC."},
    {&CostConfig::xsk_rx, "xsk_rx", "Redirecting a frame to an AF_XDP socket."},
    {&CostConfig::syscall, "syscall", "Entering and leaving the kernel."},
    {&CostConfig::recv, "recv", "Taking one packet from a socket."},
    {&CostConfig::cache_miss, "cache_miss",
     "Extra for a packet that has gone cold behind more than cpu.cache_packets others."},
    {&CostConfig::copy, "copy", "Copying one byte."},
    {&CostConfig::epoll, "epoll", "Each socket that epoll reports."},
    {&CostConfig::spin, "spin", "One empty turn of a spin or busy-poll loop."},
    {&CostConfig::ring_user, "ring_user",
     "User time for a packet in a mapped ring, read or written."},
    {&CostConfig::zcrx, "zcrx", "Handing one io_uring buffer to the app and taking it back."},
    {&CostConfig::send, "send", "Socket and route lookup for each message."},
    {&CostConfig::udp_tx, "udp_tx", "UDP and IP headers."},
    {&CostConfig::tcp_tx, "tcp_tx", "TCP and IP for each packet, before segmentation."},
    {&CostConfig::packet_tx, "packet_tx",
     "Making a packet from a slot of an AF_PACKET or AF_XDP copy-mode ring."},
    {&CostConfig::xsk_tx, "xsk_tx",
     "Moving an AF_XDP zero-copy frame to the NIC's ring, and completing it."},
    {&CostConfig::pktgen, "pktgen", "pktgen's filling in of a new packet."},
    {&CostConfig::zerocopy_pin, "zerocopy_pin", "Pinning one page for MSG_ZEROCOPY."},
    {&CostConfig::zerocopy_notify, "zerocopy_notify",
     "Reading one range of completed sends from the error queue, with its system call."},
    {&CostConfig::netfilter, "netfilter", "The output hooks."},
    {&CostConfig::qdisc_enqueue, "qdisc_enqueue",
     "Queueing a packet to a qdisc, with its lock held."},
    {&CostConfig::qdisc_dequeue, "qdisc_dequeue", "Taking it out again."},
    {&CostConfig::gso, "gso", "Each frame that software cuts from a large packet."},
    {&CostConfig::driver_tx, "driver_tx", "Mapping a packet and writing its descriptors."},
    {&CostConfig::doorbell, "doorbell", "The tail write that tells the NIC."},
    {&CostConfig::tx_clean, "tx_clean", "Unmapping a packet that has left."},
});

}  // namespace

void CostConfig::resolve(Frequency clock) {
  for (const Entry& entry : kCosts) (this->*entry.field).resolve(clock, scale);
}

void declare(Schema& s, CostConfig& c) {
  s.number(c.scale, {0, 1000},
           {"scale", "1", "Multiplies every cost: a slower core, or a heavier kernel build."});
  s.number(c.noise, {0, 3},
           {"noise", "0",
            "Each stretch of kernel work is log-normal, with this deviation over its mean."});
  for (const Entry& entry : kCosts) s.cost(c.*entry.field, 1ns, {entry.key, "0ns", entry.help});
}

}  // namespace nicsim
