#include "kernel/nic_driver.hpp"

#include <climits>

#include "kernel/skb.hpp"
#include "kernel/stack.hpp"
#include "packet/framing.hpp"

namespace nicsim {
namespace {

/// The most that one poll sends for an AF_XDP socket.
constexpr int kXskWorkLimit = 256;
/// A driver that spins for buffers must let time pass even where polling is free.
constexpr Duration kLeastStarvedPoll = 100ns;

/// Enough descriptors for the largest packet: 21 for each 64 KiB.
int descriptors_needed(const NicConfig& nic) {
  const int needed = 21 * std::max(segments_in(nic.gso_max_size, 1 << 16), 1);
  return nic.tso ? std::min(needed, std::max(nic.tx_ring / 2, 21)) : 21;
}

/// The timer that closes LRO's merges under a masked interrupt is left out, so where the interrupt
/// can stay masked, a poll takes merges as they stand.
bool polls_follow_interrupts(const HostConfig& host) {
  return host.kernel.napi_defer_hard_irqs == 0 &&
         host.kernel.napi != NapiMode::threaded_busy_poll &&
         std::ranges::none_of(host.apps, &AppConfig::busy_polls);
}

}  // namespace

NicDriver::NicDriver(NetDevice& device, int index, Nic& nic)
    : QueueDriver(device, index, device.netns.config.kernel.bql),
      stack_(device.netns.stack),
      nic_(nic),
      queue_(nic.rx.queue(index)),
      receiver_(queue_.receiver()),
      maps_before_refill_(config_.driver.refill.maps_first) {
  lingers = device.netns.config.kernel.napi == NapiMode::off;
  nic.rx.attach(device);
  queue_.attach(*this, spinners);
  reconfigure();
}

void NicDriver::reconfigure() {
  stop_below_ = descriptors_needed(config_);
  refill_at_ = config_.rx_refill > 0 ? config_.rx_refill : INT_MAX;
  refill_after_ = config_.rx_refill_after > 0 ? config_.rx_refill_after : INT_MAX;
  waits_for_merges_ = config_.lro && polls_follow_interrupts(device.netns.config);
  may_hold_back_ = waits_for_merges_ || config_.driver.rings.masked_writeback > 1;
  looks_each_time_ = may_hold_back_ || !queue_.hands_over_at_once() || config_.ddio_cache > 0;
}

Duration NicDriver::handle(Cpu& cpu) {
  return lingers ? 0s : napi.request_poll(cpu, queue_.interrupted_at());
}

// Without NAPI, the handler does the poll's work itself.
Task<> NicDriver::linger(Cpu& cpu) {
  napi.triggered_at = queue_.interrupted_at();
  napi.first_polled_at = machine_.now();
  co_await poll(cpu, machine_.kernel.napi_weight);
  if (has_work()) queue_.trigger_irq();
  queue_.enable_irq();
}

Duration NicDriver::unmask(Cpu& /*cpu*/) {
  queue_.enable_irq(socket_full);
  return 0s;
}

void NicDriver::xsk_wakeup() {
  ++machine_.counters[Counter::xsk_wakeups];
  if (!napi.mark_missed()) queue_.trigger_irq();
}

bool NicDriver::has_work() {
  receiver_.catch_up();
  const RxRing& ring = queue_.rx;
  return queue_.shows_frame() || has_tx_work() ||
         (ring.used >= std::min(refill_at_, refill_after_) && ring.refillable() > 0);
}

Duration NicDriver::refill(Cpu& cpu, int wanted) {
  const int refillable = queue_.rx.refillable();
  const int descriptors = std::min(refillable, wanted);
  starved = refillable < queue_.rx.used;
  machine_.counters[Counter::xsk_rx_fill_ring_empty_descs] += static_cast<int>(starved);
  if (descriptors <= 0) return 0s;
  receiver_.refill(queue_.rx, descriptors);
  return cpu.draw(Step::refill);
}

Packet* NicDriver::next_packet() {
  RxRing& ring = queue_.rx;
  if (looks_each_time_ || ring.done.empty()) [[unlikely]] {
    receiver_.catch_up();
    if (ring.done.empty()) return nullptr;
    if (may_hold_back_ && (!queue_.shows_frame() || (waits_for_merges_ && queue_.merge_is_open())))
      return nullptr;
  }
  if (ring.done.front()->followers == 0) [[likely]]
    return ring.done.pop();
  --ring.followers;
  return pop_frames(machine_.ledger, ring.done, 1, nic_.rx.full_frame_time());
}

// What the poll would do with each frame that GRO only adds to a packet, with no record for any.
Task<int> NicDriver::merge_train(Cpu& cpu, int budget) {
  RxRing& ring = queue_.rx;
  Packet& train = *ring.done.front();
  const auto [room, head] = napi.gro().room_for(train);
  const int most = std::min({room, budget, int{train.followers}});
  int taken = 0;
  for (; taken < most && ring.used < refill_at_ && napi.gro().merges(); ++taken) {
    --ring.followers;
    Duration time = read_packet(cpu, train);
    time += alloc_skb(cpu, train, config_.recycle);
    co_await cpu.spend(time + napi.receive_time(cpu));
    ++machine_.counters[Counter::gro_merged];
  }
  if (taken > 0) extend(*head, train, taken);
  train.skip_frames(taken, nic_.rx.full_frame_time());
  co_return taken;
}

Duration NicDriver::read_packet(Cpu& cpu, const Packet& frame) {
  queue_.rx.used += frame.descriptors;
  queue_.rx_cleaned.packets += frame.segments;
  queue_.rx_cleaned.bytes += frame.length;
  Duration time = read_descriptor(cpu, frame);
  if (config_.ddio_cache == 0) [[likely]]
    return time;
  if (const double evicted = nic_.rx.ddio().eviction(frame); evicted > 0) {
    ++machine_.counters[Counter::ddio_misses];
    time += cpu.draw(Step::ddio_miss, evicted);
  }
  return time;
}

Pause NicDriver::run_program(Cpu& cpu, const Packet& frame, Xdp::Verdict verdict) {
  const Duration time = read_packet(cpu, frame);
  return cpu.spend(time + xdp.cost(cpu, frame, verdict));
}

Pause NicDriver::build_skb(Cpu& cpu, Packet& frame, Duration& cold) {
  Duration time = native_xdp_ ? 0s : read_packet(cpu, frame);
  time += alloc_skb(cpu, frame, config_.recycle);
  if (cold != 0s) time += cpu.charge(Step::cold_stack, std::exchange(cold, 0s));
  return cpu.spend(time + napi.receive_time(cpu));
}

// i40e_run_xdp_zc: dropping on would only keep the reader off a CPU that they share.
bool NicDriver::stops_when_full() const {
  return config_.driver.features.xsk_stops_when_full && machine_.kernel.xsk_reports_full_ring() &&
         queue_.rx.buffers != nullptr && queue_.rx.buffers->need_wakeup;
}

Task<Pollable::Outcome> NicDriver::poll(Cpu& cpu, int budget) {
  bool again = false;
  if (has_tx_work()) again = co_await clean_tx(cpu);

  int work = 0;
  Duration cold = cpu.quote(Step::cold_stack);
  starved = false;
  socket_full = false;
  while (work < budget) {
    if (queue_.rx.used >= refill_at_) co_await cpu.spend(refill(cpu, queue_.rx.used));
    Packet* packet = next_packet();
    if (packet == nullptr) break;
    ++work;
    if (native_xdp_) {
      const Xdp::Verdict verdict = xdp.verdict(*packet);
      co_await run_program(cpu, *packet, verdict);
      const Xdp::Fate fate = xdp.run(cpu, packet, verdict);
      if (fate == Xdp::Fate::socket_full && stops_when_full()) [[unlikely]] {
        socket_full = true;
        --work;
        break;
      }
      if (fate != Xdp::Fate::passed) continue;
    }
    co_await build_skb(cpu, *packet, cold);
    if (napi.receive(packet)) co_await napi.pass_up(cpu);
    if (queue_.rx.followers > 0 && !native_xdp_ && queue_.rx.done.front()->followers > 0)
        [[unlikely]]
      work += co_await merge_train(cpu, budget - work);
  }

  if (queue_.rx.used >= refill_after_) {
    // mlx5e_post_rx_mpwqes: the buffers that this poll has the NIC map are posted by the next. One
    // that ends early is taken to wait for them.
    const int unmapped = maps_before_refill_ && work == budget ? work : 0;
    const int ready = queue_.rx.used - unmapped;
    const int posted = ready < refill_after_ ? 0 : ready - (ready % config_.rx_entry);
    co_await cpu.spend(refill(cpu, posted));
  }
  if (native_xdp_ && xdp.needs_flush()) co_await xdp.flush(cpu);
  if (starved && !queue_.rx.buffers->need_wakeup) {
    again = true;
    co_await cpu.spend(std::max(cpu.mean(Step::spin), kLeastStarvedPoll));
  }
  co_return {work, again};
}

// The doorbell rings after the last packet, or before Linux 3.18 after each.
Task<> NicDriver::start_xmit(Cpu& cpu, PacketQueue& packets) {
  const KernelConfig& kernel = machine_.kernel;
  for (bool more = !packets.empty() && !tx.driver_stopped(); more;) {
    if (packets.front()->segments > 1 && !config_.tso) {
      co_await cpu.spend(segment_front(cpu, packets, config_.mtu));
    }
    co_await cpu.spend(tx_lock_.hold(cpu, cpu.draw(Step::driver_tx)));
    if (!tx.driver_stopped()) post(packets.pop());  // Another CPU may have had the lock first.
    more = !packets.empty() && !(kernel.bql_interrupts_bulk() ? tx.stopped() : tx.driver_stopped());
    const bool xmit_more = more && kernel.dequeues_in_bulk();
    if (xmit_more || queue_.tx.posted.empty()) continue;
    const Step notice = likely(config_.vhost_time == 0s) ? Step::doorbell : kick();
    co_await cpu.spend(notice);
    nic_.tx.doorbell(queue_.tx);
  }
}

// virtio's doorbell leaves the guest, and is rung only if the vhost thread sleeps.
Step NicDriver::kick() {
  if (!nic_.hypervisor->needs_kick(index)) return Step::none;
  ++machine_.counters[Counter::kicks];
  return Step::vm_exit;
}

void NicDriver::post(Packet* packet) {
  nic_.tx.post(queue_.tx, packet);
  if (queue_.tx.free < stop_below_) tx.stop();
  tx.sent(packet->ring_bytes);
}

bool NicDriver::xdp_xmit(Packet* frame) {
  if (queue_.xdp_tx.free < nic_.tx.descriptors_for(*frame)) return false;
  nic_.tx.post(queue_.xdp_tx, frame);
  return true;
}

Duration NicDriver::retire(Cpu& cpu, Packet* packet) {
  ++queue_.tx_cleaned.packets;
  queue_.tx_cleaned.bytes += packet->ring_bytes;
  stack_.note_completion(machine_.now() - packet->time + config_.writeback_latency);
  return consume_skb(cpu, packet);
}

Task<bool> NicDriver::clean_tx(Cpu& cpu) {
  const int limit = config_.driver.rings.tx_clean;
  int cleaned = 0;
  int descriptors = 0;
  int bytes = 0;
  for (; cleaned < limit && !queue_.tx.done.empty(); ++cleaned) {
    Packet* packet = queue_.tx.done.pop();
    descriptors += packet->descriptors;
    bytes += packet->ring_bytes;
    co_await cpu.spend(Step::tx_clean);
    co_await cpu.spend(retire(cpu, packet));
  }
  if (cleaned > 0) {
    queue_.tx.free += descriptors;
    tx.completed(cpu, bytes, queue_.tx.free >= std::min(2 * stop_below_, config_.tx_ring - 1));
  }

  // Cleaning up after an XDP frame is part of the cost of sending it.
  Duration wakeups{};
  while (Packet* frame = queue_.xdp_tx.done.pop()) {
    queue_.xdp_tx.free += frame->descriptors;
    wakeups += retire(cpu, frame);
  }
  co_await cpu.spend(wakeups);

  int sent = 0;
  for (; sent < kXskWorkLimit && can_send_xsk(); ++sent) {
    machine_.stamp(*xsk_tx.front(), Stage::send_wait);
    co_await cpu.spend(Step::xsk_tx);
    if (can_send_xsk()) nic_.tx.post(queue_.xdp_tx, xsk_tx.pop());
  }
  if (sent > 0) {
    co_await cpu.spend(Step::doorbell);
    xdp_flush();
  }
  co_return cleaned == limit || sent == kXskWorkLimit;
}

}  // namespace nicsim
