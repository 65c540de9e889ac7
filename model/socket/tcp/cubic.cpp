// CUBIC with HyStart, after tcp_cubic.c in Linux 6.12. After a loss the window follows a cubic
// curve in time, which is flat at the size where the loss came.
#include <cmath>

#include "socket/tcp/congestion.hpp"

namespace nicsim {
namespace {

constexpr double kBeta = 717.0 / 1024;
/// In segments over seconds cubed.
constexpr double kCurve = 410.0 / 1024;

/// Ends slow start before it overflows a buffer: hystart_update.
class HyStart {
 public:
  explicit HyStart(const SendState& tcp)
      : round_end_(tcp.snd_nxt), round_began_(tcp.now), train_end_(tcp.now) {}

  bool finds_the_path_full(const SendState& tcp, Duration rtt, Duration least_rtt) {
    if (tcp.snd_una > round_end_) *this = HyStart(tcp);
    if (tcp.cwnd < kLeastWindow) return false;
    const bool long_train = train_is_long(tcp, least_rtt);
    round_rtt_ = std::min(round_rtt_, rtt);
    const Duration allowed = std::clamp<Duration>(least_rtt / 8, 4ms, 16ms);
    return long_train || (++samples_ > kSamples && round_rtt_ > least_rtt + allowed);
  }

 private:
  static constexpr int kLeastWindow = 16;
  static constexpr int kSamples = 8;

  /// Whether closely spaced ACKs have lasted half of a round trip, or with pacing a whole one.
  bool train_is_long(const SendState& tcp, Duration least_rtt) {
    if (tcp.now - train_end_ > 2ms) return false;
    train_end_ = tcp.now;
    // Offloads bunch the ACKs.
    const double bunching_s = std::min(4.0 * tcp.options.size_goal / tcp.pacing_rate, 1e-3);
    return tcp.now - round_began_ > (least_rtt + scaled(1s, bunching_s)) / (tcp.paced ? 1 : 2);
  }

  std::int64_t round_end_;
  Time round_began_;
  Time train_end_;
  Duration round_rtt_ = Duration::max();
  int samples_ = 0;
};

class Cubic final : public CongestionControl {
 public:
  explicit Cubic(SendState& tcp) : CongestionControl(tcp), hystart_(tcp) {}

  // A flow that loses below its last peak aims lower still, to make room for a newcomer.
  int ssthresh() override {
    const int cwnd = tcp_.cwnd;
    epoch_ = {};
    last_peak_ = cwnd < last_peak_ ? static_cast<int>(cwnd * (1 + kBeta) / 2) : cwnd;
    return std::max(static_cast<int>(cwnd * kBeta), 2);
  }

  void cong_avoid(const AckSample& ack) override {
    if (!tcp_.cwnd_limited()) return;
    const int acked = tcp_.slow_start(ack.acked);
    if (acked == 0) return;
    epoch_.reno_credit += acked;
    // bictcp_update works once a tick, and for a window that has not changed 32 times a second.
    const Duration age = tcp_.now - updated_at_;
    if (!in_epoch() || (age >= tcp_.options.jiffy && (tcp_.cwnd != updated_cwnd_ || 32 * age > 1s)))
      follow_curve();
    keep_up_with_reno();
    tcp_.add_slowly(std::max(per_segment_, 2), acked);
  }

  void pkts_acked(const AckSample& ack) override {
    if (ack.rtt == kNoRtt || (in_epoch() && tcp_.now - epoch_.start < 1s)) return;
    least_rtt_ = least_rtt_ == 0s ? ack.rtt : std::min(least_rtt_, ack.rtt);
    if (found_ || !tcp_.in_slow_start()) return;
    found_ = hystart_.finds_the_path_full(tcp_, ack.rtt, least_rtt_);
    if (found_) tcp_.ssthresh = tcp_.cwnd;
  }

  void set_state(CaState state) override {
    if (state != CaState::loss) return;
    epoch_ = {};
    last_peak_ = 0;
    least_rtt_ = {};
    found_ = false;
    hystart_ = HyStart(tcp_);
  }

  // Idle time does not count on the curve.
  void tx_start() override {
    const Duration idle = tcp_.now - tcp_.last_sent_at;
    if (in_epoch()) epoch_.start = std::min(epoch_.start + idle, tcp_.now);
  }

 private:
  struct Epoch {
    Time start = kNever;
    int plateau = 0;
    double plateau_at_s = 0;
    int reno_cwnd = 0;  ///< What Reno would have reached.
    int reno_credit = 0;
  };

  [[nodiscard]] bool in_epoch() const { return epoch_.start != kNever; }

  void follow_curve() {
    const int cwnd = updated_cwnd_ = tcp_.cwnd;
    updated_at_ = tcp_.now;
    if (!in_epoch()) {
      epoch_.start = tcp_.now;
      epoch_.plateau = std::max(last_peak_, cwnd);
      epoch_.plateau_at_s = std::cbrt((epoch_.plateau - cwnd) / kCurve);
      epoch_.reno_cwnd = cwnd;
    }
    // It aims at where the curve will be in a round trip.
    const double past_s = to_seconds(tcp_.now - epoch_.start + least_rtt_) - epoch_.plateau_at_s;
    const double wanted = epoch_.plateau + std::trunc(kCurve * past_s * past_s * past_s) - cwnd;
    const double slowest = last_peak_ == 0 ? 20 : std::min<double>(100.0 * cwnd, kLargestCwnd);
    per_segment_ = static_cast<int>(wanted > 0 ? std::min(cwnd / wanted, slowest) : slowest);
  }

  void keep_up_with_reno() {
    // With its gentler cut, this pace gives the rate that Reno has.
    const auto acks_each = static_cast<int>(std::int64_t{tcp_.cwnd} * 15 / 8);
    for (; epoch_.reno_credit > acks_each; epoch_.reno_credit -= acks_each) ++epoch_.reno_cwnd;
    const int behind = epoch_.reno_cwnd - tcp_.cwnd;
    if (behind > 0) per_segment_ = std::min(per_segment_, tcp_.cwnd / behind);
  }

  Epoch epoch_;
  int last_peak_ = 0;
  int per_segment_ = 0;  ///< Acknowledged segments for each that the window gains.
  int updated_cwnd_ = 0;
  Time updated_at_{};
  Duration least_rtt_{};
  HyStart hystart_;
  bool found_ = false;
};

}  // namespace

std::unique_ptr<CongestionControl> make_cubic(SendState& tcp) {
  return std::make_unique<Cubic>(tcp);
}

}  // namespace nicsim
