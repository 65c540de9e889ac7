// One entry of a device's ptype_all list: a packet socket, or a fanout group of them.
#pragma once

#include <vector>

#include "socket/packet_socket.hpp"

namespace nicsim {

class Tap {
 public:
  static constexpr int kAnyQueue = -1;

  Tap(int app, std::vector<PacketSocket*> sockets, Fanout fanout, int queue, Random random)
      : app_(app), sockets_(std::move(sockets)), fanout_(fanout), queue_(queue), random_(random) {}

  [[nodiscard]] int app() const { return app_; }
  /// The socket that gets this packet, or null.
  Socket* pick(const Cpu& cpu, const Packet& packet);

 private:
  std::size_t roll_over();

  int app_;
  std::vector<PacketSocket*> sockets_;
  Fanout fanout_;
  int queue_;
  Random random_;
  std::size_t turn_ = 0;
};

}  // namespace nicsim
