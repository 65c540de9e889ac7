// The receive buffer and the window that it allows. Memory counts in truesize, so the window
// depends on how much of a packet's buffer is payload. Follows tcp_grow_window,
// tcp_rcv_space_adjust and __tcp_select_window in Linux 6.12. Omits the host's limit on all of
// TCP's memory, and pruning: what is in the window is always taken.
#pragma once

#include "socket/tcp/context.hpp"

namespace nicsim {

class ReceiveWindow {
 public:
  explicit ReceiveWindow(const TcpOptions& options) : options_(options) { restart(Time{}, 0); }

  /// A new connection begins, of which so much counts as read.
  void restart(Time now, std::int64_t copied);

  /// A size that SO_RCVBUF or tcp_rmem no longer allows gives way.
  void reconfigure() {
    const auto [least, most] = options_.rcvbuf;
    const std::int64_t size = least == most ? most : std::min(rcvbuf_, most);
    if (size != std::exchange(rcvbuf_, size)) clamp_ = payload_in(size);
    ssthresh_ = std::min(ssthresh_, clamp_);
  }

  /// What it would offer now, to a sender of such segments.
  [[nodiscard]] std::int64_t select(int mss) const;
  [[nodiscard]] std::int64_t clamp() const { return clamp_; }
  [[nodiscard]] bool holds_nothing() const { return held_ == 0; }
  [[nodiscard]] bool is_half_full() const { return 2 * free_space() < full_space(); }

  /// Segments have become larger, so this is how they fill their buffers.
  void measure_overhead(const Packet& packet);
  /// Returns whether the window may open further.
  bool hold(const Packet& packet, int mss);
  void release(std::int64_t truesize) { held_ -= truesize; }
  /// Data has come in order, and `offered` is the window that the sender has.
  void measure_rtt(Time now, const Packet& packet, std::int64_t rcv_nxt, std::int64_t offered);
  /// The app has read up to `copied`.
  void autotune(Time now, std::int64_t copied, std::int64_t unread);

 private:
  [[nodiscard]] std::int64_t payload_in(std::int64_t truesize) const {
    return truesize * payload_256ths_ / 256;
  }
  [[nodiscard]] std::int64_t free_space() const { return payload_in(rcvbuf_ - held_); }
  [[nodiscard]] std::int64_t full_space() const { return std::min(clamp_, payload_in(rcvbuf_)); }
  [[nodiscard]] bool can_grow() const { return rcvbuf_ < options_.rcvbuf.most; }

  const TcpOptions& options_;
  std::int64_t rcvbuf_ = 0;
  std::int64_t held_ = 0;
  std::int64_t clamp_ = 0;
  std::int64_t ssthresh_ = 0;  ///< The window opens no faster than data shows that it will fit.
  int payload_256ths_ = 0;

  Duration rtt_{};
  struct {
    Time at = kNever;
    std::int64_t end = 0;
    std::uint32_t echoed = 0;
  } rtt_probe_;
  /// What the app has read in its best round trip.
  struct {
    Time since{};
    std::int64_t from = 0;
    std::int64_t best = 0;
  } reading_;
};

}  // namespace nicsim
