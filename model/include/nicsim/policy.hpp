// A moderation policy, a qdisc, a congestion controller or a host's controller of your own.
// Scenario::with_policy() gives it a name, the keys nic.policy, qdisc.policy, kernel.tcp_policy and
// control.policy select it, and policy.NAME.PARAMETER sets its parameters.
//
// A std::exception from a policy, or an answer that cannot be right, ends the run with an
// InputError that names the policy and the time.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "nicsim/sample.hpp"
#include "nicsim/units.hpp"
#include "nicsim/value.hpp"

namespace nicsim {

/// A value has the type of its default: bool, std::int64_t, double or std::string.
using PolicyParameters = std::map<std::string, Value>;

/// What one instance of a policy is made from. Each queue or connection of each run has its own
/// instance.
struct PolicySetup {
  PolicyParameters parameters;
  std::uint64_t seed = 0;  ///< For its own random numbers. It follows the scenario's seed.
  int queue = 0;

  template <class T>
  [[nodiscard]] const T& get(const std::string& parameter) const {
    return std::get<T>(parameters.at(parameter));
  }
};

/// ethtool's rx-usecs and rx-frames. `nic.moderation` says how the NIC counts them.
struct Coalescing {
  Duration usecs{};
  int frames = 0;
};

/// What the driver has taken from one queue since the last update.
struct QueueActivity {
  Time now{};
  Duration elapsed{};  ///< May be zero.
  std::int64_t packets = 0;
  std::int64_t bytes = 0;
  std::int64_t tx_packets = 0;
  std::int64_t tx_bytes = 0;
};

class ModerationPolicy {
 public:
  ModerationPolicy() = default;
  ModerationPolicy(const ModerationPolicy&) = delete;
  ModerationPolicy& operator=(const ModerationPolicy&) = delete;
  virtual ~ModerationPolicy() = default;

  /// The setting until the first update. `configured` is nic.rx_usecs and nic.rx_frames.
  virtual Coalescing start(const Coalescing& configured) { return configured; }
  /// The setting for the next interrupt. Called each time the driver unmasks.
  virtual Coalescing update(const QueueActivity& activity) = 0;
};

/// A packet as a qdisc sees it.
struct QueuedPacket {
  std::uint64_t id = 0;  ///< Tells it from any other in the qdisc.
  int bytes = 0;         ///< As tc counts: with each segment's headers, and without FCS.
  int stream = 0;
  int flow = 0;
  int priority = 0;        ///< traffic.priority
  std::uint32_t hash = 0;  ///< Of its flow.
  Time enqueued{};
};

/// It must give each packet back exactly once: from dequeue(), or to drop().
class QdiscPolicy {
 public:
  QdiscPolicy() = default;
  QdiscPolicy(const QdiscPolicy&) = delete;
  QdiscPolicy& operator=(const QdiscPolicy&) = delete;
  virtual ~QdiscPolicy() = default;

  virtual void enqueue(const QueuedPacket& packet, Time now) = 0;
  /// Called only while it holds packets. To send none and keep some, it must call wake_at().
  virtual std::optional<QueuedPacket> dequeue(Time now) = 0;
  /// The packets that it holds.
  [[nodiscard]] virtual std::size_t size() const = 0;
  /// TCQ_F_CAN_BYPASS: a packet may skip it while it is empty and the device is idle.
  [[nodiscard]] virtual bool can_bypass() const { return false; }

 protected:
  /// From enqueue() or dequeue(), for any packet that it holds.
  void drop(const QueuedPacket& packet) { dropped_.push_back(packet.id); }
  /// From a dequeue() that sends nothing: when to try again. kNever waits for the next packet.
  void wake_at(Time time) { wake_ = time; }

 private:
  friend class UserQdisc;

  std::vector<std::uint64_t> dropped_;
  std::optional<Time> wake_;
};

/// One TCP connection's sender, as its last ACK has left it. Windows and counts are in segments.
struct TcpFlow {
  Time now{};
  int mss = 0;
  double cwnd = 0;
  int ssthresh = 0;  ///< Very large until the first reduction.
  int in_flight = 0;
  bool cwnd_limited = false;  ///< The window was in use, so that a larger one could help.
  int acked = 0;              ///< By that ACK.
  int marked = 0;             ///< Acknowledged with an ECN echo since the last cong_avoid().
  Duration rtt{};
  Duration min_rtt{};
  BitRate delivery_rate;  ///< Of payload. Zero if the ACK gave no sample.
};

/// TCP itself finds losses, repairs them, and brings the window down to what ssthresh() says.
class CongestionPolicy {
 public:
  CongestionPolicy() = default;
  CongestionPolicy(const CongestionPolicy&) = delete;
  CongestionPolicy& operator=(const CongestionPolicy&) = delete;
  virtual ~CongestionPolicy() = default;

  /// The window after an ACK of new data, outside recovery. Fractions are kept.
  virtual double cong_avoid(const TcpFlow& flow) = 0;
  /// The window to come down to, after a loss or an ECN mark.
  virtual double ssthresh(const TcpFlow& flow) = 0;
  /// After each ACK. Zero leaves pacing as it is for Reno.
  virtual BitRate pacing_rate(const TcpFlow& /*flow*/) { return {}; }
};

/// Watches the host and changes its settings, as a daemon would. It uses none of the host's CPU.
class Controller {
 public:
  Controller() = default;
  Controller(const Controller&) = delete;
  Controller& operator=(const Controller&) = delete;
  virtual ~Controller() = default;

  /// Called at the end of each control.period, with its figures. Returns what to set, if anything.
  virtual Settings update(const Sample& sample) = 0;
};

// Parallel runs of one scenario call these at the same time.
using MakeModerationPolicy = std::function<std::unique_ptr<ModerationPolicy>(const PolicySetup&)>;
using MakeCongestionPolicy = std::function<std::unique_ptr<CongestionPolicy>(const PolicySetup&)>;
using MakeController = std::function<std::unique_ptr<Controller>(const PolicySetup&)>;
using MakeQdiscPolicy = std::function<std::unique_ptr<QdiscPolicy>(const PolicySetup&)>;

}  // namespace nicsim
