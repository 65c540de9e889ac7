#pragma once

#include "cpu/waiting.hpp"
#include "kernel/skb.hpp"

namespace nicsim {

class Napi;

/// The receive side of whatever one thread waits on: a socket, or all of its TCP connections.
/// A subclass keeps ready_ current, and wakes `readers` when a packet is queued. The rules in
/// config/settle take any kind but UDP and TCP for a mapped ring that cannot fragment.
class Socket {
 public:
  Socket(Machine& machine, bool mapped) : machine_(machine), mapped_(mapped) {}
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  virtual ~Socket() = default;

  WaitQueue readers;

  // For the kernel. It spends what admit() returns, and then calls enqueue(), which takes the
  // packet or drops it and returns the time of any wake-up.
  virtual Duration admit(Cpu& cpu, const Packet& packet) = 0;
  virtual Duration enqueue(Cpu& cpu, Packet* packet) = 0;
  /// XDP's flush, for a socket that shows nothing before it. Returns the time of any wake-up.
  virtual Duration publish(Cpu& /*cpu*/) { return 0s; }
  [[nodiscard]] virtual bool takes_merged_datagrams() const { return false; }
  [[nodiscard]] bool notes_napi() const { return follows_napi_ || napi_ == nullptr; }
  void note_napi(Napi& napi) {
    if (notes_napi()) napi_ = &napi;
  }

  // For the app.

  /// How many sockets epoll would report.
  [[nodiscard]] int ready() const { return ready_; }
  /// Moves up to `batch` messages to `out`, and returns the time that this takes.
  virtual Duration read(Cpu& cpu, int batch, PacketQueue& out) = 0;
  /// The app has finished with so many packets.
  virtual void release(int /*packets*/) {}
  /// Whether the driver is waiting for a system call.
  [[nodiscard]] virtual bool needs_wakeup() const { return false; }

  /// Its options have been set again.
  virtual void reconfigure() {}

  /// The connections that the app has accepted or opened since it last asked.
  int take_opened() { return std::exchange(opened_, 0); }

  /// Packets that the app has yet to read.
  [[nodiscard]] virtual int queued() const = 0;
  /// Reading takes no system call.
  [[nodiscard]] bool mapped() const { return mapped_; }
  /// What a busy poll polls. Null until it has a flow.
  [[nodiscard]] Napi* napi() const { return napi_; }

 protected:
  /// Reads from a mapped ring. Prefetching hides all but the first miss.
  Duration read_ring(Cpu& cpu, PacketQueue& ring, int batch, PacketQueue& out) {
    const Duration miss = cpu.fetch_from(ring.front()->cpu);
    const int packets = std::min(batch, ring.size());
    if (packets == ring.size()) {
      out.splice(ring);
    } else {
      for (int i = 0; i < packets; ++i) out.push(ring.pop());
    }
    ready_ = static_cast<int>(!ring.empty());
    return miss + cpu.time_for(Step::ring_user, packets);
  }

  /// The end of a receive call's work on one packet, which it takes `transfer` to give to the app.
  static Duration finish_read(Cpu& cpu, Packet& packet, Duration transfer) {
    Duration time = cpu.draw(Step::recv) + transfer;
    time += cpu.fetch_from(packet.cpu);
    return time + release_skb(cpu, packet);
  }

  /// What it costs to read a packet while so many are waiting.
  Duration cache_penalty(Cpu& cpu, int waiting) const {
    if (waiting <= cache_packets_) [[likely]]
      return 0s;
    return cpu.draw(Step::cache_miss, 1 - (static_cast<double>(cache_packets_) / waiting));
  }

  Machine& machine_;
  int ready_ = 0;
  int opened_ = 0;
  bool follows_napi_ = true;

 private:
  bool mapped_;
  int cache_packets_ = machine_.config.cpu.cache_packets;
  Napi* napi_ = nullptr;
};

/// One connection of a protocol that answers what it receives.
class Sock {
 public:
  [[nodiscard]] virtual bool has_output() const = 0;
  /// Sends that. Needs bottom halves off.
  virtual Task<> push(Cpu& cpu) = 0;

 protected:
  ~Sock() = default;
};

/// One entry of a device's ptype_all list.
class Tap {
 public:
  explicit Tap(int app) : app(app) {}

  const int app;
  /// The socket that gets this packet, or null.
  virtual Socket* pick(const Cpu& cpu, const Packet& packet) = 0;

 protected:
  ~Tap() = default;
};

// A socket buffer's size after setsockopt, or zero if the app asks for none.

inline std::int64_t locked_rcvbuf(const KernelConfig& kernel, const AppConfig& app) {
  return app.so_rcvbuf > 0 ? std::max(2LL * std::min(app.so_rcvbuf, kernel.rmem_max), 2304LL) : 0;
}

inline std::int64_t locked_sndbuf(const KernelConfig& kernel, const AppConfig& app) {
  return app.so_sndbuf > 0 ? std::max(2LL * std::min(app.so_sndbuf, kernel.wmem_max), 4608LL) : 0;
}

// The same for a datagram socket, which has a default.

inline std::int64_t effective_rcvbuf(const KernelConfig& kernel, const AppConfig& app) {
  return app.so_rcvbuf > 0 ? locked_rcvbuf(kernel, app) : kernel.rmem_default;
}

inline std::int64_t effective_sndbuf(const KernelConfig& kernel, const AppConfig& app) {
  return app.so_sndbuf > 0 ? locked_sndbuf(kernel, app) : kernel.wmem_default;
}

}  // namespace nicsim
