// Samples sizes until straight pieces follow the ping-pong. Coalescing makes steps and sawteeth, so
// no fixed list of sizes would do.
#include "nicsim/message_curve.hpp"

#include <algorithm>
#include <cmath>
#include <queue>
#include <set>

#include "ping_pong.hpp"
#include "wire/framing.hpp"

namespace nicsim {
namespace {

constexpr int kLargest = 4 << 20;
/// Up to here, each further segment can change the ACKs and the interrupts.
constexpr int kSegmentsTried = 48;
/// Neighbouring samples that disagree by more than this share get another between them.
constexpr double kSplitAbove = 0.02;
/// A step is located to this share of its size, or to the byte.
constexpr double kNarrowest = 1.0 / 4096;
constexpr std::size_t kMostSamples = 1500;
/// A piece takes in further samples while it is this near their times, and their times on the link.
constexpr double kMergeWithin = 0.005;
constexpr double kMergeLinkWithin = 0.05;

struct Sample {
  int size = 0;
  double one_way_s = 0;
  double on_link_s = 0;
};

/// Two neighbouring samples. The gap that could mislead most is split first.
struct Gap {
  double weight = 0;
  Sample low;
  Sample high;

  bool operator<(const Gap& other) const {
    return std::tie(weight, low.size) < std::tie(other.weight, other.low.size);
  }
};

std::set<int> first_sizes(int mss) {
  std::set<int> sizes;
  for (double size = 1; size < kLargest;) {
    sizes.insert(static_cast<int>(size));
    size *= size < 1024 || size > (1 << 20) ? 1.2 : 1.04;
  }
  for (int i = 1; i <= kSegmentsTried; ++i) sizes.insert({i * mss, (i * mss) + 1});
  for (int size = 1; size <= kLargest; size *= 2) sizes.insert(size);
  return sizes;
}

class Sampler {
 public:
  Sampler(const Scenario& scenario, const CurveOptions& options)
      : options_(options),
        ping_pong_(scenario, [this] { report(); }),
        stream_bytes_per_s_(ping_pong_.stream_bytes_per_s()) {}

  MessageCurve measure() {
    for (const int size : first_sizes(mss_for(ping_pong_.nic().mtu))) sample(size);
    if (samples_.empty()) throw InputError("this host loses TCP messages of every size");
    const bool resolved = refine();
    std::ranges::sort(samples_, {}, &Sample::size);

    MessageCurve curve{.pieces = pieces(),
                       .link_bytes_per_s = ping_pong_.nic().speed.bits_per_s / 8,
                       .clock_hz = ping_pong_.host().cpu.clock.hz,
                       .cores = ping_pong_.host().cpu.cores,
                       .warnings = ping_pong_.warnings()};
    if (!resolved) {
      curve.warnings.push_back("the round trip jumps about so much that " +
                               std::to_string(kMostSamples) + " sizes do not find every step");
    }
    if (smallest_lost_ <= kLargest) {
      curve.warnings.push_back(
          "this host loses some messages of " + std::to_string(smallest_lost_) +
          " bytes or more; SimGrid has no drops, and times them as if none was "
          "lost. A larger nic.rx_ring or a smaller kernel.tcp_cwnd may help");
    }
    return curve;
  }

 private:
  void report() const {
    if (options_.progress) options_.progress(static_cast<double>(tried_) / kMostSamples);
  }

  std::optional<Sample> sample(int size) {
    const std::optional<double> one_way_s = ping_pong_.one_way_s(size);
    ++tried_;
    if (!one_way_s) {
      smallest_lost_ = std::min(smallest_lost_, size);
      return std::nullopt;
    }
    // Messages contend for the wire, or for the host if that streams more slowly.
    const NicConfig& nic = ping_pong_.nic();
    double on_link_s = to_seconds(nic.speed.time_for(message_wire_bytes(size, true, nic.mtu)));
    if (stream_bytes_per_s_) on_link_s = std::max(on_link_s, size / *stream_bytes_per_s_);
    return samples_.emplace_back(Sample{size, *one_way_s, std::min(on_link_s, *one_way_s)});
  }

  [[nodiscard]] MessageCurve::Piece piece_through(const Sample& sample) const {
    return {.latency_s = sample.one_way_s - sample.on_link_s,
            .bytes_per_s = (sample.size + options_.envelope_bytes) / sample.on_link_s};
  }

  [[nodiscard]] double on_link_s(const Sample& from, int size) const {
    return (size + options_.envelope_bytes) / piece_through(from).bytes_per_s;
  }

  /// By what share the piece through `from` misses `other`.
  [[nodiscard]] double miss(const Sample& from, const Sample& other) const {
    const double seconds = piece_through(from).latency_s + on_link_s(from, other.size);
    return std::abs((seconds / other.one_way_s) - 1);
  }

  /// False if the samples run out first.
  bool refine() {
    std::priority_queue<Gap> gaps;
    const auto consider = [&](const Sample& low, const Sample& high) {
      const double width = static_cast<double>(high.size - low.size - 1) / high.size;
      const double error = std::max(miss(low, high), miss(high, low));
      if (width > kNarrowest && error > kSplitAbove) gaps.push({error * width, low, high});
    };
    for (std::size_t i = 1; i < samples_.size(); ++i) consider(samples_[i - 1], samples_[i]);
    while (!gaps.empty() && tried_ < kMostSamples) {
      const Gap gap = gaps.top();
      gaps.pop();
      if (const std::optional<Sample> middle = sample((gap.low.size + gap.high.size) / 2)) {
        consider(gap.low, *middle);
        consider(*middle, gap.high);
      }
    }
    return gaps.empty();
  }

  [[nodiscard]] std::vector<MessageCurve::Piece> pieces() const {
    const Sample* first = samples_.data();
    std::vector<MessageCurve::Piece> found{piece_through(*first)};
    for (std::size_t i = 1; i < samples_.size(); ++i) {
      const Sample& next = samples_[i];
      const double link_miss = std::abs((on_link_s(*first, next.size) / next.on_link_s) - 1);
      if (miss(*first, next) <= kMergeWithin && link_miss <= kMergeLinkWithin) continue;
      first = &next;
      found.push_back(piece_through(next));
      found.back().above = ((samples_[i - 1].size + next.size) / 2) + options_.envelope_bytes;
    }
    return found;
  }

  const CurveOptions& options_;
  std::size_t tried_ = 0;
  int smallest_lost_ = kLargest + 1;
  PingPong ping_pong_;
  std::optional<double> stream_bytes_per_s_;
  std::vector<Sample> samples_;
};

}  // namespace

const MessageCurve::Piece& MessageCurve::at(double size) const {
  const auto is_below = [&](const Piece& piece) { return static_cast<double>(piece.above) < size; };
  return *std::prev(std::partition_point(pieces.begin() + 1, pieces.end(), is_below));
}

MessageCurve measure_curve(const Scenario& scenario, const CurveOptions& options) {
  if (options.envelope_bytes < 0 || options.envelope_bytes > kLargest) {
    throw InputError("measure_curve: envelope_bytes must be from 0 to 4 MiB");
  }
  return Sampler(scenario, options).measure();
}

}  // namespace nicsim
