// The XDP program of one queue. A stream's `action` is its verdict, and a stream for an AF_XDP
// socket is redirected to the socket on this queue, if there is one.
#pragma once

#include <vector>

#include "nic/nic.hpp"

namespace nicsim {

class Stack;
class XskSocket;

class Xdp {
 public:
  Xdp(Stack& stack, int queue) : stack_(stack), queue_(queue) {}

  void bind(XskSocket& socket, int app) {
    socket_ = &socket;
    app_ = app;
  }

  /// Of the program and its verdict, to be spent before run().
  [[gnu::flatten]] Duration cost(Cpu& cpu, const Packet& frame) const;
  /// Returns whether the frame goes on to the stack.
  bool run(Cpu& cpu, Packet* frame);

  [[nodiscard]] bool needs_flush() const { return for_socket_ || !unrung_.empty(); }
  /// xdp_do_flush: doorbells, and the socket's wake-up.
  Task<> flush(Cpu& cpu);

 private:
  enum class Verdict { pass, drop, tx, redirect, socket };

  struct Unrung {
    NicTransmitter* transmitter;
    TxRing* ring;
    bool operator==(const Unrung&) const = default;
  };

  [[nodiscard]] Verdict verdict(const Packet& frame) const;
  [[gnu::noinline]] void transmit(Packet* frame, int queue, Counter counter);

  Stack& stack_;
  int queue_;
  XskSocket* socket_ = nullptr;
  int app_ = -1;
  bool for_socket_ = false;
  std::vector<Unrung> unrung_;
};

}  // namespace nicsim
