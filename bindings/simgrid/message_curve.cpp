// Samples sizes until straight pieces follow the ping-pong. Coalescing makes steps and sawteeth, so
// no fixed list of sizes would do.
#include "nicsim/message_curve.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "packet/framing.hpp"
#include "ping_pong.hpp"

namespace nicsim {
namespace {

constexpr int kLargestInDetail = 1 << 20;
constexpr int kLargest = 4 << 20;
/// Up to here, each further segment can change the ACKs and the interrupts.
constexpr int kSegmentsTried = 48;
/// Neighbours that disagree by this share get a sample between them, down to this share of their
/// size.
constexpr double kSplitAbove = 0.02;
constexpr double kNarrowest = 1.0 / 200;
/// The same for a step, which is located more closely.
constexpr double kStepAbove = 0.035;
constexpr double kNarrowestStep = 1.0 / 2048;
constexpr std::size_t kMostSamples = 1500;
/// A piece takes in further samples while it is this near their times, and their times on the link.
constexpr double kMergeWithin = 0.005;
constexpr double kMergeLinkWithin = 0.05;

struct Timing {
  int size = 0;
  double one_way_s = 0;
  double on_link_s = 0;
  bool patient = false;
};

std::set<int> first_sizes(int mss) {
  std::set<int> sizes;
  for (double size = 1; size < kLargestInDetail;) {
    sizes.insert(static_cast<int>(size));
    size *= size < 1024 ? 1.2 : 1.02;
  }
  for (int i = 1; i <= kSegmentsTried; ++i) sizes.insert({i * mss, (i * mss) + 1});
  for (int size = 1; size <= kLargest; size *= 2) sizes.insert(size);
  return sizes;
}

class Timer {
 public:
  Timer(const Scenario& scenario, const CurveOptions& options)
      : options_(options),
        ping_pong_(scenario, [this] { report(); }),
        stream_bytes_per_s_(ping_pong_.stream_bytes_per_s()) {}

  MessageCurve measure() {
    for (const int size : first_sizes(mss_for(ping_pong_.nic().mtu))) sample(size, false);
    if (samples_.empty()) throw InputError("this host loses TCP messages of every size");
    const bool resolved = refine();

    MessageCurve curve{.pieces = pieces(),
                       .link_bytes_per_s = ping_pong_.nic().speed.bits_per_s / 8,
                       .clock_hz = ping_pong_.host().cpu.clock.hz,
                       .cores = ping_pong_.host().cpu.cores,
                       .warnings = ping_pong_.warnings()};
    if (!resolved) {
      curve.warnings.push_back("the round trip jumps about so much that " +
                               std::to_string(kMostSamples) + " sizes do not find every step");
    }
    if (!lost_.empty()) {
      curve.warnings.push_back(
          "this host loses segments in some messages of " + std::to_string(*lost_.begin()) +
          " bytes or more; SimGrid has no drops, and times them as if none was "
          "lost. A larger nic.rx_ring may help");
    }
    return curve;
  }

 private:
  void report() const {
    if (options_.progress) options_.progress(static_cast<double>(tried_) / kMostSamples);
  }

  void sample(int size, bool patiently) {
    const std::optional<double> one_way_s = ping_pong_.one_way_s(size, patiently);
    ++tried_;
    if (!one_way_s) {
      lost_.insert(size);
      return;
    }
    // Messages contend for the wire, or for the host if that streams more slowly.
    const NicConfig& nic = ping_pong_.nic();
    double on_link_s = to_seconds(nic.speed.time_for(message_wire_bytes(size, true, nic.mtu)));
    on_link_s = std::max(on_link_s, size / stream_bytes_per_s_);
    std::erase_if(samples_, [&](const Timing& old) { return old.size == size; });
    samples_.insert(std::ranges::upper_bound(samples_, size, {}, &Timing::size),
                    {size, *one_way_s, std::min(on_link_s, *one_way_s), patiently});
  }

  [[nodiscard]] MessageCurve::Piece piece_through(const Timing& sample) const {
    return {.latency_s = sample.one_way_s - sample.on_link_s,
            .bytes_per_s = (sample.size + options_.envelope_bytes) / sample.on_link_s};
  }

