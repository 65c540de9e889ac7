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
  [[gnu::always_inline]] Duration cost(Cpu& cpu, const Packet& frame, Verdict verdict) const {
    if (verdict != Verdict::socket) return program_cost(cpu, frame, verdict);
    const Duration time = cpu.draw(Step::xdp);
    return time + socket_->admit(cpu, frame);
  }
  enum class Fate : std::uint8_t { passed, taken, socket_full };
  [[gnu::always_inline]] Fate run(Cpu& cpu, Packet* frame, Verdict verdict) {
    if (verdict != Verdict::socket) return act(cpu, frame, verdict);
    Counters& counters = cpu.machine().counters;
    ++counters[Counter::xdp_redirect];
    for_socket_ = true;
    const std::int64_t overflows = counters[Counter::xsk_rx_ring_full];
    socket_->enqueue(cpu, frame);
    return counters[Counter::xsk_rx_ring_full] == overflows ? Fate::taken : Fate::socket_full;
  }

  [[nodiscard]] bool needs_flush() const { return for_socket_ || !unrung_.empty(); }
  /// xdp_do_flush: doorbells, and the socket's wake-up.
  Task<> flush(Cpu& cpu);

 private:
  // For every verdict but the socket's.
  Duration program_cost(Cpu& cpu, const Packet& frame, Verdict verdict) const;
  Fate act(Cpu& cpu, Packet* frame, Verdict verdict);
  [[gnu::noinline]] void transmit(Machine& machine, Packet* frame, int queue, Counter counter);

  int queue_;
  Socket* socket_ = nullptr;
  int app_ = -1;
  bool zero_copy_ = false;
  bool for_socket_ = false;
  std::vector<QueueDriver*> unrung_;
};

}  // namespace nicsim
