// The XDP program of one queue. A flow's `action` is its verdict, and a flow for an AF_XDP socket
// is redirected to the socket on this queue, if there is one.
#pragma once

#include <utility>
#include <vector>

#include "kernel/socket.hpp"

namespace nicsim {

class QueueDriver;

class Xdp {
 public:
  explicit Xdp(int queue) : queue_(queue) {}

  void bind(Socket& socket, int app, bool zero_copy) {
    socket_ = &socket;
    app_ = app;
    zero_copy_ = zero_copy;
  }

  enum class Verdict : std::uint8_t { pass, drop, tx, redirect, socket };
  [[nodiscard]] Verdict verdict(const Packet& frame) const;
  /// Of the program and its verdict, to be spent before run().
  Duration cost(Cpu& cpu, const Packet& frame, Verdict verdict) const;
  /// Returns whether the frame goes on to the stack.
  bool run(Cpu& cpu, Packet* frame, Verdict verdict);

  /// Whether the socket's ring has turned a frame away since the last call.
  bool take_overflow() { return std::exchange(overflowed_, false); }
  [[nodiscard]] bool needs_flush() const { return for_socket_ || !unrung_.empty(); }
  /// xdp_do_flush: doorbells, and the socket's wake-up.
  Task<> flush(Cpu& cpu);

 private:
  [[gnu::noinline]] void transmit(Machine& machine, Packet* frame, int queue, Counter counter);

  int queue_;
  Socket* socket_ = nullptr;
  int app_ = -1;
  bool zero_copy_ = false;
  bool for_socket_ = false;
  bool overflowed_ = false;
  std::vector<QueueDriver*> unrung_;
};

}  // namespace nicsim