  [[nodiscard]] double on_link_s(const Timing& from, int size) const {
    return (size + options_.envelope_bytes) / piece_through(from).bytes_per_s;
  }

  /// By what share the piece through `from` misses `other`.
  [[nodiscard]] double miss(const Timing& from, const Timing& other) const {
    const double seconds = piece_through(from).latency_s + on_link_s(from, other.size);
    return std::abs((seconds / other.one_way_s) - 1);
  }

  /// Adds the sizes that the gap before sample `i` needs, and whether to time them patiently.
  void plan(std::size_t i, std::map<int, bool>& wanted) const {
    const Timing& low = samples_[i - 1];
    const Timing& high = samples_[i];
    const double error = std::max(miss(low, high), miss(high, low));
    const double width = high.size - low.size - 1;
    const int middle = (low.size + high.size) / 2;
    if (error > kStepAbove && !(low.patient && high.patient)) {
      for (const Timing* end : {&low, &high}) {
        if (!end->patient) wanted[end->size] = true;
      }
    } else if (error > kStepAbove) {
      if (width > kNarrowestStep * high.size) wanted[middle] = true;
    } else if (width > kNarrowest * high.size) {
      // Beside a step, a frame races an interrupt and may win and lose by turns.
      if (is_narrowed(i - 1, width) || is_narrowed(i + 1, width)) {
        wanted[middle] = true;
      } else if (error > kSplitAbove) {
        wanted[middle] = false;
      }
    }
  }

  /// Whether the gap before sample `i` was narrowed to well under `width` in search of a step.
  [[nodiscard]] bool is_narrowed(std::size_t i, double width) const {
    return i > 0 && i < samples_.size() && samples_[i - 1].patient && samples_[i].patient &&
           2.5 * (samples_[i].size - samples_[i - 1].size) < width;
  }

  /// False if the samples run out first.
  bool refine() {
    for (;;) {
      std::map<int, bool> wanted;
      for (std::size_t i = 1; i < samples_.size(); ++i) plan(i, wanted);
      std::erase_if(wanted, [&](const auto& entry) { return lost_.contains(entry.first); });
      if (wanted.empty()) return true;
      for (const auto& [size, patiently] : wanted) {
        if (tried_ >= kMostSamples) return false;
        sample(size, patiently);
      }
    }
  }

  [[nodiscard]] std::vector<MessageCurve::Piece> pieces() const {
    const Timing* first = samples_.data();
    std::vector<MessageCurve::Piece> found{piece_through(*first)};
    for (std::size_t i = 1; i < samples_.size(); ++i) {
      const Timing& next = samples_[i];
      const double link_miss = std::abs((on_link_s(*first, next.size) / next.on_link_s) - 1);
      if (miss(*first, next) <= kMergeWithin && link_miss <= kMergeLinkWithin) continue;
      first = &next;
      found.push_back(piece_through(next));
      found.back().above = ((samples_[i - 1].size + next.size) / 2) + options_.envelope_bytes;
    }
    return found;
  }

  const CurveOptions& options_;
  std::vector<Timing> samples_;  ///< In order of size.
  std::set<int> lost_;
  std::size_t tried_ = 0;
  PingPong ping_pong_;
  double stream_bytes_per_s_;
};

}  // namespace

const MessageCurve::Piece& MessageCurve::at(double size) const {
  if (pieces.empty()) throw InputError("a message curve needs at least one piece");
  const auto is_below = [&](const Piece& piece) { return static_cast<double>(piece.above) < size; };
  return *std::prev(std::partition_point(pieces.begin() + 1, pieces.end(), is_below));
}

MessageCurve measure_curve(const Scenario& scenario, const CurveOptions& options) {
  if (options.envelope_bytes < 0 || options.envelope_bytes > kLargest) {
    throw InputError("measure_curve: envelope_bytes must be from 0 to 4 MiB");
  }
  return Timer(scenario, options).measure();
}

}  // namespace nicsim
