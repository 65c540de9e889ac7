#include "kernel/net_device.hpp"

#include "kernel/skb.hpp"
#include "kernel/stack.hpp"

namespace nicsim {
namespace {

std::unique_ptr<Qdisc> qdisc_for(const Netns& netns, const NicConfig& nic, int queue) {
  const HostConfig& host = netns.config;
  if (host.qdisc.kind != QdiscKind::policy) return make_qdisc(host.qdisc, host.htb_classes, nic);
  Random seeds = netns.random("qdisc." + nic.name + '.' + std::to_string(queue));
  return make_user_qdisc(host.qdisc, seeds(), queue);
}

}  // namespace

int queue_near(const NicConfig& nic, int cpu) {
  const auto found = std::ranges::find(nic.irq_cpus, cpu);
  return found == nic.irq_cpus.end() ? cpu % nic.queues
                                     : static_cast<int>(found - nic.irq_cpus.begin());
}

NetDevice::NetDevice(Netns& netns, const NicConfig& config, MakeQueue make_queue)
    : netns(netns),
      config(config),
      machine_(netns.machine),
      make_queue_(std::move(make_queue)),
      generic_xdp_(config.xdp && config.xdp_mode == XdpMode::generic),
      has_hooks_(generic_xdp_ || (netns.conntrack && !config.is_virtual)) {
  add_queues();
}

bool NetDevice::shares_qdisc() const {
  return !netns.config.qdisc.mq && std::max(config.queues, queues_made()) > 1;
}

void NetDevice::add_queues() {
  const HostConfig& host = netns.config;
  shared_qdisc_ = shares_qdisc();
  for (int i = 0; i < std::max(config.queues, queues_made()); ++i) {
    if (i == queues_made()) queues_.push_back(make_queue_(*this, i));
    TxQueue& tx = queue(i).tx;
    if (host.qdisc.kind == QdiscKind::noqueue || config.is_virtual || tx.qdisc != nullptr) continue;
    if (!shared_qdisc_ || i == 0) {
      qdiscs_.push_back(std::make_unique<QdiscRunner>(*this, qdisc_for(netns, config, i),
                                                      shared_qdisc_ ? nullptr : &tx));
    }
    tx.qdisc = qdiscs_.back().get();
  }
  xps_.clear();
  for (int cpu = 0; cpu < host.cpu.cores; ++cpu) {
    xps_.push_back(static_cast<std::int16_t>(queue_near(config, cpu)));
  }
}

void NetDevice::reconfigure(const HostConfig& before, bool of_qdisc) {
  if (netns.config.qdisc.kind != before.qdisc.kind || shares_qdisc() != shared_qdisc_) {
    for (const auto& each : queues_) each->tx.qdisc = nullptr;
    for (auto& each : std::exchange(qdiscs_, {})) retired_.emplace_back(std::move(each))->retire();
  }
  for (int i = 0; of_qdisc && i < std::ssize(qdiscs_); ++i) {
    qdiscs_[i]->change_to(qdisc_for(netns, config, i));
  }
  for (const auto& each : queues_) {
    each->reconfigure();
    each->napi.reconfigure();
  }
  add_queues();
}

void NetDevice::add_tap(Tap& tap) {
  taps_.push_back(&tap);
  has_hooks_ = true;
}

std::int16_t NetDevice::pick_tx_queue(int cpu, const Flow& flow) const {
  return config.xps ? xps_[cpu] : static_cast<std::int16_t>(scale_hash(flow.hash, config.queues));
}

std::int16_t NetDevice::pick_forward_queue(int cpu, int rx_queue) const {
  return config.xps ? xps_[cpu] : static_cast<std::int16_t>(rx_queue % config.queues);
}

Task<> NetDevice::queue_xmit(Cpu& cpu, Packet* packet) {
  packet->device = this;
  QdiscRunner* qdisc = queue(packet->queue).tx.qdisc;
  return qdisc == nullptr ? xmit_without_queue(cpu, packet) : qdisc->submit(cpu, packet);
}

Task<> NetDevice::xmit_without_queue(Cpu& cpu, Packet* packet) {
  QueueDriver& driver = queue(packet->queue);
  PacketQueue packets;
  packets.push(packet);
  if (!driver.tx.stopped()) co_await hard_start_xmit(cpu, driver, packets);
  while (Packet* left = packets.pop()) {
    if (left->tcp && left->owner != nullptr) left->owner->on_refused(*left);
    co_await cpu.spend(drop_skb(cpu, left, Place::tx_ring, Counter::tx_dropped));
  }
}

Task<> NetDevice::hard_start_xmit(Cpu& cpu, QueueDriver& queue, PacketQueue& packets) {
  return taps_.empty() ? queue.start_xmit(cpu, packets) : tap_and_xmit(cpu, queue, packets);
}

Task<> NetDevice::tap_and_xmit(Cpu& cpu, QueueDriver& queue, PacketQueue& packets) {
  for (Packet* packet = packets.front(); packet != nullptr; packet = packet->next) {
    if (!std::exchange(packet->tapped, true)) co_await visit_taps(cpu, *packet, false);
  }
  co_await queue.start_xmit(cpu, packets);
}

Task<bool> NetDevice::run_hooks(Cpu& cpu, Packet* packet) {
  if (generic_xdp_) {
    Xdp& xdp = queue(packet->queue).xdp;
    const Xdp::Verdict verdict = xdp.verdict(*packet);
    co_await cpu.spend(xdp.cost(cpu, *packet, verdict));
    Packet buffer = *packet;  // The verdict may take the record, and leaves the sk_buff to free.
    const std::int16_t allocator = std::exchange(packet->alloc_cpu, -1);
    if (xdp.run(cpu, packet, verdict) != Xdp::Fate::passed) {
      co_await xdp.flush(cpu);
      co_await cpu.spend(release_skb(cpu, buffer));
      co_return false;
    }
    packet->alloc_cpu = allocator;
  }
  co_await visit_taps(cpu, *packet, true);
  // The raw table comes first.
  if (!netns.conntrack || packet->hop().action == Action::filter_drop) co_return true;
  co_return co_await netns.conntrack->track(cpu, packet, packet->hop());
}

Task<> NetDevice::visit_taps(Cpu& cpu, Packet& packet, bool received) {
  for (Tap* tap : taps_) {
    if (tap->app == packet.sender) continue;
    ++machine_.counters[Counter::tap_visits];
    Duration time = cpu.draw(Step::tap);
    Socket* socket = tap->pick(cpu, packet);
    if (socket != nullptr) time += socket->admit(cpu, packet);
    co_await cpu.spend(time);
    if (socket == nullptr) continue;

    Packet* copy = machine_.ledger.clone(packet);
    copy->alloc_cpu = -1;
    copy->cpu = cpu.id();
    copy->segments = 1;  // A merged packet takes one slot, and is one drop.
    copy->tcp = false;   // Losing a copy is no concern of TCP's.
    if (received && tap->app == packet.hop().app) {
      copy->messages = std::exchange(packet.messages, nullptr);
      machine_.stamp(*copy, Stage::stack);
    }
    if (received) socket->note_napi(queue(packet.queue).napi);
    co_await cpu.spend(socket->enqueue(cpu, copy));
  }
}

}  // namespace nicsim
