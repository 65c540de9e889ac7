// BBR, version 1, after tcp_bbr.c in Linux 6.12. It paces at the highest delivery rate of the last
// ten round trips, and keeps twice that rate times the least round trip in flight. Rates here are
// in segments a second.
#include <array>
#include <cmath>
#include <vector>

#include "socket/tcp/congestion.hpp"

namespace nicsim {
namespace {

constexpr double kStartupGain = 2.887;
constexpr auto kGainCycle = std::to_array<double>({1.25, 0.75, 1, 1, 1, 1, 1, 1});
constexpr int kLeastCwnd = 4;

/// The highest sample of the last ten rounds.
class PeakRate {
 public:
  [[nodiscard]] double get() const { return peaks_.empty() ? 0 : peaks_.front().rate; }

  void add(std::int64_t round, double rate) {
    while (!peaks_.empty() && peaks_.back().rate <= rate) peaks_.pop_back();
    if (peaks_.empty() || peaks_.back().round < round) peaks_.push_back({round, rate});
    while (round - peaks_.front().round > 10) peaks_.erase(peaks_.begin());
  }

 private:
  struct Peak {
    std::int64_t round;
    double rate;
  };
  std::vector<Peak> peaks_;
};

/// bbr_lt_bw_sampling: two lossy spells at one rate are taken for a policer.
class Policer {
 public:
  /// Zero if there is none.
  [[nodiscard]] double rate() const { return found_ ? rate_ : 0; }
  /// Counts a round at that rate. Returns whether it is time to probe again.
  bool expires() { return ++rounds_ >= 48; }

  void watch(const SendState& tcp, const AckSample& ack, bool new_round) {
    if (!watching_ && ack.losses == 0) return;
    if (!std::exchange(watching_, true)) begin_spell(tcp);
    rounds_ += static_cast<int>(new_round);
    if (ack.app_limited || rounds_ > 16) {
      *this = {};
      return;
    }
    const auto delivered = static_cast<double>(tcp.delivered - delivered_);
    const auto lost = static_cast<double>(tcp.board.lost() - lost_);
    const Duration spell = tcp.delivered_at - began_;
    if (rounds_ < 4 || ack.losses == 0 || spell < 1ms) return;
    if (delivered == 0 || lost < delivered * 50 / 256) return;
    const double rate = delivered / to_seconds(spell);
    found_ = rate_ > 0 && std::abs(rate - rate_) <= std::max(rate_ / 8, 500.0 / tcp.options.mss);
    rate_ = found_ ? (rate + rate_) / 2 : rate;
    begin_spell(tcp);
  }

 private:
  void begin_spell(const SendState& tcp) {
    began_ = tcp.delivered_at;
    delivered_ = tcp.delivered;
    lost_ = tcp.board.lost();
    rounds_ = 0;
  }

  double rate_ = 0;
  Time began_{};
  std::int64_t delivered_ = 0;
  std::int64_t lost_ = 0;
  int rounds_ = 0;
  bool watching_ = false;
  bool found_ = false;
};

/// bbr_update_ack_aggregation: how far ACKs have lately run ahead of the rate, in segments.
class AckBunching {
 public:
  [[nodiscard]] double extra() const { return std::max(older_, newer_); }

  void restart(Time now) {
    since_ = now;
    acked_ = 0;
  }

  void add(const SendState& tcp, int acked, double rate, bool new_round) {
    if (new_round && ++rounds_ == 5) {
      rounds_ = 0;
      older_ = std::exchange(newer_, 0);
    }
    double expected = std::floor(rate * to_seconds(tcp.delivered_at - since_));
    if (acked_ <= expected || acked_ + acked >= 1 << 20) {
      restart(tcp.delivered_at);
      expected = 0;
    }
    acked_ += acked;
    newer_ = std::max(newer_, std::min<double>(acked_ - expected, tcp.cwnd));
  }

 private:
  Time since_{};
  int acked_ = 0;
  int rounds_ = 0;
  double older_ = 0;
  double newer_ = 0;
};

class Bbr final : public CongestionControl {
 public:
  Bbr(SendState& tcp, Random& random)
      : CongestionControl(tcp, {.takes_over = true, .sndbuf_windows = 3}),
        random_(random),
        min_rtt_at_(tcp.now) {
    tcp.paced = true;
    pace_from_rtt();
  }

  void cong_control(const AckSample& ack) override {
    sample_rate(ack);
    if (mode_ == Mode::probe_bw && phase_is_over(ack)) enter_phase(phase_ + 1);
    leave_startup(ack);
    sample_rtt(ack);
    if (!knows_rtt_) pace_from_rtt();
    pace(pacing_gain());
    if (ack.acked > 0) set_cwnd(ack);
    if (mode_ == Mode::probe_rtt) tcp_.cwnd = std::min(tcp_.cwnd, kLeastCwnd);
  }

  int ssthresh() override {
    save_cwnd();
    return tcp_.ssthresh;
  }

