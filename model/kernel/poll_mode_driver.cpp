#include "kernel/poll_mode_driver.hpp"

#include "kernel/net_device.hpp"

namespace nicsim {

PollModeDriver::PollModeDriver(NetDevice& device, int index, Nic& nic)
    : QueueDriver(device, index, false), nic_(nic), queue_(nic.rx.queue(index)) {
  nic.rx.attach(device);
  queue_.attach(*this, spinners);
  queue_.mask_irq();
}

bool PollModeDriver::has_work() {
  nic_.rx.catch_up();
  return !queue_.rx.done.empty();
}

Duration PollModeDriver::rx_burst(Cpu& cpu, int most, PacketQueue& out) {
  nic_.rx.catch_up();
  RxRing& ring = queue_.rx;
  Duration time = cpu.draw(Step::pmd_poll);
  for (; out.size() < most && !ring.done.empty(); out.push(ring.done.pop())) {
    const Packet& frame = *ring.done.front();
    ring.used += frame.descriptors;
    machine_.stamp(frame, Stage::ring);
    if (config_.ddio_cache > 0) time += cpu.draw(Step::ddio_miss, nic_.rx.ddio().eviction(frame));
  }
  if (out.empty()) return time;
  time += cpu.time_for(Step::pmd_rx, out.size());
  // Prefetching hides all but the first miss.
  if (cpu.node() != config_.numa_node) time += cpu.draw(Step::remote_node);
  if (ring.used < config_.rx_refill) return time;
  nic_.rx.refill(ring, ring.used);
  return time + cpu.draw(Step::refill);
}

void PollModeDriver::clean_tx() {
  while (Packet* frame = queue_.tx.done.pop()) {
    queue_.tx.free += frame->descriptors;
    machine_.ledger.free(frame);
  }
}

Task<> PollModeDriver::tx_burst(Thread& thread, PacketQueue& frames) {
  Cpu& cpu = thread.cpu();
  Duration time = cpu.draw(Step::pmd_poll) + cpu.time_for(Step::pmd_tx, frames.size());
  for (const Packet* frame = frames.front(); frame != nullptr; frame = frame->next) {
    time += ddio_resend_time(cpu, *frame);
  }
  co_await cpu.spend(CpuMode::user, time);
  clean_tx();
  while (!frames.empty() && has_room_for(*frames.front())) {
    Packet* frame = frames.pop();
    frame->device = &device;
    frame->queue = static_cast<std::int16_t>(index);
    nic_.tx.post(queue_.tx, frame);
  }
  if (queue_.tx.posted.empty()) co_return;
  co_await thread.cpu().spend(CpuMode::user, thread.cpu().draw(Step::doorbell));
  nic_.tx.doorbell(queue_.tx);
}

}  // namespace nicsim
