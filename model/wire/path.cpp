#include "wire/path.hpp"

namespace nicsim {

Time Path::admit(Packet& frame, Time now, Duration on_link) {
  const bool bare_ack = frame.tcp && frame.payload == 0 && !frame.syn;
  if (config_.loss > 0 && !bare_ack && random_.uniform() < config_.loss) {
    ++totals_.random_losses;
    return kNever;
  }
  const Fate fate =
      config_.gro ? enqueue_merged(frame, now, on_link) : enqueue(frame.length, now, on_link);
  if (fate == Fate::dropped) {
    ++totals_.overflows;
    return kNever;
  }
  if (fate == Fate::marked) frame.mark_congestion();
  return last_out_ = std::max({now, released_at_, last_out_ + on_link});
}

Path::Fate Path::enqueue(int bytes, Time now, Duration on_link) {
  for (; !queue_.empty() && queue_.front().until <= now; queue_.pop_front()) {
    backlog_ -= queue_.front().bytes;
  }
  const Duration service = config_.rate.bits_per_s > 0 ? config_.rate.time_for(bytes) : 0s;
  const Time done = std::max(now + service, free_at_ + std::max(service, on_link));
  const Time start = config_.gro ? std::max(now, free_at_) : done - service;
  // A frame that finds the port free needs no buffer, but a shaper queues every packet.
  if ((start > now || config_.gro) && backlog_ + bytes > config_.buffer) return Fate::dropped;
  if (start > now) {
    queue_.push_back({start, bytes});
    backlog_ += bytes;
  }
  totals_.busy += service;
  free_at_ = done;
  // A shaper lets a whole packet go at the link's speed, and then waits.
  released_at_ = config_.gro ? start : done;
  return backlog_ > config_.ecn_threshold ? Fate::marked : Fate::queued;
}

Path::Fate Path::enqueue_merged(const Packet& frame, Time now, Duration on_link) {
  Merged& merged = merging_[frame.flow];
  if (frame.seq < merged.next || frame.seq >= merged.end || frame.payload == 0) {
    const int frames = 1 + frame.siblings;
    merged.end = frame.tcp ? frame.seq + (std::int64_t{frames} * frame.payload) : 0;
    merged.fate = enqueue(frames * frame.length, now, frames * on_link);
  }
  merged.next = frame.seq + frame.payload;
  if (frame.siblings == 0) merged.end = 0;
  return merged.fate;
}

Path::Totals Path::totals(Time now) const {
  Totals totals = totals_;
  totals.busy -= std::clamp<Duration>(free_at_ - now, 0s, totals.busy);
  return totals;
}

}  // namespace nicsim
