// The one queue of a device that has no hardware and no qdisc: veth without NAPI, a tunnel,
// macvlan or tun. Sending on it is a function call.
#pragma once

#include <functional>

#include "kernel/queue_driver.hpp"

namespace nicsim {

class VirtualQueue final : public QueueDriver {
 public:
  using Xmit = std::function<Task<>(Cpu&, Packet*)>;

  VirtualQueue(NetDevice& device, Xmit xmit)
      : QueueDriver(device, 0, /*bql=*/false), xmit_(std::move(xmit)) {}

  Task<> start_xmit(Cpu& cpu, PacketQueue& packets) override {
    while (!packets.empty()) {
      if (packets.front()->segments > 1 && !config_.tso) {
        co_await cpu.spend(segment_front(cpu, packets, config_.mtu));
      }
      co_await xmit_(cpu, packets.pop());
    }
  }
  Task<Pollable::Outcome> poll(Cpu& /*cpu*/, int /*budget*/) override { co_return {}; }
  Duration unmask(Cpu& /*cpu*/) override { return 0s; }
  bool has_work() override { return false; }
  [[nodiscard]] int queued() const override { return 0; }

 private:
  Xmit xmit_;
};

}  // namespace nicsim
