// MSG_ZEROCOPY's completions (msg_zerocopy_realloc and its callback, Linux 6.12). A send completes
// when the kernel lets go of its pages. Completions merge into one range until the app reads it,
// which it does after each send. Omits the limit on locked pages.
#pragma once

#include <deque>

#include "cpu/waiting.hpp"
#include "kernel/skb.hpp"

namespace nicsim {

class ErrorQueue {
 public:
  /// An app that `spins` answers ENOBUFS by trying again, and does not sleep.
  explicit ErrorQueue(Machine& machine, bool spins = false) : machine_(machine), spins_(spins) {}

  /// A send begins, and will complete at `end`: a count of datagrams or a sequence number. While
  /// optmem_max allows no further notification (ENOBUFS), the app waits for one to read. A TCP send
  /// that `joins` a packet still unsent may share that packet's.
  Task<> open(Thread& thread, std::int64_t end, bool copied, bool joins = false) {
    if (joins && !pending_.empty() && end - pending_.back().start <= kMaxShared) {
      pending_.back().end = last_end_ = end;
      ++pending_.back().sends;
      co_return;
    }
    while (full()) {
      machine_.counters[Counter::sndbuf_waits] += static_cast<int>(!unread_);
      if (!unread_ && !spins_) co_await waiters_.sleep(thread);
      while (!unread_ && spins_) {
        Cpu& cpu = thread.cpu();
        co_await waiters_.spinners.spin(cpu, cpu.mean(Step::spin) + cpu.mean(Step::syscall));
      }
      co_await thread.cpu().spend(read(thread.cpu()));
    }
    pending_.push_back({std::exchange(last_end_, end), end, 1, copied});
  }

  /// Returns the time of any wake-up.
  Duration complete_to(Cpu& cpu, std::int64_t position) {
    int sends = 0;
    for (; !pending_.empty() && pending_.front().end <= position; pending_.pop_front()) {
      const Notification& done = pending_.front();
      sends += done.sends;
      if (done.copied) machine_.counters[Counter::zerocopy_copied] += done.sends;
    }
    if (sends == 0) return 0s;
    machine_.counters[Counter::zerocopy_completions] += sends;
    unread_ = true;
    return waiters_.wake_one(cpu);
  }

  /// recvmsg with MSG_ERRQUEUE, if there is a range to read.
  Duration read(Cpu& cpu) {
    if (!std::exchange(unread_, false)) return 0s;
    ++machine_.counters[Counter::zerocopy_notifications];
    return cpu.draw(Step::zerocopy_notify);
  }

 private:
  static constexpr std::int64_t kMaxShared = 512 << 10;

  struct Notification {
    std::int64_t start;
    std::int64_t end;
    int sends;
    bool copied;  ///< The device made the kernel copy after all.
  };

  /// Each notification is an empty sk_buff, charged to the socket until it is merged or read.
  [[nodiscard]] bool full() const {
    const std::int64_t held = std::ssize(pending_) + static_cast<int>(unread_);
    return held > 0 && (held + 1) * allocated_truesize(0) > machine_.kernel.optmem_max;
  }

  Machine& machine_;
  bool spins_;
  std::int64_t last_end_ = 0;
  std::deque<Notification> pending_;
  bool unread_ = false;
  WaitQueue waiters_;
};

}  // namespace nicsim
