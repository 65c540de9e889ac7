#include "socket/packet_tap.hpp"

namespace nicsim {

Socket* PacketTap::pick(const Cpu& cpu, const Packet& packet) {
  if (queue_ != kAnyQueue && packet.queue != queue_) return nullptr;
  const std::size_t members = sockets_.size();
  switch (fanout_) {
    case Fanout::none:
      break;
    case Fanout::hash:
      return sockets_[scale_hash(packet.flow->hash, members)];
    case Fanout::lb:
      return sockets_[turn_++ % members];
    case Fanout::cpu:
      return sockets_[cpu.id() % members];
    case Fanout::qm:
      return sockets_[packet.queue % members];
    case Fanout::rnd:
      return sockets_[random_.below(members)];
    case Fanout::rollover:
      return sockets_[roll_over()];
  }
  return sockets_[0];
}

// Stays with one socket while over a quarter of it is free. If none is, the first takes the rest.
std::size_t PacketTap::roll_over() {
  for (std::size_t step = 0; step < sockets_.size(); ++step) {
    const std::size_t member = (turn_ + step) % sockets_.size();
    if (sockets_[member]->free_share() > 0.25) return turn_ = member;
  }
  return 0;
}

}  // namespace nicsim
