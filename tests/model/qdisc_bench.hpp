// A qdisc on its own, with no host around it. Packets are numbered from 1 as they are offered.
#pragma once

#include <catch2/catch.hpp>

#include <deque>
#include <string>
#include <vector>

#include "qdisc/qdisc.hpp"

namespace nicsim::test {

using Numbers = std::vector<std::int64_t>;

/// With tc's defaults.
inline QdiscConfig qdisc_config(QdiscKind kind) {
  QdiscConfig config;
  config.kind = kind;
  config.r2q = 10;
  config.target = 5ms;
  config.interval = 100ms;
  config.flows = 1024;
  config.memory_limit = 32 << 20;
  config.drop_batch = 64;
  config.flow_limit = 100;
  config.refill_delay = 40ms;
  config.timer_slack = 10us;
  return config;
}

/// Has the flows 'a' to 'z', each a stream of its own and with hashes far apart.
class QdiscBench {
 public:
  explicit QdiscBench(const QdiscConfig& config, std::span<const HtbClassConfig> classes = {}) {
    NicConfig nic;
    nic.mtu = 1500;
    nic.txqueuelen = 1000;
    qdisc_ = make_qdisc(config, classes, nic);
    for (int i = 0; i < kFlows; ++i) {
      flows_[i] = {.stream = i, .hash = std::uint32_t{1U << 27} * i};
    }
  }

  Qdisc* operator->() { return qdisc_.get(); }

  Flow& flow(char name) { return flows_.at(name - 'a'); }

  void offer(char name, int count, Packet like, Duration at = {}) {
    like.flow = &flow(name);
    for (int i = 0; i < count; ++i) {
      like.seq = static_cast<std::int64_t>(packets_.size()) + 1;
      qdisc_->enqueue(&packets_.emplace_back(like), Time{at}, dropped_);
    }
  }
  void offer(char name, int count, int length = 1000, Duration at = {}) {
    offer(name, count, Packet{.length = length, .truesize = 2304}, at);
  }

  Packet* dequeue(Duration at = {}) { return qdisc_->dequeue(Time{at}, dropped_); }

  /// The numbers of all that may leave at this moment.
  Numbers drain(Duration at = {}) {
    Numbers numbers;
    while (const Packet* packet = dequeue(at)) numbers.push_back(packet->seq);
    return numbers;
  }

  /// The flows of the packets that may leave at this moment, such as "aab".
  std::string order(Duration at = {}, std::size_t most = std::string::npos) {
    std::string names;
    while (names.size() < most) {
      const Packet* packet = dequeue(at);
      if (packet == nullptr) break;
      names += static_cast<char>('a' + packet->flow->stream);
    }
    return names;
  }

  /// The same from time zero up to `end`, on a link that takes no time.
  std::string order_until(Duration end) {
    std::string names;
    for (Duration now{}; now < end;) {
      names += order(now);
      const Duration next = qdisc_->watchdog().time_since_epoch();
      if (next <= now) FAIL("the watchdog must lie in the future");
      now = next;
    }
    return names;
  }

  /// The numbers of those dropped since the last call.
  Numbers dropped() {
    Numbers numbers;
    while (const Packet* packet = dropped_.pop()) numbers.push_back(packet->seq);
    return numbers;
  }

  [[nodiscard]] double watchdog_us() const { return to_us(qdisc_->watchdog().time_since_epoch()); }

 private:
  static constexpr int kFlows = 26;

  std::unique_ptr<Qdisc> qdisc_;

  std::array<Flow, kFlows> flows_;
  std::deque<Packet> packets_;
  PacketQueue dropped_;
};

}  // namespace nicsim::test
