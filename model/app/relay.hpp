// A VPN's process: one thread that passes packets, one a call, between a tun device and a UDP
// socket (drivers/net/tun.c, Linux 6.12). Omits IFF_MULTI_QUEUE and tun's offloads.
#pragma once

#include "app/work.hpp"
#include "socket/sender.hpp"
#include "socket/udp_socket.hpp"

namespace nicsim {

class Relay {
 public:
  /// Its socket is in `outside`, and sends by that namespace's NIC for the flow.
  Relay(Netns& outside, const AppConfig& app, NetDevice& tun);

  [[nodiscard]] Socket& socket() { return socket_; }
  [[nodiscard]] const Thread& thread() const { return thread_; }
  /// tun_net_xmit: the ring never stops the queue, and the sender's charge ends here.
  Task<> xmit(Cpu& cpu, Packet* packet);

 private:
  Task<> run(Thread& thread);
  Task<> pass_in(Thread& thread);
  Task<> pass_out(Thread& thread);
  Task<> work_on(Thread& thread, const Packet& packet);

  Netns& outside_;
  Machine& machine_;
  const AppConfig& app_;
  NetDevice& tun_;
  UdpSocket socket_;
  SendBuffer buffer_;
  PacketQueue ring_;
  Thread thread_;
  Random random_;
  Work work_;
  Work work_per_byte_;
  Task<> task_;
};

}  // namespace nicsim
