// The send call of each kind of socket, from the app down to the device.
#pragma once

#include <memory>

#include "kernel/stack.hpp"

namespace nicsim {

/// Who is sending.
struct Caller {
  Netns& netns;
  const AppConfig& app;
  int app_index;
  int thread_index;
};

class Sender {
 public:
  explicit Sender(const Caller& caller) : caller_(caller), machine_(caller.netns.machine) {}
  Sender(const Sender&) = delete;
  Sender& operator=(const Sender&) = delete;
  virtual ~Sender() = default;

  /// Empties the list. On UDP and TCP each entry is a whole message, of any size.
  virtual Task<> send(Thread& thread, PacketQueue& packets) = 0;
  /// The socket's options have been set again.
  virtual void reconfigure() {}

 protected:
  [[nodiscard]] Hop& hop_of(const Packet& packet) const {
    return caller_.netns.hop_of(*packet.flow);
  }

  Caller caller_;
  Machine& machine_;
};

/// sk_wmem_alloc: a sender blocks when it is full, and wakes below half.
class SendBuffer final : public PacketOwner {
 public:
  explicit SendBuffer(std::int64_t limit) : limit_(limit) {}

  WaitQueue writers;
  bool refused = false;  ///< Set when a qdisc turns a packet away, for the sender to clear.

  [[nodiscard]] bool full() const { return used_ >= limit_; }

  void resize(std::int64_t limit) { limit_ = limit; }
  void charge(Packet& packet, int truesize) {
    packet.owner = this;
    packet.truesize = truesize;
    used_ += truesize;
  }

  Duration on_freed(Cpu& cpu, int truesize) override {
    used_ -= truesize;
    writers.spinners.poke();
    return 2 * used_ < limit_ ? writers.wake_one(cpu) : 0s;
  }
  void on_refused(const Packet& /*packet*/) override { refused = true; }

 private:
  std::int64_t limit_;
  std::int64_t used_ = 0;
};

std::unique_ptr<Sender> make_udp_sender(const Caller& caller);
std::unique_ptr<Sender> make_tcp_sender(const Caller& caller);
/// AF_PACKET, AF_XDP and pktgen.
std::unique_ptr<Sender> make_raw_sender(const Caller& caller);

}  // namespace nicsim
