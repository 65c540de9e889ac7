#include "run/embedded/thread_sockets.hpp"

#include <climits>

namespace nicsim {

Duration ThreadSockets::enqueue(Cpu& cpu, Packet* packet) {
  Inbox& inbox = *selected_;
  const bool was_empty = inbox.empty();
  if (inbox.datagrams) {
    const std::int64_t& overflows = machine_.counters[Counter::udp_rcvbuf_errors];
    const std::int64_t before = overflows;
    const Duration time = inbox.datagrams->enqueue(cpu, packet);
    if (overflows > before) return time;
  } else {
    inbox.stream.push(packet);
    ++waiting_;
  }
  if (was_empty) readable_.push(&inbox);
  ready_ = readable_.size();
  return readers.wake_one(cpu);
}

Duration ThreadSockets::read(Cpu& cpu, int batch, PacketQueue& out) {
  Inbox& inbox = *readable_.pop();
  const Duration time = inbox.datagrams ? inbox.datagrams->read(cpu, batch, out)
                                        : read_stream(cpu, inbox.stream, INT_MAX, out).time;
  if (!inbox.empty()) readable_.push(&inbox);
  ready_ = readable_.size();
  return time;
}

}  // namespace nicsim
