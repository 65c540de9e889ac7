// TCP as a host sees it: what each packet costs, which CPU does the work, and the wake-ups of
// readers and writers. Packets that come while the app has the socket's lock are processed at once,
// where Linux leaves them to the app.
#pragma once

#include <deque>

#include "kernel/stack.hpp"
#include "socket/error_queue.hpp"
#include "socket/tcp/costs.hpp"
#include "socket/tcp/endpoint.hpp"

namespace nicsim {

class TcpSockets;

class TcpSock final : public Sock, Deferred, PacketOwner {
 public:
  TcpSock(TcpSockets& set, Flow& flow, Hop& hop, const TcpOptions& options);
  // NOLINTNEXTLINE(*-static-cast-downcast): no other kind of Sock has a sender.
  static TcpSock& at(const Hop& hop) { return static_cast<TcpSock&>(*hop.sock); }

  WaitQueue writers;
  /// sock_owned_by_user: ACKs and timers leave the sending to the writer, who then pushes.
  bool owned_by_writer = false;

  [[nodiscard]] TcpEndpoint& endpoint() { return endpoint_; }
  /// Before a message is written: the time of any connect() and of its close().
  Duration connect_time(Cpu& cpu) const;
  /// The next so many bytes are a MSG_ZEROCOPY send, which completes when they are acknowledged.
  Task<> pin(Thread& thread, int bytes, bool copied);
  /// Exists once pin() has been called.
  [[nodiscard]] ErrorQueue& errors() const { return *errors_; }

  [[nodiscard]] bool has_output() const override {
    return !owned_by_writer && endpoint_.has_output();
  }
  Task<> push(Cpu& cpu) override;

 private:
  friend class TcpSockets;

  /// Its place in the list of connections that have something for the app.
  struct Inbox {
    TcpSock* sock;
    PacketQueue packets;
    int to_accept = 0;
    int to_close = 0;
    Inbox* next = nullptr;

    [[nodiscard]] bool empty() const { return packets.empty() && to_accept + to_close == 0; }
  };

  Duration after_ack(Cpu& cpu);
  void set_alarms();
  void on_alarm();
  Duration on_freed(Cpu& cpu, int truesize) override;
  void on_refused(const Packet& packet) override;
  Task<> run_deferred(Cpu& cpu) override { return owned_by_writer ? Task<>{} : push(cpu); }

  TcpSockets& set_;
  Machine& machine_;
  Flow& flow_;
  Hop& hop_;
  TcpEndpoint endpoint_;
  TcpAlarm alarm_;
  Cpu* timer_cpu_;  ///< Timers expire where they were set.
  std::int16_t tx_queue_;
  Inbox inbox_{this};
  std::unique_ptr<ErrorQueue> errors_;
  std::int64_t last_sent_seq_ = -1;
  bool pushing_ = false;
};

/// The connections of one thread, as its epoll instance or its io_uring shows them.
class TcpSockets final : public StreamReader {
 public:
  TcpSockets(const Netns& netns, const AppConfig& app, const Thread& thread, Listener& listener);

  void connect(Flow& flow, Hop& hop, const TcpOptions& options) {
    hop.sock = &socks_.emplace_back(*this, flow, hop, options);
  }
  /// io_uring zero-copy receive: this queue's ring is stocked from the thread's own buffers.
  void provide_buffers(QueueDriver& queue);

  Duration admit(Cpu& cpu, const Packet& packet) override { return tcp_receive_time(cpu, packet); }
  Duration enqueue(Cpu& cpu, Packet* packet) override;
  Duration read(Cpu& cpu, int batch, PacketQueue& out) override;
  void release(int packets) override;
  void reconfigure() override;
  [[nodiscard]] int queued() const override { return waiting_; }

 private:
  friend class TcpSock;

  Duration on_event(Cpu& cpu, TcpSock& sock, TcpEvent event);
  Duration read_data(Cpu& cpu, TcpSock& sock, int batch, PacketQueue& out);

  Stack& stack_;
  const Thread& thread_;
  Listener& listener_;
  TcpContext context_;
  bool rfs_;
  bool spins_;
  UserBuffers buffers_;
  int buffers_being_read_ = 0;

  QueueDriver* stocked_queue_ = nullptr;
  std::deque<TcpSock> socks_;
  Fifo<TcpSock::Inbox> readable_;
  Alarms<TcpSock> alarms_;
};

}  // namespace nicsim
