// TCP as a host sees it (net/ipv4/tcp*.c, Linux 6.12): what each packet costs, large sends, small
// queues, delayed ACKs, and the wake-ups of readers and writers. Omits the socket lock's backlog,
// pacing and autocorking.
#pragma once

#include <deque>

#include "base/alarms.hpp"
#include "kernel/stack.hpp"
#include "socket/error_queue.hpp"
#include "socket/tcp_costs.hpp"
#include "socket/tcp_endpoint.hpp"

namespace nicsim {

class TcpSockets;

class TcpSock final : public Sock, Deferred, PacketOwner, LossListener {
 public:
  /// `retry` is how long it waits to speak up after a loss.
  TcpSock(TcpSockets& set, Flow& flow, Hop& hop, Duration retry);
  static TcpSock& at(const Hop& hop) { return static_cast<TcpSock&>(*hop.sock); }

  WaitQueue writers;

  [[nodiscard]] const TcpEndpoint& endpoint() const { return endpoint_; }
  [[nodiscard]] bool sndbuf_full() const;
  /// The most that one packet can take.
  [[nodiscard]] int size_goal() const { return goal_; }
  void write(int bytes, Message* ending) { endpoint_.write(bytes, ending); }
  /// The next so many bytes are a MSG_ZEROCOPY send, which completes when they are acknowledged.
  Task<> pin(Thread& thread, int bytes, bool copied);
  /// Exists once pin() has been called.
  [[nodiscard]] ErrorQueue& errors() const { return *errors_; }

  [[nodiscard]] bool has_output() const override {
    return endpoint_.must_ack() || (!throttled_ && endpoint_.sendable(goal_) > 0);
  }
  /// tcp_write_xmit, and any ACK that is due.
  Task<> push(Cpu& cpu) override;

 private:
  friend class TcpSockets;

  /// Its place in the list of connections with data.
  struct Inbox {
    TcpSock* sock;
    PacketQueue packets;
    Inbox* next = nullptr;
  };

  Duration on_packet(Cpu& cpu, const Packet& packet);
  void on_loss() override;
  void on_alarm();
  [[nodiscard]] bool small_queue_full(int truesize) const;
  Duration on_freed(Cpu& cpu, int truesize) override;
  Task<> run_deferred(Cpu& cpu) override { return push(cpu); }

  TcpSockets& set_;
  Machine& machine_;
  Hop& hop_;
  Duration retry_;
  TcpEndpoint endpoint_;
  int goal_;
  std::int16_t tx_queue_;
  Inbox inbox_{this};
  std::unique_ptr<ErrorQueue> errors_;
  bool pushing_ = false;

  std::int64_t below_tcp_ = 0;  ///< Truesize in the qdisc and the ring.
  bool throttled_ = false;
  double bytes_per_s_ = 0;  ///< Over the last round trip.
  struct {
    std::int64_t until_acked = 0;
    std::int64_t acked_before = 0;
    Time since{};
  } round_trip_;
};

/// The connections of one thread, as its epoll instance or its io_uring shows them.
class TcpSockets final : public StreamReader {
 public:
  TcpSockets(const Netns& netns, const AppConfig& app, const Thread& thread);

  void connect(Flow& flow, Hop& hop, Duration retry) {
    hop.sock = &socks_.emplace_back(*this, flow, hop, retry);
  }
  /// io_uring zero-copy receive: this queue's ring is stocked from the thread's own buffers.
  void provide_buffers(QueueDriver& queue);

  Duration admit(Cpu& cpu, const Packet& packet) override { return tcp_receive_time(cpu, packet); }
  [[gnu::flatten]] Duration enqueue(Cpu& cpu, Packet* packet) override;
  [[gnu::flatten]] Duration read(Cpu& cpu, int batch, PacketQueue& out) override;
  void release(int packets) override;
  [[nodiscard]] int queued() const override { return waiting_; }

 private:
  friend class TcpSock;

  Stack& stack_;
  const Thread& thread_;
  std::int64_t window_;
  std::int64_t sndbuf_;
  bool rfs_;
  UserBuffers buffers_;
  int buffers_being_read_ = 0;

  QueueDriver* stocked_queue_ = nullptr;
  std::deque<TcpSock> socks_;
  Fifo<TcpSock::Inbox> readable_;
  Alarms<TcpSock> alarms_;
};

}  // namespace nicsim
