// What must be known of a capture before it is replayed. Of a long one, only the start is read.
#pragma once

#include <array>

#include "run/capture/file.hpp"
#include "run/capture/path_mtu.hpp"

namespace nicsim::capture {

/// How far a survey reads, and how far a replay looks ahead for frames that are out of order.
inline constexpr std::int64_t kSurveyedFrames = 100'000;
inline constexpr std::int64_t kSurveyedBytes = 64 << 20;

struct Frame : Dissection {
  std::chrono::nanoseconds stamp{};
  bool stamped = true;  ///< By the file, plausibly.
};

/// Some frames, and the time that they span.
struct Extent {
  std::int64_t frames = 0;
  std::chrono::nanoseconds first = std::chrono::nanoseconds::max();
  std::chrono::nanoseconds last = std::chrono::nanoseconds::min();

  void add(const Extent& other);
  [[nodiscard]] double seconds() const;
};

/// Nothing if its link type cannot be replayed. `before` is the frames before it.
std::optional<Frame> frame_of(const Record& record, const Extent& before);

struct Survey {
  /// `wanted` is `in`, or `out` if the host sends the stream. Throws InputError.
  Survey(const std::string& path, Direction wanted, int stated_mtu);

  /// Frames of another direction are replayed only if the capture has no better ones.
  [[nodiscard]] bool keeps(Direction direction) const;

  Direction wanted;
  std::array<Extent, 4> by_direction;
  Extent kept;
  double share = 1;  ///< Of the file, that it covers.
  bool in_order = true;
  bool both_ways = false;  ///< Among frames of unknown direction.
  PathMtus mtus;
};

}  // namespace nicsim::capture
