// One [app] table: its threads, their sockets, and which flow goes to which.
#pragma once

#include "app/worker.hpp"

namespace nicsim {

class App {
 public:
  App(Stack& stack, int index, const std::function<void(const Message&)>& on_sent);

  /// Gives a new flow to one of the threads, and returns that.
  Worker& adopt(Flow& flow);
  [[nodiscard]] Worker& worker(int index) const { return *workers_[index]; }
  [[nodiscard]] const auto& sockets() const { return sockets_; }

 private:
  void open_udp_sockets();
  void open_tcp_sockets();
  void open_packet_sockets();
  void open_xsk_sockets();
  [[nodiscard]] int threads() const { return static_cast<int>(config_.cpus.size()); }

  Stack& stack_;
  Machine& machine_;
  const AppConfig& config_;
  int index_;
  int flows_ = 0;
  std::vector<std::unique_ptr<Socket>> sockets_;  ///< One for all threads, or one for each.
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace nicsim
