#include "kernel/xdp.hpp"

#include "kernel/net_device.hpp"
#include "nic/ddio.hpp"

namespace nicsim {

Xdp::Verdict Xdp::verdict(const Packet& frame) const {
  const Hop& hop = frame.hop();
  switch (hop.action) {
    case Action::xdp_drop:
      return Verdict::drop;
    case Action::xdp_tx:
      return Verdict::tx;
    case Action::xdp_redirect:
      return Verdict::redirect;
    default:
      return socket_ != nullptr && hop.app == app_ ? Verdict::socket : Verdict::pass;
  }
}

Duration Xdp::program_cost(Cpu& cpu, const Packet& frame, Verdict verdict) const {
  const bool sent_on = verdict == Verdict::tx || verdict == Verdict::redirect;
  Duration time = sent_on ? ddio_resend_time(cpu, frame) : 0s;
  time += cpu.draw(Step::xdp);
  if (sent_on) time += cpu.draw(Step::xdp_tx);
  if (verdict == Verdict::redirect) time += cpu.draw(Step::xdp_redirect);
  // The stack cannot keep a buffer that is the app's.
  if (verdict == Verdict::pass && zero_copy_) {
    time += cpu.time_for(Step::copy, frame.length);
  }
  return time;
}

Xdp::Fate Xdp::act(Cpu& cpu, Packet* frame, Verdict verdict) {
  Machine& machine = cpu.machine();
  machine.stamp(*frame, Stage::driver);
  if (verdict == Verdict::pass) {
    ++machine.counters[Counter::xdp_pass];
    return Fate::passed;
  }
  if (verdict == Verdict::drop) {
    ++machine.counters[Counter::xdp_drop];
    machine.ledger.deliver(*frame, machine.now());
    machine.ledger.free(frame);
  } else if (verdict == Verdict::tx) {
    transmit(machine, frame, queue_, Counter::xdp_tx);
  } else {
    transmit(machine, frame, cpu.id(), Counter::xdp_redirect);
  }
  return Fate::taken;
}

void Xdp::transmit(Machine& machine, Packet* frame, int queue, Counter counter) {
  frame->device = frame->hop().out;
  QueueDriver& driver = frame->device->queue(queue % frame->device->config.queues);
  if (!driver.xdp_xmit(frame)) {
    machine.drop(frame, Place::tx_ring, Counter::xdp_tx_full);
    return;
  }
  ++machine.counters[counter];
  if (std::ranges::find(unrung_, &driver) == unrung_.end()) unrung_.push_back(&driver);
}

Task<> Xdp::flush(Cpu& cpu) {
  while (!unrung_.empty()) {
    QueueDriver& driver = *unrung_.back();
    unrung_.pop_back();
    co_await cpu.spend(Step::doorbell);
    driver.xdp_flush();
  }
  if (std::exchange(for_socket_, false)) co_await cpu.spend(socket_->publish(cpu));
}

}  // namespace nicsim
