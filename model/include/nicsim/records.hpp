#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "nicsim/units.hpp"

namespace nicsim {

/// Columns with a row for each message that was delivered or dropped, in the warm-up too. The rows
/// are in no particular order.
struct Records {
  static constexpr std::int8_t kDelivered = -1;

  struct StageTimes {
    std::string name;             ///< A key of `stages_us`.
    std::vector<Duration> times;  ///< Zero for a dropped message.
  };

  std::vector<std::int32_t> stream;  ///< Indexes `stream_names`.
  std::vector<std::int32_t> flow;
  std::vector<std::int64_t> sequence;   ///< Counts from zero within its stream.
  std::vector<std::int32_t> payload;    ///< Bytes; of the reply, once an echo has made one.
  std::vector<Time> start;              ///< Of its latency.
  std::vector<Time> end;                ///< When it was delivered or dropped.
  std::vector<std::int8_t> dropped_at;  ///< Indexes `place_names`, or is kDelivered.
  std::vector<std::uint8_t> measured;   ///< Whether it ended after the warm-up.
  std::vector<StageTimes> stages;       ///< Those that took any time, in the order of the path.

  std::vector<std::string> stream_names;
  std::vector<std::string> place_names;  ///< The keys of `drops`.
};

}  // namespace nicsim
