// A packet socket on a device, or a fanout group of them.
#pragma once

#include <vector>

#include "socket/packet_socket.hpp"

namespace nicsim {

class PacketTap final : public Tap {
 public:
  static constexpr int kAnyQueue = -1;

  PacketTap(int app, std::vector<PacketSocket*> sockets, Fanout fanout, int queue, Random random)
      : Tap(app), sockets_(std::move(sockets)), fanout_(fanout), queue_(queue), random_(random) {}

  Socket* pick(const Cpu& cpu, const Packet& packet) override;

 private:
  std::size_t roll_over();

  std::vector<PacketSocket*> sockets_;
  Fanout fanout_;
  int queue_;
  Random random_;
  std::size_t turn_ = 0;
};

}  // namespace nicsim
