// When a stream's messages are due, on which flow and how large. It knows nothing of the host, so
// two runs that differ in a host setting see the same arrivals.
#pragma once

#include <functional>
#include <map>

#include "config/config.hpp"
#include "engine/random.hpp"
#include "wire/packet.hpp"

namespace nicsim {

struct RecordedFrame {
  Duration at{};   ///< Since the first frame, and never before the previous one.
  int length = 0;  ///< As it was, or would be, on Ethernet, without FCS and before any snapping.
  Tuple tuple;     ///< All zero, and without ports, if the frame is not IP.
};

/// Gives a capture's frames in turn, and false at its end.
using Recording = std::function<bool(RecordedFrame&)>;

/// Draws sizes from a mix.
int draw_size(const SizeMix& mix, Random& random);

/// The share of the link that a stream with a rate asks for.
double line_share(const TrafficConfig& traffic, const NicConfig& nic);

class Schedule {
 public:
  struct Due {
    Time at = kNever;  ///< kNever once the stream has ended, and in a closed loop.
    int flow = 0;
    int payload = 0;
  };

  Schedule(const Config& config, const TrafficConfig& traffic, Recording recording);

  [[nodiscard]] const Due& next() const { return next_; }
  /// Of the next message's flow, in a capture.
  [[nodiscard]] const Tuple& recorded_tuple() const { return frame_.tuple; }
  [[nodiscard]] std::int64_t taken() const { return made_ - 1; }
  void advance();

  int draw_payload() { return draw_size(traffic_.payload, sizes_); }

 private:
  [[gnu::noinline]] void advance_recording();
  [[gnu::noinline]] void advance_array(std::size_t index);

  const TrafficConfig& traffic_;
  double gap_ps_;
  Random gaps_;
  Random flows_;
  Random sizes_;
  Recording recording_;
  RecordedFrame frame_;
  std::map<Tuple, int> recorded_flows_;
  std::int64_t made_ = 0;
  double elapsed_ps_ = 0;
  int turn_ = 0;
  Due next_;
};

}  // namespace nicsim
