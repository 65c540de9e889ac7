// When a stream's messages are due, on which flow and how large. It knows nothing of the host, so
// two runs that differ in a host setting see the same arrivals.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <span>

#include "base/random.hpp"
#include "config/config.hpp"
#include "packet/packet.hpp"
#include "wire/rate_curve.hpp"

namespace nicsim {

/// A frame of a capture, or all the fragments of a datagram.
struct RecordedFrame {
  Duration at{};   ///< Since the first frame, and never before the previous one.
  int length = 0;  ///< On Ethernet, without FCS, and before any snapping or fragmenting.
  int payload = 0;
  int tags = 0;  ///< Bytes of VLAN tags.
  int ip_headers = 0;
  int fragment = 0;  ///< What each fragment holds after those, or 0 if it is one frame.
  Tuple tuple;       ///< All zero, and without ports, if the frame is not IP.

  /// What each fragment repeats.
  [[nodiscard]] int headers() const { return kEthernetHeader + tags + ip_headers; }
};

/// Gives a capture's frames in turn, and false at its end.
using Recording = std::function<bool(RecordedFrame&)>;

/// Draws sizes from a mix.
int draw_size(const SizeMix& mix, Random& random);

class Schedule {
 public:
  struct Due {
    Time at = kNever;  ///< kNever once the stream has ended, and in a closed loop.
    int flow = 0;
    int payload = 0;
  };

  Schedule(const Config& config, const TrafficConfig& traffic, Recording recording);
  /// The same messages again, from the first.
  Schedule(const Schedule& other, Recording recording);

  /// The stream's settings are new from now on. Messages that are due already stay as they are.
  void change(const NicConfig& nic, Time now);

  [[nodiscard]] const Due& next() const { return batch_[cursor_]; }
  /// The next message, and the few after it that have been drawn.
  [[nodiscard]] std::span<const Due> ahead() const { return std::span(batch_).subspan(cursor_); }
  /// The next message as a capture has it, or null. next() has a datagram of the same length.
  [[nodiscard]] const RecordedFrame* recorded() const { return recording_ ? &frame_ : nullptr; }
  [[nodiscard]] std::int64_t taken() const { return state_.made - std::ssize(ahead()); }
  /// Returns whether it has drawn more.
  bool advance() {
    if (++cursor_ < batch_.size()) [[likely]]
      return false;
    draw_batch();
    return true;
  }

  /// Moves past so many of those ahead. Returns whether it has drawn more.
  bool advance(std::size_t messages) {
    cursor_ += messages - 1;
    return advance();
  }

  /// For a closed loop.
  int draw_payload() { return draw_size(traffic_.payload, state_.sizes); }

 private:
  struct State {
    Random gaps;
    Random flows;
    Random sizes;
    RateCurve::Place place;
    std::int64_t made = 0;
    int turn = 0;
    int burst = 0;  ///< The size of the present one.
    int left_in_burst = 0;
  };
  class Popularity;

  [[gnu::flatten, gnu::noinline]] void draw_batch();
  /// The same for the usual stream, of one size at a level rate. Returns whether this is one.
  bool draw_level_batch();
  Due draw(std::int64_t index);
  /// Returns the size of the last.
  [[gnu::noinline]] int begin_burst();
  [[gnu::noinline]] int draw_popular_flow();
  [[nodiscard]] Time recorded_time(Duration since_first) const;
  [[gnu::noinline]] Due read_recording();
  [[gnu::noinline]] Due read_array(std::size_t index, int flow);

  const TrafficConfig& traffic_;
  double gap_ps_;
  RateCurve curve_;
  std::shared_ptr<const Popularity> popularity_;
  State first_;
  State before_batch_;
  State state_;
  Recording recording_;
  RecordedFrame frame_;
  std::map<Tuple, int> recorded_flows_;
  /// Drawing many at once is faster, and leaves time to fetch their flows from memory.
  std::array<Due, 32> batch_;
  std::size_t cursor_ = 0;
};

}  // namespace nicsim
