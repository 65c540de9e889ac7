// The loop: it reads a frame, tells the model of it, and writes it out when the model delivers it.
#pragma once

#include <array>
#include <chrono>
#include <csignal>
#include <deque>
#include <memory_resource>
#include <unordered_map>
#include <vector>

#include "base/histogram.hpp"
#include "duplex.hpp"
#include "flows.hpp"
#include "nicsim/simulation.hpp"
#include "tap.hpp"

namespace nicsim::emulator {

struct RelayOptions {
  Duration duration = std::chrono::days(30);  ///< The longest that a simulation can last.
  std::size_t buffer_bytes = 0;               ///< For the frames of each direction.
  /// Added to every delay. Simulating a frame fits inside it, and so takes no time that varies.
  Duration margin{};
  bool spin = false;  ///< Never sleep.
};

class Relay {
 public:
  Relay(Duplex duplex, const Tap& host, const Tap& peer, const RelayOptions& options);
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;

  /// Returns when the duration is over, `stop` is set, or nothing reads standard output any more.
  void run(const volatile std::sig_atomic_t& stop);
  /// The model's figures, and the emulator's own under `emulator.`.
  [[nodiscard]] Result result() const;

 private:
  using Frame = std::pmr::vector<std::uint8_t>;

  struct Direction {
    Route route;
    const Tap& from;
    const Tap& to;
    std::pmr::unordered_map<std::int64_t, Frame> in_model;  ///< By sequence.
    std::pmr::deque<std::pair<Time, Frame>> due;
    std::size_t bytes_held = 0;
    Time seen_empty{};
    std::int64_t injected = 0;

    std::int64_t read = 0;
    std::int64_t written = 0;
    std::int64_t dropped = 0;
    std::int64_t bypassed = 0;
    std::int64_t no_room = 0;
    std::int64_t refused = 0;

    void write(Bytes frame) { ++(to.write(frame) ? written : refused); }
  };

  Direction direction(Route route, const Tap& from, const Tap& to);
  [[nodiscard]] Time wall() const;
  [[nodiscard]] Time reachable(Time time) const;
  [[nodiscard]] Time next_output() const;
  bool take(Direction& way);
  void on_fate(const Fate& fate);
  bool release(Direction& way);
  bool sleep(Time until);
  [[nodiscard]] std::vector<std::string> doubts(std::int64_t lost) const;

  RelayOptions options_;
  int mtu_;
  Simulation model_;
  std::pmr::unsynchronized_pool_resource pool_;
  std::array<Direction, 2> ways_;
  FlowTable flows_;
  std::vector<std::uint8_t> buffer_;
  std::chrono::steady_clock::time_point start_;
  Time stopped_{};
  Histogram late_;
  Histogram unread_;
  std::int64_t oversize_ = 0;
};

}  // namespace nicsim::emulator
