// net_dim (lib/dim/net_dim.c, Linux 6.12): climbs along five profiles towards more bytes, then more
// packets, then fewer interrupts. Latency is not an input. A change applies at once, without the
// workqueue's delay.
#include <array>
#include <cmath>
#include <utility>

#include "nic/adaptive.hpp"

namespace nicsim {
namespace {

constexpr int kProfiles = 5;
using Profiles = std::array<Coalescing, kProfiles>;

constexpr Profiles kRxEqe{{{1us, 256}, {8us, 256}, {64us, 256}, {128us, 256}, {256us, 256}}};
constexpr Profiles kRxCqe{{{2us, 256}, {8us, 128}, {16us, 64}, {32us, 64}, {64us, 64}}};
constexpr Profiles kTxEqe{{{1us, 128}, {8us, 128}, {32us, 128}, {64us, 128}, {128us, 128}}};
constexpr Profiles kIceRx{{{2us}, {8us}, {16us}, {62us}, {126us}}};
constexpr Profiles kIceTx{{{2us}, {8us}, {40us}, {128us}, {256us}}};

class Dim {
 public:
  explicit Dim(const Profiles& profiles) : profiles_(profiles) {}

  [[nodiscard]] Coalescing setting() const { return profiles_[index_]; }

  void on_poll(Time now, const Traffic& traffic, bool is_event) {
    seen_.packets += traffic.packets;
    seen_.bytes += traffic.bytes;
    events_ += static_cast<int>(is_event);
    if (events_ < kEventsPerDecision || now - start_ < 1us) return;
    const double ms = to_us(now - start_) / 1000;
    decide({std::ceil(static_cast<double>(seen_.bytes) / ms),
            std::ceil(static_cast<double>(seen_.packets) / ms), std::ceil(events_ / ms)});
    start_ = now;
    seen_ = {};
    events_ = 0;
  }

 private:
  static constexpr int kEventsPerDecision = 64;
  static constexpr int kStepsUntilTired = 2 * kProfiles;

  enum class State { parked, resting, climbing };
  enum class Verdict { worse, same, better };

  struct Rates {
    double bytes = 0;
    double packets = 0;
    double events = 0;
  };

  static bool differs(double now, double before) {
    return before > 0 && std::floor(100 * std::abs(now - before) / before) > 10;
  }

  [[nodiscard]] Verdict compare(const Rates& rates) const {
    const auto verdict = [](bool better) { return better ? Verdict::better : Verdict::worse; };
    if (previous_.bytes == 0) return rates.bytes > 0 ? Verdict::better : Verdict::same;
    if (differs(rates.bytes, previous_.bytes)) return verdict(rates.bytes > previous_.bytes);
    if (differs(rates.packets, previous_.packets))
      return verdict(rates.packets > previous_.packets);
    if (differs(rates.events, previous_.events)) return verdict(rates.events < previous_.events);
    return Verdict::same;
  }

  void decide(const Rates& rates) {
    const Verdict verdict = compare(rates);
    // A parked climber keeps the rates that it parked on, so that slow drift adds up.
    if (state_ == State::parked && verdict == Verdict::same) return;
    previous_ = rates;
    if (state_ == State::climbing) {
      climb(verdict);
    } else if (state_ == State::parked || --tired_ == 0) {
      state_ = State::climbing;
      direction_ = index_ == 0 ? 1 : -1;
      step();
    }
  }

  void climb(Verdict verdict) {
    if (verdict != Verdict::better) {
      direction_ = -direction_;
      earlier_run_ = std::exchange(run_, 0);
    }
    const bool stepped_back_to_a_peak = earlier_run_ > 1 && run_ == 1;
    if (!stepped_back_to_a_peak && tired_ == kStepsUntilTired) {
      stop(State::resting);
    } else if (stepped_back_to_a_peak || !step()) {
      tired_ = 0;
      stop(State::parked);
    }
  }

  bool step() {
    const int next = index_ + direction_;
    if (next < 0 || next == kProfiles) return false;
    index_ = next;
    ++run_;
    ++tired_;
    return true;
  }

  void stop(State state) {
    state_ = state;
    run_ = earlier_run_ = 0;
  }

  const Profiles& profiles_;
  int index_ = 1;
  State state_ = State::parked;
  int direction_ = 1;
  int run_ = 0;          ///< Steps in this direction.
  int earlier_run_ = 0;  ///< Steps in the other, just before.
  int tired_ = 0;
  Rates previous_;
  Time start_{};
  Traffic seen_;
  int events_ = 0;
};

const Profiles& rx_profiles(const NicConfig& nic) {
  if (nic.adaptive_rule == AdaptiveRule::ice) return kIceRx;
  return nic.moderation == Moderation::cqe ? kRxCqe : kRxEqe;
}

class NetDim final : public AdaptiveModeration {
 public:
  explicit NetDim(const NicConfig& nic)
      : rx_(rx_profiles(nic)),
        tx_(nic.adaptive_rule == AdaptiveRule::ice ? kIceTx : kTxEqe),
        apart_(nic.driver.interrupts.counted_apart) {}

  void update(const ModerationSample& sample) override {
    rx_.on_poll(sample.now, sample.rx, sample.rx_event || !apart_);
    tx_.on_poll(sample.now, sample.tx, sample.tx_event || !apart_);
  }

  [[nodiscard]] CoalescingPair setting() const override { return {rx_.setting(), tx_.setting()}; }

 private:
  Dim rx_;
  Dim tx_;
  bool apart_;
};

}  // namespace

std::unique_ptr<AdaptiveModeration> make_net_dim(const NicConfig& nic) {
  return std::make_unique<NetDim>(nic);
}

}  // namespace nicsim
