// IORING_SETUP_SQPOLL (io_sq_thread, Linux 6.12): a kernel thread does all of one ring's reads and
// writes, and spins until it has been idle for a while. The app sees only the two mapped queues.
#pragma once

#include "socket/sender.hpp"

namespace nicsim {

class SqPoll final : public Socket {
 public:
  SqPoll(const Caller& caller, Socket& socket, std::unique_ptr<Sender> sender);

  [[nodiscard]] const Thread& thread() const { return thread_; }
  /// For the app's thread: it only submits.
  [[nodiscard]] std::unique_ptr<Sender> submitter();

  // The kernel's packets go to the socket itself.
  Duration admit(Cpu& /*cpu*/, const Packet& /*packet*/) override { return 0s; }
  Duration enqueue(Cpu& cpu, Packet* packet) override { return socket_.enqueue(cpu, packet); }

  Duration read(Cpu& cpu, int batch, PacketQueue& out) override {
    socket_.readers.spinners.poke();  // There is room again.
    return read_ring(cpu, completed_, batch, out);
  }
  void release(int packets) override;
  void reconfigure() override;
  [[nodiscard]] int queued() const override { return completed_.size() + socket_.queued(); }

 private:
  class Submitter;

  Task<> run(Thread& thread);
  Task<> receive(Thread& thread);
  Task<> idle(Thread& thread, Time until);
  /// How many more it may receive before the app has read some.
  [[nodiscard]] int room() const {
    return (app_.multishot ? app_.ring_size : app_.batch) - completed_.size();
  }
  [[nodiscard]] bool has_work() const {
    return !submitted_.empty() || (socket_.ready() > 0 && room() > 0);
  }

  Caller caller_;
  const AppConfig& app_;
  Socket& socket_;
  std::unique_ptr<Sender> sender_;
  PacketQueue submitted_;
  PacketQueue completed_;
  WaitQueue writers_;
  BusyPoll busy_poll_;
  Thread thread_;
  Task<> task_;
};

}  // namespace nicsim
