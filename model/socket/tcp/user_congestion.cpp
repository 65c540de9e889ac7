// Runs a user's CongestionPolicy in the place of a built-in controller.
#include <cmath>

#include "socket/tcp/congestion.hpp"

namespace nicsim {
namespace {

class UserCongestion final : public CongestionControl {
 public:
  UserCongestion(SendState& tcp, std::uint64_t seed)
      : CongestionControl(tcp),
        choice_(tcp.options.kernel->tcp_policy),
        policy_(choice_.instance(seed, 0)) {}

  void pkts_acked(const AckSample& ack) override {
    last_ = ack;
    marked_ += static_cast<int>(tcp_.delivered_ce - std::exchange(marks_seen_, tcp_.delivered_ce));
  }

  int ssthresh() override {
    fraction_ = 0;
    const double window = checked("ssthresh", [&] { return policy_->ssthresh(flow()); });
    return std::max(static_cast<int>(window), 2);
  }

  void cong_avoid(const AckSample& ack) override {
    last_ = ack;
    const double window = checked("cong_avoid", [&] { return policy_->cong_avoid(flow()); });
    marked_ = 0;
    tcp_.cwnd = static_cast<int>(window);
    fraction_ = window - tcp_.cwnd;
  }

  void set_pacing_rate() override {
    const double bits =
        choice_.guarded(tcp_.now, [&] { return policy_->pacing_rate(flow()).bits_per_s; });
    if (std::isnan(bits) || bits < 0) {
      choice_.refuse(tcp_.now, "pacing_rate gave " + std::to_string(bits) + "; allowed: 0 or more");
    }
    tcp_.pace_by_window();
    if (bits == 0) return;
    tcp_.paced = true;
    tcp_.pacing_rate = std::min(bits / 8, tcp_.options.max_pacing_rate);
  }

 private:
  [[nodiscard]] TcpFlow flow() const {
    return {
        .now = tcp_.now,
        .mss = tcp_.options.mss,
        .cwnd = tcp_.cwnd + fraction_,
        .ssthresh = tcp_.ssthresh,
        .in_flight = tcp_.board.in_flight(),
        .cwnd_limited = tcp_.cwnd_limited(),
        .acked = last_.acked,
        .marked = marked_,
        .rtt = last_.rtt == kNoRtt ? tcp_.rtt.smoothed() : last_.rtt,
        .min_rtt = tcp_.rtt.least(),
        .delivery_rate = {last_.has_rate() ? 8 * last_.segments_per_s() * tcp_.options.mss : 0}};
  }

  [[nodiscard]] double checked(const std::string& hook, auto call) const {
    const double window = choice_.guarded(tcp_.now, call);
    if (std::isnan(window) || window < 1 || window > kLargestCwnd) {
      choice_.refuse(tcp_.now, hook + " gave " + std::to_string(window) +
                                   " segments; allowed: 1 to " + std::to_string(kLargestCwnd));
    }
    return window;
  }

  const PolicyChoice<CongestionPolicy>& choice_;
  std::unique_ptr<CongestionPolicy> policy_;
  AckSample last_;
  double fraction_ = 0;  ///< Of a segment, which the window has earned.
  int marked_ = 0;
  std::int64_t marks_seen_ = 0;
};

}  // namespace

std::unique_ptr<CongestionControl> make_user_congestion(SendState& tcp, std::uint64_t seed) {
  return std::make_unique<UserCongestion>(tcp, seed);
}

}  // namespace nicsim
