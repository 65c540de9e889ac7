// tbf: a queue of so many bytes, whose head leaves once a token bucket can pay for all of it.
// Follows tbf_enqueue and tbf_dequeue in Linux 6.12's sch_tbf.c. Omits peakrate, and any child
// qdisc but the default bfifo.
#include <cmath>

#include "qdisc/kinds.hpp"
#include "qdisc/token_bucket.hpp"

namespace nicsim {
namespace {

std::int64_t byte_limit(const QdiscConfig& config) {
  const double bytes_in_latency = config.rate.bits_per_s / 8 * to_seconds(config.latency);
  return given_or(config.limit, config.burst + std::llround(bytes_in_latency));
}

class Tbf final : public Qdisc {
 public:
  explicit Tbf(const QdiscConfig& config)
      : bucket_(config.rate, config.burst),
        burst_(static_cast<int>(config.burst)),
        limit_(byte_limit(config)) {}

  void enqueue(Packet* packet, Time /*now*/, PacketQueue& dropped) override {
    const int bytes = packet->bytes_sent();
    // The bucket could never pay for a packet larger than itself.
    if (bytes > burst_ || backlog_ + bytes > limit_) {
      dropped.push(packet);
      return;
    }
    backlog_ += bytes;
    queue_.push(packet);
  }

  Packet* dequeue(Time now, PacketQueue& /*dropped*/) override {
    if (now < watchdog()) return nullptr;
    Packet* packet = queue_.pop();
    bucket_.take(packet->bytes_sent(), now);
    backlog_ -= packet->bytes_sent();
    return packet;
  }

  [[nodiscard]] bool empty() const override { return queue_.empty(); }
  [[nodiscard]] Time watchdog() const override {
    return queue_.empty() ? kNever : bucket_.holds_at(queue_.front()->bytes_sent());
  }
  [[nodiscard]] int largest_packet() const override { return burst_; }

 private:
  TokenBucket bucket_;
  int burst_;
  std::int64_t limit_;
  std::int64_t backlog_ = 0;
  PacketQueue queue_;
};

}  // namespace

std::unique_ptr<Qdisc> make_tbf(const QdiscConfig& config) { return std::make_unique<Tbf>(config); }

}  // namespace nicsim
