// What TCP's work on a packet costs, whether the protocol is the model's own or another
// simulator's.
#pragma once

#include "kernel/socket.hpp"

namespace nicsim {

/// An app's buffer for one read.
inline constexpr int kTcpReadBytes = 128 * 1024;

/// tcp_v4_rcv
inline Duration tcp_receive_time(Cpu& cpu, const Packet& packet) {
  return cpu.draw(packet.payload > 0 ? Step::tcp_rx : Step::tcp_ack);
}

/// tcp_transmit_skb, with the packet's allocation.
inline Duration tcp_transmit_time(Cpu& cpu, Packet& packet) {
  cpu.machine().counters[Counter::tcp_pure_acks] += static_cast<int>(packet.payload == 0);
  const Duration time = cpu.draw(packet.payload > 0 ? Step::tcp_tx : Step::tcp_ack);
  return time + alloc_skb(cpu, packet);
}

/// What one thread waits on, if it has TCP connections.
class StreamReader : public Socket {
 protected:
  StreamReader(Machine& machine, bool zero_copy) : Socket(machine, false), zero_copy_(zero_copy) {}

  struct Read {
    Duration time{};
    int bytes = 0;
    int buffers = 0;
  };

  /// tcp_recvmsg: moves a buffer's worth of one connection's packets to `out`, but only up to the
  /// end of so many messages.
  Read read_stream(Cpu& cpu, PacketQueue& stream, int messages, PacketQueue& out) {
    Read read;
    while (messages > 0 && read.bytes < kTcpReadBytes && !stream.empty()) {
      Packet* packet = stream.pop();
      out.push(packet);
      read.bytes += packet->payload;
      read.buffers += packet->descriptors;
      messages -= static_cast<int>(packet->messages != nullptr);
      read.time += cache_penalty(cpu, waiting_--);
      read.time += finish_read(cpu, *packet,
                               zero_copy_ ? cpu.time_for(Step::zcrx, packet->descriptors)
                                          : cpu.time_for(Step::copy, packet->payload));
    }
    return read;
  }

  int waiting_ = 0;  ///< Packets in all of its streams.

 private:
  bool zero_copy_;
};

}  // namespace nicsim
