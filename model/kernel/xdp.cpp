#include "kernel/xdp.hpp"

#include "kernel/stack.hpp"
#include "socket/xsk_socket.hpp"

namespace nicsim {

Xdp::Verdict Xdp::verdict(const Packet& frame) const {
  const TrafficConfig& traffic = *frame.flow->traffic;
  switch (traffic.action) {
    case Action::xdp_drop:
      return Verdict::drop;
    case Action::xdp_tx:
      return Verdict::tx;
    case Action::xdp_redirect:
      return Verdict::redirect;
    default:
      return socket_ != nullptr && traffic.app_index == app_ ? Verdict::socket : Verdict::pass;
  }
}

Duration Xdp::cost(Cpu& cpu, const Packet& frame) const {
  const CostConfig& costs = cpu.machine().costs;
  Duration time = cpu.draw(costs.xdp);
  const Verdict chosen = verdict(frame);
  if (chosen == Verdict::tx || chosen == Verdict::redirect) time += cpu.draw(costs.xdp_tx);
  if (chosen == Verdict::redirect) time += cpu.draw(costs.xdp_redirect);
  if (chosen == Verdict::socket) time += socket_->admit(cpu, frame);
  // The stack cannot keep a buffer that is the app's.
  if (chosen == Verdict::pass && socket_ != nullptr && socket_->zero_copy()) {
    time += costs.copy.times(frame.length);
  }
  return time;
}

bool Xdp::run(Cpu& cpu, Packet* frame) {
  Machine& machine = cpu.machine();
  const Verdict chosen = verdict(*frame);
  if (chosen != Verdict::socket) machine.stamp(*frame, Stage::driver);  // The socket does its own.
  switch (chosen) {
    case Verdict::pass:
      ++machine.counters[Counter::xdp_pass];
      return true;
    case Verdict::drop:
      ++machine.counters[Counter::xdp_drop];
      machine.ledger.deliver(*frame, machine.now());
      machine.ledger.free(frame);
      break;
    case Verdict::tx:
      transmit(frame, queue_, Counter::xdp_tx);
      break;
    case Verdict::redirect:
      transmit(frame, cpu.id(), Counter::xdp_redirect);
      break;
    case Verdict::socket:
      ++machine.counters[Counter::xdp_redirect];
      socket_->enqueue(cpu, frame);
      for_socket_ = true;
      break;
  }
  return false;
}

void Xdp::transmit(Packet* frame, int queue, Counter counter) {
  Nic& nic = stack_.output_device(*frame).nic;
  TxRing& ring = nic.rx.queue(queue % nic.config.queues).xdp_tx;
  if (ring.free < nic.tx.descriptors_for(*frame)) {
    stack_.machine.drop(frame, Place::tx_ring, Counter::xdp_tx_full);
    return;
  }
  ++stack_.machine.counters[counter];
  nic.tx.post(ring, frame);
  const Unrung entry{&nic.tx, &ring};
  if (std::ranges::find(unrung_, entry) == unrung_.end()) unrung_.push_back(entry);
}

Task<> Xdp::flush(Cpu& cpu) {
  while (!unrung_.empty()) {
    const Unrung entry = unrung_.back();
    unrung_.pop_back();
    co_await cpu.spend(cpu.machine().costs.doorbell);
    entry.transmitter->doorbell(*entry.ring);
  }
  if (std::exchange(for_socket_, false)) co_await cpu.spend(socket_->publish(cpu));
}

}  // namespace nicsim
