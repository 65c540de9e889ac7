#include "nic/hypervisor.hpp"

#include "cpu/cpu.hpp"

namespace nicsim {
namespace {

// Providers say only that the excess is queued, and then dropped.
constexpr Duration kAllowedBurst = 2ms;
constexpr Duration kLongestWait = 2ms;
constexpr std::size_t kTapQueue = 500;  // TUN_READQ_SIZE

}  // namespace

Hypervisor::Hypervisor(Machine& machine, const NicConfig& config)
    : machine_(machine),
      config_(config),
      packets_{config.pps_allowance.per_second, Counter::pps_allowance_exceeded},
      bits_in_{config.bw_allowance.bits_per_s, Counter::bw_in_allowance_exceeded},
      bits_out_{config.bw_allowance.bits_per_s, Counter::bw_out_allowance_exceeded} {}

// ethtool -L may add queues during a run.
Hypervisor::Vhost* Hypervisor::thread_of(int queue) {
  if (config_.vhost_time == 0s) return nullptr;
  if (queue >= std::ssize(threads_)) threads_.resize(queue + 1);
  return &threads_[queue];
}

bool Hypervisor::needs_kick(int queue) {
  const Vhost* thread = thread_of(queue);
  return thread == nullptr || thread->free_at < machine_.now();
}

Time Hypervisor::Allowance::allows(Time now) const {
  return std::max(now, full_at - kAllowedBurst);
}

void Hypervisor::Allowance::use(Time at, double amount) {
  if (per_s > 0) full_at = std::max(full_at, at) + from_seconds(amount / per_s);
}

Time Hypervisor::shape(Allowance& bits, Time now, int frames, int bytes) {
  const Allowance& tighter = packets_.full_at > bits.full_at ? packets_ : bits;
  const Time allowed = tighter.allows(now);
  if (allowed > now) machine_.counters[tighter.exceeded] += frames;
  packets_.use(now, frames);
  bits.use(now, 8.0 * bytes);
  return allowed;
}

Time Hypervisor::copy(Vhost& thread, Time ready, int bytes, bool ends_packet) const {
  const Time start = thread.free_at < ready ? ready + config_.vhost_wakeup : thread.free_at;
  const Duration copying = machine_.cpu(0).time_for(Step::copy, bytes);
  return thread.free_at = start + copying + (ends_packet ? config_.vhost_time : 0s);
}

Time Hypervisor::receive(Packet* frame, int queue, Time now) {
  for (const Allowance* allowance : {&packets_, &bits_in_}) {
    if (allowance->allows(now) <= now + kLongestWait) continue;
    machine_.drop(frame, Place::allowance, allowance->exceeded, now);
    return kNever;
  }
  const Time allowed = shape(bits_in_, now, 1, frame->length);
  if (thread_of(queue) == nullptr) return allowed;

  Vhost& thread = *thread_of(queue);
  while (!thread.waiting.empty() && thread.waiting.front() <= allowed) thread.waiting.pop_front();
  if (thread.waiting.size() >= kTapQueue) {
    machine_.drop(frame, Place::vhost, Counter::tap_tx_dropped, now);
    return kNever;
  }
  // The host's own GRO has merged the frames that were cut from one packet.
  const bool ends_packet = frame->siblings == 0;
  const Time done = copy(thread, allowed, frame->length, ends_packet);
  if (ends_packet) thread.waiting.push_back(done);
  return done;
}

// The guest's ring holds what has to wait, so nothing is dropped on the way out.
Time Hypervisor::transmit(const Packet& packet, int queue, Time now) {
  Vhost* thread = thread_of(queue % config_.queues);
  const Time copied = thread == nullptr ? now : copy(*thread, now, packet.length, true);
  return std::max(copied, shape(bits_out_, now, packet.segments, packet.bytes_sent()));
}

}  // namespace nicsim
