#include "wire/path.hpp"

namespace nicsim {

Time Path::admit(Packet& frame, Time now, Duration on_link) {
  const bool bare_ack = frame.tcp && frame.payload == 0 && !frame.syn;
  if (config_.loss > 0 && !bare_ack && random_.uniform() < config_.loss) {
    ++totals_.random_losses;
    return kNever;
  }
  for (; !queue_.empty() && queue_.front().until <= now; queue_.pop_front()) {
    backlog_ -= queue_.front().bytes;
  }
  const Duration service = config_.rate.bits_per_s > 0 ? config_.rate.time_for(frame.length) : 0s;
  const Time done = std::max(now + service, free_at_ + std::max(service, on_link));
  if (const Time start = done - service; start > now) {
    if (backlog_ + frame.length > config_.buffer) {
      ++totals_.overflows;
      return kNever;
    }
    queue_.push_back({start, frame.length});
    backlog_ += frame.length;
  }
  if (frame.ecn == Ecn::ect && backlog_ > config_.ecn_threshold) {
    frame.ecn = Ecn::ce;
    ++totals_.marks;
  }
  totals_.busy += service;
  return free_at_ = done;
}

Path::Totals Path::totals(Time now) const {
  Totals totals = totals_;
  totals.busy -= std::clamp<Duration>(free_at_ - now, 0s, totals.busy);
  return totals;
}

}  // namespace nicsim
