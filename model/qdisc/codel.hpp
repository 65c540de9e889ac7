// CoDel's decisions for one queue: once packets have waited longer than the target for a whole
// interval, it drops them ever faster until they no longer do. Follows codel_dequeue in Linux
// 6.12's codel_impl.h. It keeps exact time where Linux counts in
// units of 1024 ns.
#pragma once

#include <algorithm>
#include <cstdint>

#include "packet/packet.hpp"

namespace nicsim {

class Codel {
 public:
  /// A queue's head, just taken off it.
  struct Head {
    Packet* packet;  ///< Null if the queue was empty.
    bool late;       ///< It waited for the target or longer, and more than a frame is left.
  };

  /// `pop` returns a Head. Null once the queue is empty. With `ecn`, a mark may stand for a drop.
  template <class Pop>
  Packet* dequeue(Pop pop, Duration interval, bool ecn, Time now, PacketQueue& dropped) {
    Head head = pop();
    if (!overdue(head, interval, now)) {
      dropping_ = false;
      return head.packet;
    }
    if (!dropping_) {
      if (!ecn || !head.packet->mark_congestion()) {
        dropped.push(head.packet);
        head = pop();
        overdue(head, interval, now);
      }
      start_dropping(interval, now);
      return head.packet;
    }
    while (dropping_ && now >= next_drop_) {
      set_count(count_ + 1);
      if (ecn && head.packet->mark_congestion()) {
        next_drop_ += spacing(interval);
        break;
      }
      dropped.push(head.packet);
      head = pop();
      dropping_ = overdue(head, interval, now);
      if (dropping_) next_drop_ += spacing(interval);
    }
    return head.packet;
  }

  /// Drops at an overflow also raise the rate of CoDel's own.
  void count_overflow(int packets) { count_ += packets; }

 private:
  static constexpr std::uint16_t kAlmostOne = 0xffff;
  static constexpr Duration kLeastSpacing = 1024ns;

  /// Whether every packet has been late for more than an interval.
  bool overdue(Head head, Duration interval, Time now) {
    if (!head.late) {
      grace_ends_ = kNever;
    } else if (grace_ends_ == kNever) {
      grace_ends_ = now + interval;
    }
    return now > grace_ends_;
  }

  void start_dropping(Duration interval, Time now) {
    // A queue that comes back soon resumes near the rate that last cleared it.
    const std::uint32_t last_drops = count_ - count_at_start_;
    if (last_drops > 1 && now - next_drop_ < 16 * interval) {
      set_count(last_drops);
    } else {
      count_ = 1;
      inverse_root_ = kAlmostOne;
    }
    dropping_ = true;
    count_at_start_ = count_;
    next_drop_ = now + spacing(interval);
  }

  /// Linux refines 1/sqrt(count) by a single Newton step, x(3 - count x^2)/2, in fixed point. It
  /// is far off for small counts and wraps after a jump in the count, and both shape the drops.
  void set_count(std::uint32_t count) {
    count_ = count;
    const std::uint64_t x = inverse_root_;
    const std::uint64_t three_less = (std::uint64_t{3} << 32) - (count * x * x);
    inverse_root_ = static_cast<std::uint16_t>(((three_less >> 2) * x) >> 31);
  }

  [[nodiscard]] Duration spacing(Duration interval) const {
    return std::max<Duration>(interval * inverse_root_ / (kAlmostOne + 1), kLeastSpacing);
  }

  Time grace_ends_ = kNever;
  Time next_drop_{};
  std::uint32_t count_ = 0;
  std::uint32_t count_at_start_ = 0;
  std::uint16_t inverse_root_ = 0;  ///< In 65536ths.
  bool dropping_ = false;
};

}  // namespace nicsim
