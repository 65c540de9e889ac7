// One [app] table: its threads, their sockets, and which flow goes to which.
#pragma once

#include <deque>

#include "app/worker.hpp"
#include "socket/packet_tap.hpp"
#include "socket/sq_poll.hpp"
#include "socket/tcp/handshake.hpp"

namespace nicsim {

class App {
 public:
  App(Netns& netns, int index, const OnSent& on_sent);

  /// Gives a new flow to one of the threads, and returns that. `tcp` is null for datagrams.
  Worker& adopt(Flow& flow, Hop& hop, const TcpOptions* tcp);
  /// Its settings have changed.
  void reconfigure();
  [[nodiscard]] const AppConfig& config() const { return config_; }
  [[nodiscard]] Netns& netns() const { return netns_; }
  [[nodiscard]] int threads() const { return static_cast<int>(config_.cpus.size()); }
  [[nodiscard]] Worker& worker(int index) const { return *workers_[index]; }
  [[nodiscard]] const auto& sockets() const { return sockets_; }
  /// One for each thread, with SQPOLL.
  [[nodiscard]] const auto& rings() const { return rings_; }

 private:
  std::unique_ptr<Worker> make_worker(const Caller& caller, Thread& thread, const OnSent& on_sent);
  [[nodiscard]] Socket& socket_of(int thread) const { return *sockets_[thread % sockets_.size()]; }
  void open_udp_sockets();
  void open_tcp_sockets(const Thread& thread);
  void open_packet_sockets();
  void open_xsk_sockets();

  Netns& netns_;
  Machine& machine_;
  const AppConfig& config_;
  int index_;
  int flows_ = 0;
  std::vector<std::unique_ptr<Socket>> sockets_;  ///< One for all threads, or one for each.
  std::unique_ptr<Socket> group_;                 ///< With multicast.
  std::deque<Listener> listeners_;                ///< The same.
  std::deque<PacketTap> taps_;
  std::vector<std::unique_ptr<Thread>> threads_;
  std::vector<std::unique_ptr<SqPoll>> rings_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace nicsim
