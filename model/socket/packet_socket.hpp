// AF_PACKET with a mapped receive ring (net/packet/af_packet.c, Linux 6.12). The softirq copies
// each packet into the ring, and counts tp_drops when there is no room.
#pragma once

#include <memory>

#include "kernel/socket.hpp"

namespace nicsim {

class PacketSocket : public Socket {
 public:
  PacketSocket(Machine& machine, const AppConfig& app, Step claim)
      : Socket(machine, true), snaplen_(app.snaplen), claim_(claim) {}

  Duration admit(Cpu& cpu, const Packet& packet) final;
  Duration read(Cpu& cpu, int batch, PacketQueue& out) final {
    return read_ring(cpu, visible_, batch, out);
  }

  [[nodiscard]] int queued() const override { return visible_.size(); }
  /// From 0 to 1.
  [[nodiscard]] virtual double free_share() const = 0;

 protected:
  [[nodiscard]] int captured(const Packet& packet) const {
    return std::min(packet.length, snaplen_);
  }

  PacketQueue visible_;

 private:
  int snaplen_;
  Step claim_;
  SpinLock lock_;
};

std::unique_ptr<PacketSocket> make_packet_socket(Machine& machine, const AppConfig& app);

}  // namespace nicsim
