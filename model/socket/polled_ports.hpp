// What one thread of a DPDK app has in place of a socket: its queues of the app's ports, which it
// polls in turn. Of N threads, thread i has queues i, i + N and so on, and sends on queue i.
#pragma once

#include "kernel/poll_mode_driver.hpp"
#include "socket/sender.hpp"

namespace nicsim {

class PolledPorts final : public Socket {
 public:
  explicit PolledPorts(const Caller& caller);

  [[nodiscard]] std::unique_ptr<Sender> sender();
  /// Empty polls, until a frame comes or `readers` is poked.
  Task<> spin(Thread& thread);

  // The kernel has no packet for it.
  Duration admit(Cpu& /*cpu*/, const Packet& /*packet*/) override { return 0s; }
  Duration enqueue(Cpu& /*cpu*/, Packet* /*packet*/) override { return 0s; }

  Duration read(Cpu& cpu, int batch, PacketQueue& out) override;
  void release(int /*packets*/) override { look(); }
  [[nodiscard]] int queued() const override;

 private:
  class Transmitter;

  void look();

  Caller caller_;
  std::vector<PollModeDriver*> queues_;
  std::size_t turn_ = 0;
};

}  // namespace nicsim
