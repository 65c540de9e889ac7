// Reno (tcp_cong.c), DCTCP (tcp_dctcp.c) and the fixed window. The files are Linux 6.12's.
#include "socket/tcp/congestion.hpp"

namespace nicsim {
namespace {

/// Cuts the window by half of the share of segments that were marked, smoothed over 16 windows.
class Dctcp final : public CongestionControl {
 public:
  using CongestionControl::CongestionControl;

  int ssthresh() override {
    return std::max(tcp_.cwnd - static_cast<int>(tcp_.cwnd * alpha_ / 2), 2);
  }

  // dctcp_update_alpha
  void pkts_acked(const AckSample& /*ack*/) override {
    if (tcp_.snd_una < window_end_) return;
    const std::int64_t all = tcp_.delivered - std::exchange(delivered_, tcp_.delivered);
    const std::int64_t marked = tcp_.delivered_ce - std::exchange(marked_, tcp_.delivered_ce);
    const double share =
        static_cast<double>(marked) / static_cast<double>(std::max<std::int64_t>(all, 1));
    // Linux counts in 1024ths, and forgets what is too small to decay.
    if (alpha_ < 1.0 / 64) alpha_ = 0;
    alpha_ += (share - alpha_) / 16;
    window_end_ = tcp_.snd_nxt;
  }

  // dctcp_react_to_loss
  void set_state(CaState state) override {
    if (state < CaState::recovery || state == tcp_.state) return;
    tcp_.ssthresh = std::max(tcp_.prior_cwnd / 2, 2);
  }

 private:
  double alpha_ = 1;
  std::int64_t window_end_ = 0;
  std::int64_t delivered_ = 0;
  std::int64_t marked_ = 0;
};

/// Losses are repaired and change nothing. It paces only at the socket's own limit, and otherwise
/// keeps the rate for small queues to go by.
class FixedWindow final : public CongestionControl {
 public:
  explicit FixedWindow(SendState& tcp)
      : CongestionControl(tcp, {.takes_over = true}), cwnd_(tcp.options.kernel->tcp_cwnd) {
    tcp.cwnd = cwnd_;
    tcp.pacing_rate = 0;
    follow_limit();
  }

  int ssthresh() override { return kLargestCwnd; }
  void cong_control(const AckSample& ack) override {
    tcp_.cwnd = cwnd_;
    follow_limit();
    if (!tcp_.paced && ack.has_rate()) tcp_.pacing_rate = ack.segments_per_s() * tcp_.options.mss;
  }

 private:
  void follow_limit() {
    tcp_.paced = tcp_.options.max_pacing_rate != kUnlimitedRate;
    if (tcp_.paced) tcp_.pacing_rate = tcp_.options.max_pacing_rate;
  }

  int cwnd_;
};

}  // namespace

int Congestion::slow_start(int acked) {
  const int growth = std::clamp(ssthresh - cwnd, 0, acked);
  cwnd += growth;
  return acked - growth;
}

void Congestion::add_slowly(int per_segment, int acked) {
  // Credit that was earned at a slower pace counts for one segment, so that no burst follows.
  if (cwnd_credit >= per_segment) cwnd_credit = per_segment;
  cwnd_credit += acked;
  if (cwnd_credit < per_segment) return;
  cwnd = std::min(cwnd + (cwnd_credit / per_segment), kLargestCwnd);
  cwnd_credit %= per_segment;
}

void SendState::pace_by_window() {
  const double gain = cwnd < ssthresh / 2 ? 2 : 1.2;
  const double bytes = gain * options.mss * std::max(cwnd, board.packets_out());
  pacing_rate = std::min(bytes / to_seconds(rtt.smoothed()), options.max_pacing_rate);
}

void CongestionControl::cong_avoid(const AckSample& ack) {
  if (!tcp_.cwnd_limited()) return;
  if (const int left = tcp_.slow_start(ack.acked); left > 0) tcp_.add_slowly(tcp_.cwnd, left);
}

std::unique_ptr<CongestionControl> make_congestion_control(SendState& tcp, Random& random) {
  const KernelConfig& kernel = *tcp.options.kernel;
  if (kernel.tcp_policy.chosen()) return make_user_congestion(tcp, random());
  switch (kernel.tcp_congestion_control) {
    case CongestionKind::cubic:
      return make_cubic(tcp);
    case CongestionKind::bbr:
      return make_bbr(tcp, random);
    case CongestionKind::fixed:
      return std::make_unique<FixedWindow>(tcp);
    case CongestionKind::dctcp:
      if (tcp.options.ecn) return std::make_unique<Dctcp>(tcp);
      break;  // dctcp_init falls back on Reno.
    case CongestionKind::reno:
      break;
  }
  return std::make_unique<CongestionControl>(tcp);
}

}  // namespace nicsim
