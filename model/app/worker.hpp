// One thread of an app: it sends what is due, waits for its socket, reads a batch, works on it, and
// answers or forwards it.
#pragma once

#include <memory>

#include "app/work.hpp"
#include "kernel/socket.hpp"
#include "socket/sender.hpp"

namespace nicsim {

/// SO_REUSEPORT has a hash of its own, so its choice is unrelated to RSS's and RPS's.
inline std::size_t reuseport_choice(const Flow& flow, std::size_t sockets) {
  return scale_hash(static_cast<std::uint32_t>(mix(flow.hash) >> 32U), sockets);
}

/// The thread that this caller runs on, which begins on its place in app.cpus.
std::unique_ptr<Thread> make_thread(const Caller& caller);

class Worker {
 public:
  /// `on_sent` hears of each message that the thread takes from its outbox.
  Worker(const Caller& caller, Thread& thread, Socket& socket, OnSent on_sent);

  [[nodiscard]] const AppConfig& app() const { return app_; }
  /// Messages that it has yet to send.
  [[nodiscard]] int due() const { return outbox_.size(); }
  [[nodiscard]] Socket& socket() const { return socket_; }
  [[nodiscard]] Thread& thread() const { return thread_; }
  /// Before it has run: replaces the send call of its kind of socket.
  void send_with(std::unique_ptr<Sender> sender) { sender_ = std::move(sender); }

  /// A message is due to be sent.
  void post(Message* message) {
    outbox_.push(message);
    socket_.readers.interrupt(thread_);
  }

 private:
  Task<> run(Thread& thread);
  Task<> compute(Thread& thread);
  /// The work for so many bytes, and for any new connections.
  Task<> work_on_stream(Thread& thread, std::int64_t bytes);
  Task<> send_due(Thread& thread);
  /// All of a wait that comes before sleeping.
  Task<> poll_for_work(Thread& thread);
  Duration report_events(Cpu& cpu);
  [[gnu::flatten]] Duration read(Cpu& cpu, PacketQueue& packets, bool in_call);
  Task<> respond(Thread& thread, PacketQueue& packets);
  [[gnu::flatten]] int finish(PacketQueue& packets);
  void turn_round(Packet& packet);
  Task<> relay_to_partners(Thread& thread, PacketQueue& packets);
  Pause stall(Cpu& cpu);
  [[nodiscard]] bool has_work() const { return socket_.ready() > 0 || !outbox_.empty(); }

  Machine& machine_;
  const AppConfig& app_;
  Socket& socket_;
  Thread& thread_;
  std::unique_ptr<Sender> sender_;
  OnSent on_sent_;
  Random random_;
  BusyPoll busy_poll_;
  Fifo<Message> outbox_;
  int events_ = 0;  ///< Left from the last epoll_wait.
  Work work_;
  Work work_after_;
  Work work_on_waking_;
  Work work_per_byte_;
  Work work_per_connection_;
  bool works_on_stream_;
  bool works_;  ///< On what it reads and does not answer.
  Time woke_at_{};
  Time next_stall_;
  Task<> task_;
};

}  // namespace nicsim
