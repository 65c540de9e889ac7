// One thread of an app: it sends what is due, waits for its socket, reads a batch, works on it, and
// answers or forwards it.
#pragma once

#include <memory>

#include "app/work.hpp"
#include "kernel/socket.hpp"
#include "socket/sender.hpp"

namespace nicsim {

class PolledPorts;

/// SO_REUSEPORT has a hash of its own, so its choice is unrelated to RSS's and RPS's.
inline std::size_t reuseport_choice(const Flow& flow, std::size_t sockets) {
  return scale_hash(static_cast<std::uint32_t>(mix(flow.hash) >> 32U), sockets);
}

std::unique_ptr<Sender> make_sender(const Caller& caller);

/// Gives a thread its app's priority, CPUs and quota.
void configure_thread(Thread& thread, const AppConfig& app, int index);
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

  /// The app's settings have changed.
  void reconfigure();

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
  [[gnu::always_inline]] inline Duration read(Cpu& cpu, PacketQueue& packets, bool in_call);
  /// What it pays to begin a wait.
  Duration enter_wait(Cpu& cpu);
  [[gnu::noinline]] Duration read_otherwise(Cpu& cpu, PacketQueue& packets, bool in_call);
  Task<> respond(Thread& thread, PacketQueue& packets);
  [[gnu::flatten]] void finish(PacketQueue& packets);
  /// The receive call has returned.
  [[gnu::always_inline]] inline void stamp_read(const Packet& packet) const;
  void turn_round(Packet& packet);
  Task<> relay_to_partners(Thread& thread, PacketQueue& packets);
  Pause stall(Cpu& cpu);
  [[nodiscard]] bool has_work() const { return socket_.ready() > 0 || !outbox_.empty(); }

  Machine& machine_;
  const AppConfig& app_;
  Socket& socket_;
  PolledPorts* ports_;  ///< The same, with DPDK.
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
  bool reads_plainly_;      ///< With one call, or from a ring that takes none.
  bool submitted_ = false;  ///< Its last io_uring_enter goes on to wait or to read.
  bool polls_ = false;
  bool works_on_stream_ = false;
  bool works_ = false;       ///< On what it reads and does not answer.
  bool only_reads_ = false;  ///< It has no work to do and nothing to send.
  Time woke_at_{};
  Time read_at_{};  ///< When the last receive call began.
  Time next_stall_ = kNever;
  Task<> task_;
};

}  // namespace nicsim
