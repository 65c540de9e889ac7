#include "socket/polled_ports.hpp"

namespace nicsim {
namespace {

PollModeDriver& polled(QueueDriver& queue) { return dynamic_cast<PollModeDriver&>(queue); }

}  // namespace

/// A generator waits for room in the ring. Any other app must go on receiving, and drops.
class PolledPorts::Transmitter final : public Sender {
 public:
  explicit Transmitter(PolledPorts& ports) : Sender(ports.caller_), ports_(ports) {}

  Task<> send(Thread& thread, PacketQueue& frames) override {
    while (!frames.empty()) {
      NetDevice* port = hop_of(*frames.front()).out;
      PollModeDriver& queue = polled(port->queue(caller_.thread_index));
      PacketQueue burst;
      while (!frames.empty() && hop_of(*frames.front()).out == port) burst.push(frames.pop());
      machine_.stamp(burst, Stage::send_wait);
      co_await queue.tx_burst(thread, burst);
      while (!burst.empty() && caller_.app.kind == AppKind::source) {
        for (queue.clean_tx(); !queue.has_room_for(*burst.front()); queue.clean_tx()) {
          co_await queue.spinners.spin(thread.cpu(), thread.cpu().mean(Step::pmd_poll));
        }
        machine_.stamp(burst, Stage::send_wait);
        co_await queue.tx_burst(thread, burst);
      }
      while (Packet* frame = burst.pop()) machine_.drop(frame, Place::tx_ring, Counter::tx_dropped);
    }
    ports_.look();
  }

 private:
  PolledPorts& ports_;
};

PolledPorts::PolledPorts(const Caller& caller)
    : Socket(caller.netns.machine, true), caller_(caller) {
  const auto threads = static_cast<int>(caller.app.cpus.size());
  for (const auto& port : caller.netns.devices()) {
    if (port->config.polled_by != caller.app_index) continue;
    for (int i = caller.thread_index; i < port->config.queues; i += threads) {
      queues_.push_back(&polled(port->queue(i)));
    }
  }
}

std::unique_ptr<Sender> PolledPorts::sender() { return std::make_unique<Transmitter>(*this); }

void PolledPorts::look() {
  ready_ = 0;
  for (PollModeDriver* queue : queues_) {
    queue->clean_tx();
    ready_ += static_cast<int>(queue->has_work());
  }
}

Task<> PolledPorts::spin(Thread& thread) {
  look();
  if (ready_ > 0) co_return;
  Cpu& cpu = thread.cpu();
  for (PollModeDriver* queue : queues_) {
    queue->spinners.add(cpu);
    queue->on_spinners();
  }
  co_await readers.spinners.spin(
      cpu, cpu.mean(Step::pmd_poll) * std::max<std::ptrdiff_t>(std::ssize(queues_), 1));
  for (PollModeDriver* queue : queues_) {
    queue->spinners.remove(cpu);
    queue->on_spinners();
  }
  look();
}

Duration PolledPorts::read(Cpu& cpu, int batch, PacketQueue& out) {
  Duration time{};
  for (std::size_t tried = 0; tried < queues_.size() && out.empty(); ++tried) {
    time += queues_[turn_]->rx_burst(cpu, batch, out);
    turn_ = (turn_ + 1) % queues_.size();
  }
  return time;
}

int PolledPorts::queued() const {
  int frames = 0;
  for (const PollModeDriver* queue : queues_) frames += queue->queued();
  return frames;
}

}  // namespace nicsim
