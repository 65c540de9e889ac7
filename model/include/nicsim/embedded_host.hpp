#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "nicsim/run.hpp"
#include "nicsim/units.hpp"

namespace nicsim {

/// A host inside another simulator. That one owns the wires, the protocols and the applications;
/// this owns the rings, interrupts, NAPI, GRO, backlogs, qdiscs, socket queues, threads and CPUs.
///
/// The scenario's traffic and peer are not simulated. Every call throws InputError for bad input,
/// and then changes nothing.
class EmbeddedHost {
 public:
  /// The caller's name for a frame or for some data. Each comes back in exactly one callback.
  using Token = std::uint64_t;
  using SocketId = int;
  enum class Protocol : std::uint8_t { other, udp, tcp };
  enum class Fragment : std::uint8_t { none, first, later };

  struct Port {
    BitRate speed;
    int mtu = 1500;
  };

  /// What a NIC and a driver can see of a frame.
  struct Frame {
    Token token = 0;
    int port = 0;
    int length = 0;   ///< As on Ethernet, without FCS.
    int payload = 0;  ///< What follows the UDP or TCP header.
    Protocol protocol = Protocol::other;
    Fragment fragment = Fragment::none;
    bool ipv6 = false;
    std::array<std::uint8_t, 16> source{};  ///< Big-endian. IPv4 uses the first four bytes.
    std::array<std::uint8_t, 16> destination{};
    std::uint16_t source_port = 0;
    std::uint16_t destination_port = 0;
    std::uint32_t seq = 0;
    std::uint32_t ack = 0;
    bool push = false;     ///< It has a TCP flag other than ACK, which ends a merge.
    bool transit = false;  ///< It arrives for another host.
    int priority = 0;      ///< SO_PRIORITY, from 0 to 15, of one that is sent.
  };

  /// Called from advance_to(), each at now(). They may make any call but advance_to().
  class Outside {
   public:
    /// The softirq hands an arrived frame to the protocol, which may deliver() and send().
    virtual void on_protocol(Token frame) = 0;
    /// A receive call returns what was delivered.
    virtual void on_read(Token data) = 0;
    /// A write() has copied its data, which is now the protocol's to send().
    virtual void on_written(Token data) = 0;
    /// The frame's first bit is ready to leave. The port then waits for transmitted().
    virtual void on_transmit(Token frame) = 0;
    /// `place` is a key of `drops`. While at most four frames are on their way out, one's drop may
    /// come up to `nic.tx_latency` before next_deadline().
    virtual void on_drop(Token token, std::string_view place) = 0;

   protected:
    ~Outside() = default;
  };

  /// The ports are the scenario's NICs in order. If it has only one, each port is a copy of that.
  EmbeddedHost(const Scenario& scenario, std::span<const Port> ports, Outside& outside,
               Mode mode = Mode::fast);
  EmbeddedHost(EmbeddedHost&&) noexcept;
  EmbeddedHost& operator=(EmbeddedHost&&) noexcept;
  ~EmbeddedHost();

  [[nodiscard]] Time now() const;
  /// No callback comes before this time, as things stand. kNever while the host holds no token.
  [[nodiscard]] Time next_deadline() const;
  /// Simulates everything up to and at `time`. After a callback has thrown, it refuses.
  void advance_to(Time time);
  /// The figures from the end of the warm-up until now(), with the streams `rx` and `tx`.
  [[nodiscard]] Result result() const;
  /// About settings that do not act here as they would in a run of the scenario alone.
  [[nodiscard]] std::span<const std::string> warnings() const;

  /// Gives a UDP or TCP socket to the next thread of the scenario's app of that name, or its first.
  SocketId open(Protocol protocol, std::string_view app = {});
  /// Datagrams for this local port go to this UDP socket, whose costs they then pay. Zero: none do.
  void bind(SocketId socket, std::uint16_t port, bool ipv6 = false);
  /// From on_protocol(): queues a datagram, or so many bytes of a stream, for the socket's thread.
  void deliver(SocketId socket, int bytes, Token data);
  /// From on_protocol(): GRO merged further frames with this one. Linux acknowledges them at once.
  [[nodiscard]] bool more_merged() const;

  // The rest make no callback and do not move the clock. `at` is not before now(). Arrivals come in
  // order of time, and so do sends and writes.

  /// The frame's last bit reaches its port.
  void arrive(Time at, const Frame& frame);
  /// The port has finished with the frame of its last on_transmit().
  void transmitted(Time at, int port);

  // From a callback, these three act at now().

  /// The kernel sends a frame. From on_protocol() or on_written() the running softirq or thread
  /// does that; otherwise a timer interrupts the flow's CPU.
  void send(Time at, const Frame& frame);
  /// The socket's thread sends a datagram, or one of its fragments, when it gets round to it.
  void send_datagram(Time at, SocketId socket, const Frame& frame);
  /// The socket's thread writes to a stream, when it gets round to it.
  void write(Time at, SocketId socket, int bytes, Token data);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace nicsim
