#include "socket/tcp/receive_window.hpp"

#include "socket/tcp/congestion.hpp"

namespace nicsim {

// tcp_select_initial_window and tcp_init_buffer_space
void ReceiveWindow::restart(Time now, std::int64_t copied) {
  rcvbuf_ = options_.rcvbuf.initial;
  payload_256ths_ = 128;
  clamp_ = ssthresh_ = payload_in(rcvbuf_);
  rtt_ = {};
  rtt_probe_ = {};
  reading_ = {now, copied, std::min(clamp_, std::int64_t{kInitialCwnd} * options_.mss)};
}

std::int64_t ReceiveWindow::select(int mss) const {
  if (!options_.limits_window) return kLargestWindow;
  const std::int64_t free = free_space();
  // A window of scraps is announced as none.
  const std::int64_t least =
      std::max(payload_in(rcvbuf_) / 16, std::min<std::int64_t>(mss, full_space()));
  if (free < least && is_half_full()) return 0;
  return std::min({free, ssthresh_, kLargestWindow});
}

// tcp_measure_rcv_mss. Before Linux 6.6 half of the buffer is taken to be overhead.
void ReceiveWindow::measure_overhead(const Packet& packet) {
  if (!options_.kernel->measures_tcp_overhead() || packet.truesize == 0) return;
  payload_256ths_ = std::clamp(static_cast<int>(256LL * packet.payload / packet.truesize), 1, 255);
  clamp_ = payload_in(rcvbuf_);
  ssthresh_ = std::min(ssthresh_, clamp_);
}

bool ReceiveWindow::hold(const Packet& packet, int mss) {
  held_ += packet.truesize;
  // tcp_clamp_window
  if (held_ > rcvbuf_) rcvbuf_ = std::min(held_, options_.rcvbuf.most);
  if (ssthresh_ >= clamp_ || packet.payload < 128) return false;
  const std::int64_t room = std::min(clamp_, free_space()) - ssthresh_;
  if (room <= 0) return false;
  // Wasteful packets open it only to a part of the largest buffer: half for each doubling of waste.
  std::int64_t reach = payload_in(options_.rcvbuf.most);
  for (std::int64_t fits = payload_in(packet.truesize); fits > packet.payload; fits /= 2)
    reach /= 2;
  if (ssthresh_ > reach) return false;
  ssthresh_ += std::min<std::int64_t>(room, 2LL * std::max(packet.payload, mss));
  return true;
}

// tcp_rcv_rtt_measure times a whole window, which takes at least a round trip, and
// tcp_rcv_rtt_measure_ts uses the timestamps.
void ReceiveWindow::measure_rtt(Time now, const Packet& packet, std::int64_t rcv_nxt,
                                std::int64_t offered) {
  if (!can_grow() || !options_.limits_window) return;
  if (rcv_nxt >= rtt_probe_.end) {
    if (rtt_probe_.at != kNever) {
      const Duration sample = std::max(now - rtt_probe_.at, kLeastRtt);
      if (rtt_ == 0s || sample < rtt_) rtt_ = sample;
    }
    rtt_probe_.at = now;
    rtt_probe_.end = rcv_nxt + offered;
  }
  if (std::exchange(rtt_probe_.echoed, packet.tsecr) == packet.tsecr) return;
  const Duration sample = (std::int64_t{tcp_timestamp(now)} - packet.tsecr) * 1ms;
  if (sample <= 0s || packet.payload < options_.mss) return;
  rtt_ = rtt_ == 0s || sample < rtt_ ? sample : rtt_ + ((sample - rtt_) / 8);
}

// Room for two round trips at the rate of the last, and for the sender's growth.
void ReceiveWindow::autotune(Time now, std::int64_t copied, std::int64_t unread) {
  if (rtt_ == 0s || now - reading_.since < rtt_ || !can_grow()) return;
  const std::int64_t read = copied - reading_.from - unread;
  if (read > reading_.best) {
    const double growth = static_cast<double>(read) / static_cast<double>(reading_.best);
    const double window =
        static_cast<double>((2 * read) + (16LL * options_.mss)) * ((2 * growth) - 1);
    const auto wanted = static_cast<std::int64_t>(
        std::min(window * 256 / payload_256ths_, static_cast<double>(options_.rcvbuf.most)));
    if (wanted > rcvbuf_) {
      rcvbuf_ = wanted;
      clamp_ = payload_in(wanted);
    }
    reading_.best = read;
  }
  reading_.since = now;
  reading_.from = copied;
}

}  // namespace nicsim
