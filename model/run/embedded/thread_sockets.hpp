// The receive queues of one thread's sockets, when their protocols are another simulator's. UDP's
// is the model's own. TCP's has no limit, since the protocol's window is the limit.
#pragma once

#include <optional>

#include "socket/tcp/costs.hpp"
#include "socket/udp_socket.hpp"

namespace nicsim {

class ThreadSockets final : public StreamReader {
 public:
  /// One socket's queue.
  struct Inbox {
    std::optional<UdpSocket> datagrams;
    PacketQueue stream;
    Inbox* next = nullptr;

    [[nodiscard]] bool empty() const {
      return datagrams ? datagrams->ready() == 0 : stream.empty();
    }
  };

  ThreadSockets(Machine& machine, const AppConfig& app) : StreamReader(machine, false) {
    follows_napi_ = app.wait == Wait::epoll;
  }

  /// Names the queue for the next admit() or enqueue().
  ThreadSockets& select(Inbox& inbox) {
    selected_ = &inbox;
    return *this;
  }

  Duration admit(Cpu& cpu, const Packet& packet) override {
    return selected_->datagrams ? selected_->datagrams->admit(cpu, packet) : 0s;
  }
  Duration enqueue(Cpu& cpu, Packet* packet) override;
  Duration read(Cpu& cpu, int batch, PacketQueue& out) override;
  [[nodiscard]] int queued() const override {
    int packets = waiting_;
    for (const Inbox* inbox = readable_.front(); inbox != nullptr; inbox = inbox->next) {
      if (inbox->datagrams) packets += inbox->datagrams->queued();
    }
    return packets;
  }

 private:
  Inbox* selected_ = nullptr;
  Fifo<Inbox> readable_;
};

}  // namespace nicsim
