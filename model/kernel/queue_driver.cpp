#include "kernel/queue_driver.hpp"

#include "config/drivers.hpp"
#include "kernel/skb.hpp"
#include "kernel/stack.hpp"
#include "kernel/veth.hpp"

namespace nicsim {
namespace {

constexpr int kTxWorkLimit = 256;

/// The timer that closes LRO's merges under a masked interrupt is left out, so where the interrupt
/// can stay masked, a poll takes merges as they stand.
bool polls_follow_interrupts(const HostConfig& host) {
  return host.kernel.napi_defer_hard_irqs == 0 &&
         host.kernel.napi != NapiMode::threaded_busy_poll &&
         std::ranges::none_of(host.apps, &AppConfig::busy_polls);
}

}  // namespace

QueueDriver::QueueDriver(Stack& stack, Nic& nic, TxQueue& tx_queue)
    : queue(*tx_queue.ring.queue),
      gro(stack.machine, nic.config.gro),
      xdp(stack, queue.index),
      stack_(stack),
      machine_(stack.machine),
      nic_(nic),
      config_(nic.config),
      tx_queue_(tx_queue),
      native_xdp_(config_.xdp && config_.xdp_mode == XdpMode::native),
      to_backlog_(machine_.kernel.napi == NapiMode::off),
      waits_for_merges_(config_.lro && polls_follow_interrupts(machine_.config)),
      maps_before_refill_(config_.driver.refill.maps_first) {}

bool QueueDriver::has_work() {
  nic_.rx.catch_up();
  const RxRing& ring = queue.rx;
  return !ring.done.empty() || has_tx_work() || gro.holds_packets() ||
         (ring.used >= config_.rx_refill && ring.refillable() > 0);
}

Duration QueueDriver::refill(Cpu& cpu, int held_back) {
  const int refillable = queue.rx.refillable();
  const int descriptors = std::min(refillable, queue.rx.used - held_back);
  starved_ = refillable < queue.rx.used;
  machine_.counters[Counter::xsk_rx_fill_ring_empty_descs] += static_cast<int>(starved_);
  if (descriptors <= 0) return 0s;
  nic_.rx.refill(queue.rx, descriptors);
  if (veth != nullptr) veth->on_refill(cpu);
  return cpu.draw(machine_.costs.refill);
}

Duration QueueDriver::read_descriptor(Cpu& cpu, const Packet& frame) {
  queue.rx.used += frame.descriptors;
  queue.rx_cleaned.packets += frame.segments;
  queue.rx_cleaned.bytes += frame.length;
  machine_.stamp(frame, Stage::ring, Lap{Stage::moderation, triggered_at},
                 Lap{Stage::irq, first_polled_at});

  Duration time = cpu.draw(machine_.costs.driver_rx);
  if (cpu.node() != config_.numa_node) [[unlikely]]
    time += cpu.draw(machine_.costs.remote_node);
  if (config_.ddio_cache == 0) [[likely]]
    return time;
  if (const double evicted = nic_.rx.eviction(frame); evicted > 0) {
    ++machine_.counters[Counter::ddio_misses];
    time += scaled(cpu.draw(machine_.costs.ddio_miss), evicted);
  }
  if (frame.flow->traffic->transmitted) {
    time += scaled(cpu.draw(machine_.costs.ddio_miss_tx), nic_.rx.buffer_eviction(frame));
  }
  return time;
}

Task<int> QueueDriver::clean_rx(Cpu& cpu, int budget) {
  const CostConfig& costs = machine_.costs;
  RxRing& ring = queue.rx;
  int work = 0;
  Duration cold = cpu.draw(costs.cold_stack);
  starved_ = false;
  while (work < budget) {
    if (config_.rx_refill > 0 && ring.used >= config_.rx_refill) co_await cpu.spend(refill(cpu));
    nic_.rx.catch_up();
    if (waits_for_merges_ && merge_is_open()) break;
    Packet* packet = ring.done.pop();
    if (packet == nullptr) break;
    ++work;

    Duration time = read_descriptor(cpu, *packet);
    if (veth != nullptr) time += veth->take(cpu, *packet);
    if (native_xdp_) {
      co_await cpu.spend(std::exchange(time, 0s) + xdp.cost(cpu, *packet));
      if (!xdp.run(cpu, packet)) continue;
    }
    if (veth == nullptr) time += alloc_skb(cpu, *packet, config_.recycle);
    time += std::exchange(cold, 0s);
    if (to_backlog_) {
      co_await cpu.spend(time + cpu.draw(costs.backlog));
      co_await cpu.spend(stack_.netif_rx(cpu, packet));
      continue;
    }
    if (config_.gro) time += cpu.draw(costs.gro);
    co_await cpu.spend(time);
    gro.receive(packet);
    if (gro.take_full_batch()) co_await stack_.receive(cpu, gro.output);
  }
  if (config_.rx_refill == 0 && ring.used > 0) {
    // mlx5e_post_rx_mpwqes: the buffers that this poll has the NIC map are posted by the next. One
    // that ends early is taken to wait for them.
    const int unmapped = maps_before_refill_ && work == budget ? work : 0;
    co_await cpu.spend(refill(cpu, unmapped));
  }
  if (native_xdp_ && xdp.needs_flush()) co_await xdp.flush(cpu);
  co_return work;
}

Duration QueueDriver::retire(Cpu& cpu, Packet* packet) {
  ++queue.tx_cleaned.packets;
  queue.tx_cleaned.bytes += packet->ring_bytes;
  stack_.note_completion(machine_.now() - packet->time + config_.writeback_latency);
  return consume_skb(cpu, packet);
}

Task<bool> QueueDriver::clean_tx(Cpu& cpu) {
  const CostConfig& costs = machine_.costs;
  int cleaned = 0;
  int descriptors = 0;
  int bytes = 0;
  for (; cleaned < kTxWorkLimit && !queue.tx.done.empty(); ++cleaned) {
    Packet* packet = queue.tx.done.pop();
    descriptors += packet->descriptors;
    bytes += packet->ring_bytes;
    co_await cpu.spend(costs.tx_clean);
    co_await cpu.spend(retire(cpu, packet));
  }
  if (cleaned > 0) tx_queue_.completed(cpu, descriptors, bytes);

  // Cleaning up after an XDP frame is part of the cost of sending it.
  Duration wakeups{};
  while (Packet* frame = queue.xdp_tx.done.pop()) {
    queue.xdp_tx.free += frame->descriptors;
    wakeups += retire(cpu, frame);
  }
  co_await cpu.spend(wakeups);

  int sent = 0;
  for (; sent < kTxWorkLimit && can_send_xsk(); ++sent) {
    machine_.stamp(*xsk_tx.front(), Stage::send_wait);
    co_await cpu.spend(costs.xsk_tx);
    if (can_send_xsk()) nic_.tx.post(queue.xdp_tx, xsk_tx.pop());
  }
  if (sent > 0) {
    co_await cpu.spend(costs.doorbell);
    nic_.tx.doorbell(queue.xdp_tx);
  }
  co_return cleaned == kTxWorkLimit || sent == kTxWorkLimit;
}

}  // namespace nicsim
