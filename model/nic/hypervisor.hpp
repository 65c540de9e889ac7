// What lies between a guest's NIC and the wire: a cloud's allowances, and virtio's vhost threads
// (drivers/vhost/net.c, Linux 6.12). No measurement stands behind either.
#pragma once

#include <deque>
#include <vector>

#include "cpu/machine.hpp"

namespace nicsim {

class Hypervisor {
 public:
  Hypervisor(Machine& machine, const NicConfig& config);

  /// When a frame for this queue reaches the ring. If never, it has been dropped.
  Time receive(Packet* frame, int queue, Time now);
  /// When a packet that the guest has announced may start to leave.
  Time transmit(const Packet& packet, int queue, Time now);
  /// virtqueue_kick_prepare: a vhost thread that is at work has asked for no notice.
  [[nodiscard]] bool needs_kick(int queue);

 private:
  /// A token bucket, as the time at which it would be full again.
  struct Allowance {
    double per_s = 0;
    Counter exceeded{};
    Time full_at{};

    [[nodiscard]] Time allows(Time now) const;
    void use(Time at, double amount);
  };
  /// One for each pair of queues. It serves both directions in turn.
  struct Vhost {
    Time free_at{Duration{-1}};
    std::deque<Time> waiting;  ///< When each packet in the host's tap device will have left it.
  };

  Vhost* thread_of(int queue);
  Time shape(Allowance& bits, Time now, int frames, int bytes);
  Time copy(Vhost& thread, Time ready, int bytes, bool ends_packet) const;

  Machine& machine_;
  const NicConfig& config_;
  Allowance packets_;
  Allowance bits_in_;
  Allowance bits_out_;
  std::vector<Vhost> threads_;
};

}  // namespace nicsim
