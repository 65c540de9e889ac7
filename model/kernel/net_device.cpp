#include "kernel/net_device.hpp"

#include "kernel/skb.hpp"
#include "kernel/stack.hpp"

namespace nicsim {
namespace {

std::unique_ptr<Qdisc> qdisc_for(const Machine& machine, const NicConfig& nic, int queue) {
  const HostConfig& host = machine.config;
  if (host.qdisc.kind != QdiscKind::policy) return make_qdisc(host.qdisc, host.htb_classes, nic);
  Random seeds = machine.random("qdisc." + nic.name + '.' + std::to_string(queue));
  return make_user_qdisc(host.qdisc, seeds(), queue);
}

}  // namespace

int queue_near(const NicConfig& nic, int cpu) {
  const auto found = std::ranges::find(nic.irq_cpus, cpu);
  return found == nic.irq_cpus.end() ? cpu % nic.queues
                                     : static_cast<int>(found - nic.irq_cpus.begin());
}

NetDevice::NetDevice(Stack& stack, const NicConfig& config, const LinkConfig& link_config,
                     Link& link)
    : nic(stack.machine, config, link_config, link), machine_(stack.machine) {
  const HostConfig& host = machine_.config;
  const bool one_each = host.qdisc.mq || config.queues == 1;
  for (int i = 0; i < config.queues; ++i) {
    TxQueue& queue = *tx_queues_.emplace_back(std::make_unique<TxQueue>(machine_, nic, i));
    napis_.push_back(std::make_unique<Napi>(stack, nic, queue));
    if (host.qdisc.kind == QdiscKind::noqueue) continue;
    if (one_each || i == 0) {
      qdiscs_.push_back(std::make_unique<QdiscRunner>(stack, *this, qdisc_for(machine_, config, i),
                                                      one_each ? &queue : nullptr));
    }
    queue.qdisc = qdiscs_.back().get();
  }
  for (int cpu = 0; cpu < host.cpu.cores; ++cpu) {
    xps_.push_back(static_cast<std::int16_t>(queue_near(config, cpu)));
  }
}

std::int16_t NetDevice::pick_tx_queue(int cpu, const Flow& flow) const {
  return nic.config.xps ? xps_[cpu]
                        : static_cast<std::int16_t>(scale_hash(flow.hash, tx_queues_.size()));
}

std::int16_t NetDevice::pick_forward_queue(int cpu, int rx_queue) const {
  return nic.config.xps ? xps_[cpu] : static_cast<std::int16_t>(rx_queue % nic.config.queues);
}

Task<> NetDevice::queue_xmit(Cpu& cpu, Packet* packet) {
  packet->from = machine_.side;
  QdiscRunner* qdisc = tx_queue(packet->queue).qdisc;
  return qdisc == nullptr ? xmit_without_queue(cpu, packet) : qdisc->submit(cpu, packet);
}

Task<> NetDevice::xmit_without_queue(Cpu& cpu, Packet* packet) {
  TxQueue& queue = tx_queue(packet->queue);
  PacketQueue packets;
  packets.push(packet);
  if (!queue.stopped()) co_await hard_start_xmit(cpu, queue, packets);
  while (Packet* left = packets.pop()) {
    co_await cpu.spend(drop_skb(cpu, left, Place::tx_ring, Counter::tx_dropped));
  }
}

Task<> NetDevice::hard_start_xmit(Cpu& cpu, TxQueue& queue, PacketQueue& packets) {
  return taps.empty() ? queue.transmit(cpu, packets) : tap_and_xmit(cpu, queue, packets);
}

Task<> NetDevice::tap_and_xmit(Cpu& cpu, TxQueue& queue, PacketQueue& packets) {
  for (Packet* packet = packets.front(); packet != nullptr; packet = packet->next) {
    if (!std::exchange(packet->tapped, true)) co_await visit_taps(cpu, *packet, false);
  }
  co_await queue.transmit(cpu, packets);
}

Task<> NetDevice::visit_taps(Cpu& cpu, Packet& packet, bool received) {
  for (Tap& tap : taps) {
    if (tap.app() == packet.sender) continue;
    ++machine_.counters[Counter::tap_visits];
    Duration time = cpu.draw(machine_.costs.tap);
    Socket* socket = tap.pick(cpu, packet);
    if (socket != nullptr) time += socket->admit(cpu, packet);
    co_await cpu.spend(time);
    if (socket == nullptr) continue;

    Packet* copy = machine_.ledger.clone(packet);
    copy->alloc_cpu = -1;
    copy->cpu = cpu.id();
    copy->segments = 1;  // A merged packet takes one slot, and is one drop.
    copy->tcp = false;   // Losing a copy is no concern of TCP's.
    if (received && tap.app() == packet.flow->traffic->app_index) {
      copy->messages = std::exchange(packet.messages, nullptr);
      machine_.stamp(*copy, Stage::stack);
    }
    if (received) socket->note_napi(napi(packet.queue));
    co_await cpu.spend(socket->enqueue(cpu, copy));
  }
}

}  // namespace nicsim
