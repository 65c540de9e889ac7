// A queueing discipline only orders, delays and drops packets. It has no clock and costs nothing:
// kernel/qdisc_runner.hpp does the locking, running and waiting around it.
#pragma once

#include <memory>
#include <span>

#include "config/qdisc.hpp"
#include "packet/packet.hpp"

namespace nicsim {

class Qdisc {
 public:
  Qdisc() = default;
  Qdisc(const Qdisc&) = delete;
  Qdisc& operator=(const Qdisc&) = delete;
  virtual ~Qdisc() = default;

  /// Whatever is dropped, the new packet or older ones, goes to `dropped`.
  virtual void enqueue(Packet* packet, Time now, PacketQueue& dropped) = 0;
  /// Null if nothing may leave now.
  virtual Packet* dequeue(Time now, PacketQueue& dropped) = 0;
  [[nodiscard]] virtual bool empty() const = 0;

  /// After a null from dequeue(): when to try again, which is later than now, or kNever.
  [[nodiscard]] virtual Time watchdog() const { return kNever; }
  /// TCQ_F_CAN_BYPASS: a packet may skip it while it is empty.
  [[nodiscard]] virtual bool can_bypass() const { return false; }
  /// A packet with several segments and more bytes than this must be cut before enqueue().
  [[nodiscard]] virtual int largest_packet() const { return INT32_MAX; }
};

/// The one that qdisc.policy names.
std::unique_ptr<Qdisc> make_user_qdisc(const QdiscConfig& config, std::uint64_t seed, int queue);

/// A built-in one. Null for noqueue.
std::unique_ptr<Qdisc> make_qdisc(const QdiscConfig& config,
                                  std::span<const HtbClassConfig> htb_classes,
                                  const NicConfig& nic);

}  // namespace nicsim
