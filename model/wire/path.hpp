// One direction of the bottleneck between the two ends: a router's port with a drop-tail queue. Its
// rate and its buffer count frames as tc does, without FCS, preamble or gap.
#pragma once

#include <deque>
#include <unordered_map>

#include "base/random.hpp"
#include "config/path.hpp"
#include "packet/packet.hpp"

namespace nicsim {

class Path {
 public:
  struct Totals {
    Duration busy{};
    std::int64_t overflows = 0;
    std::int64_t random_losses = 0;
  };

  Path(const PathConfig& config, Random random) : config_(config), random_(random) {}

  /// A frame has come, which takes `on_link` on the link that follows. Returns when its last bit
  /// leaves, or kNever if it is lost.
  Time admit(Packet& frame, Time now, Duration on_link);
  [[nodiscard]] Totals totals(Time now) const;

 private:
  struct Waiting {
    Time until;
    int bytes;
  };

  enum class Fate : std::uint8_t { queued, marked, dropped };
  /// The large packet whose frames are coming in.
  struct Merged {
    std::int64_t next = 0;
    std::int64_t end = 0;
    Fate fate{};
  };

  /// A frame, or with GRO all that are cut from its packet.
  Fate enqueue(int bytes, Time now, Duration on_link);
  Fate enqueue_merged(const Packet& frame, Time now, Duration on_link);

  const PathConfig& config_;
  Random random_;
  std::deque<Waiting> queue_;
  std::int64_t backlog_ = 0;
  Time free_at_{};
  Time released_at_{};  ///< Of the last packet that was queued.
  Time last_out_{};
  std::unordered_map<const Flow*, Merged> merging_;
  Totals totals_;
};

}  // namespace nicsim