  int undo_cwnd() override {
    plateau_ = 0;
    rounds_on_plateau_ = 0;
    policer_ = {};
    return tcp_.cwnd;
  }

  void set_state(CaState state) override {
    if (state != CaState::loss) return;
    last_state_ = state;
    plateau_ = 0;
    new_round_ = true;
    watch_for_policer({.losses = 1});
  }

  void tx_start() override {
    if (tcp_.app_limited_until == 0) return;
    after_idle_ = true;
    bunching_.restart(tcp_.now);
    if (mode_ == Mode::probe_bw) pace(1);
    if (mode_ == Mode::probe_rtt) end_probe_rtt_if_due();
  }

  [[nodiscard]] int min_tso_segs() const override { return tcp_.pacing_rate < 150'000 ? 1 : 2; }

 private:
  enum class Mode : std::uint8_t { startup, drain, probe_bw, probe_rtt };

  [[nodiscard]] double rate() const { return policer_.rate() > 0 ? policer_.rate() : peak_.get(); }

  [[nodiscard]] double pacing_gain() const {
    if (mode_ == Mode::startup) return kStartupGain;
    if (mode_ == Mode::drain) return 1 / kStartupGain;
    return mode_ == Mode::probe_bw && policer_.rate() == 0 ? kGainCycle.at(phase_) : 1;
  }

  /// A percent under the estimate, which drains queues.
  [[nodiscard]] double bytes_per_s(double rate) const {
    return std::min(0.99 * rate * tcp_.options.mss, tcp_.options.max_pacing_rate);
  }

  void pace_from_rtt() {
    knows_rtt_ = tcp_.rtt.measured();
    tcp_.pacing_rate = bytes_per_s(kStartupGain * tcp_.cwnd / to_seconds(tcp_.rtt.smoothed()));
  }

  void pace(double gain) {
    const double wanted = bytes_per_s(gain * rate());
    if (wanted > (filled_pipe_ ? 0 : tcp_.pacing_rate)) tcp_.pacing_rate = wanted;
  }

  [[nodiscard]] int segments_a_burst() const {
    const double bytes = std::min(tcp_.pacing_rate / 1024, 65'215.0);
    return std::clamp(static_cast<int>(bytes / tcp_.options.mss), min_tso_segs(), 127);
  }

  /// bbr_inflight: what the path holds at this rate, and three bursts for the hosts' offloads.
  [[nodiscard]] int window_for(double rate, double extra = 0) const {
    const double path = min_rtt_ == kNoRtt ? kInitialCwnd : std::ceil(rate * to_seconds(min_rtt_));
    const int all =
        static_cast<int>(std::min<double>(path + extra, kLargestCwnd)) + (3 * segments_a_burst());
    return all + (all % 2) + (mode_ == Mode::probe_bw && phase_ == 0 ? 2 : 0);
  }

  /// bbr_packets_in_net_at_edt: leaves out what only waits for its time in the qdisc.
  [[nodiscard]] double in_network(int in_flight) const {
    const Duration ahead = std::max<Duration>(tcp_.next_departure - tcp_.now, 0s);
    return in_flight + (pacing_gain() > 1 ? segments_a_burst() : 0) -
           std::floor(rate() * to_seconds(ahead));
  }

  // bbr_update_bw
  void sample_rate(const AckSample& ack) {
    new_round_ = ack.has_rate() && ack.prior_delivered >= round_end_;
    if (!ack.has_rate()) return;
    if (new_round_) {
      round_end_ = tcp_.delivered;
      ++round_;
      conserving_ = false;
    }
    watch_for_policer(ack);
    const double sample = ack.segments_per_s();
    if (!ack.app_limited || sample >= peak_.get()) peak_.add(round_, sample);
    if (ack.acked > 0) bunching_.add(tcp_, ack.acked, rate(), new_round_);
  }

  void watch_for_policer(const AckSample& ack) {
    if (policer_.rate() == 0) {
      policer_.watch(tcp_, ack, new_round_);
    } else if (mode_ == Mode::probe_bw && new_round_ && policer_.expires()) {
      policer_ = {};
      enter_probe_bw();
    }
  }

  // bbr_is_next_cycle_phase
  [[nodiscard]] bool phase_is_over(const AckSample& ack) const {
    const bool full_length = tcp_.delivered_at - phase_began_ > min_rtt_;
    const double gain = pacing_gain();
    if (gain == 1) return full_length;
    const double in_flight = in_network(ack.prior_in_flight);
    if (gain < 1) return full_length || in_flight <= window_for(peak_.get());
    return full_length && (ack.losses > 0 || in_flight >= window_for(gain * peak_.get()));
  }

  void enter_phase(std::size_t phase) {
    phase_ = phase % kGainCycle.size();
    phase_began_ = tcp_.delivered_at;
  }

  // At any phase but the one that drains.
  void enter_probe_bw() {
    mode_ = Mode::probe_bw;
    enter_phase(2 + random_.below(kGainCycle.size() - 1));
  }

  // bbr_check_full_bw_reached and bbr_check_drain
  void leave_startup(const AckSample& ack) {
    if (!filled_pipe_ && new_round_ && !ack.app_limited) {
      const bool grew = peak_.get() >= 1.25 * plateau_;
      if (grew) plateau_ = peak_.get();
      rounds_on_plateau_ = grew ? 0 : rounds_on_plateau_ + 1;
      filled_pipe_ = rounds_on_plateau_ >= 3;
    }
    if (mode_ == Mode::startup && filled_pipe_) mode_ = Mode::drain;
    if (mode_ == Mode::drain && in_network(tcp_.board.in_flight()) <= window_for(peak_.get())) {
      enter_probe_bw();
    }
  }

  // bbr_update_min_rtt: every ten seconds it empties the path for 200 ms, to see the bare delay.
  void sample_rtt(const AckSample& ack) {
    const bool stale = tcp_.now > min_rtt_at_ + 10s;
    if (ack.rtt != kNoRtt &&
        (min_rtt_ == kNoRtt || ack.rtt < min_rtt_ || (stale && !ack.maybe_delayed))) {
      min_rtt_ = ack.rtt;
      min_rtt_at_ = tcp_.now;
    }
    if (stale && !after_idle_ && mode_ != Mode::probe_rtt) {
      mode_ = Mode::probe_rtt;
      save_cwnd();
      probe_rtt_until_ = kNever;
    }
    if (mode_ == Mode::probe_rtt) probe_rtt();
    if (ack.delivered > 0) after_idle_ = false;
  }

  void probe_rtt() {
    const int in_flight = tcp_.board.in_flight();
    tcp_.app_limited_until = std::max<std::int64_t>(tcp_.delivered + in_flight, 1);
    if (probe_rtt_until_ != kNever) {
      if (round_ > probe_rtt_round_) end_probe_rtt_if_due();
    } else if (in_flight <= kLeastCwnd) {
      probe_rtt_until_ = tcp_.now + 200ms;
      probe_rtt_round_ = round_;
      round_end_ = tcp_.delivered;
    }
  }

  void end_probe_rtt_if_due() {
    if (tcp_.now <= probe_rtt_until_) return;
    min_rtt_at_ = tcp_.now;
    tcp_.cwnd = std::max(tcp_.cwnd, saved_cwnd_);
    mode_ = Mode::startup;
    if (filled_pipe_) enter_probe_bw();
  }

  void save_cwnd() {
    const bool unreduced = last_state_ < CaState::recovery && mode_ != Mode::probe_rtt;
    saved_cwnd_ = unreduced ? tcp_.cwnd : std::max(saved_cwnd_, tcp_.cwnd);
  }

  // bbr_set_cwnd. For the first round of a recovery it sends only as much as is delivered.
  void set_cwnd(const AckSample& ack) {
    int& cwnd = tcp_.cwnd;
    cwnd = std::max(cwnd - ack.losses, 1);
    const int replaced = tcp_.board.in_flight() + ack.acked;
    const CaState before = std::exchange(last_state_, tcp_.state);
    if (tcp_.state == CaState::recovery && before != CaState::recovery) {
      conserving_ = true;
      round_end_ = tcp_.delivered;
      cwnd = replaced;
    } else if (before >= CaState::recovery && tcp_.state < CaState::recovery) {
      conserving_ = false;
      cwnd = std::max(cwnd, saved_cwnd_);
    }
    if (conserving_) {
      cwnd = std::max(cwnd, replaced);
      return;
    }
    const double gain = mode_ == Mode::probe_bw ? 2 : kStartupGain;
    if (filled_pipe_) {
      const double extra = std::min(bunching_.extra(), rate() / 10);
      cwnd = std::min(cwnd + ack.acked, window_for(gain * rate(), extra));
    } else if (cwnd < window_for(gain * rate()) || tcp_.delivered < kInitialCwnd) {
      cwnd += ack.acked;
    }
    cwnd = std::max(cwnd, kLeastCwnd);
  }

  Random& random_;
  Mode mode_ = Mode::startup;
  PeakRate peak_;
  Policer policer_;
  AckBunching bunching_;

  std::int64_t round_ = 0;
  std::int64_t round_end_ = 0;  ///< In delivered segments.
  bool new_round_ = false;

  double plateau_ = 0;
  int rounds_on_plateau_ = 0;
  bool filled_pipe_ = false;
  std::size_t phase_ = 0;
  Time phase_began_{};

  Duration min_rtt_ = kNoRtt;
  Time min_rtt_at_;
  Time probe_rtt_until_ = kNever;
  std::int64_t probe_rtt_round_ = 0;
  bool knows_rtt_ = false;
  bool after_idle_ = false;

  int saved_cwnd_ = 0;
  CaState last_state_ = CaState::open;
  bool conserving_ = false;
};

}  // namespace

std::unique_ptr<CongestionControl> make_bbr(SendState& tcp, Random& random) {
  return std::make_unique<Bbr>(tcp, random);
}

}  // namespace nicsim
