// The three contexts that every CPU has: hardirq, softirq and ksoftirqd.
#include "cpu/cpu.hpp"

namespace nicsim {
namespace {

constexpr int kMaxSoftirqRestart = 10;
constexpr Duration kMaxSoftirqTime = 2ms;

}  // namespace

void Cpu::start_softirqs() {
  const bool left_to_ksoftirqd =
      !ksoftirqd_.asleep() && machine_.kernel.leaves_softirqs_to_ksoftirqd();
  if (bh_count_ == 0 && !left_to_ksoftirqd) in_softirq_ = true;
}

Task<> Cpu::run_hardirqs(Cpu& /*self*/) {
  co_await Pause{&hardirq_.resume_point};
  for (;;) {
    while (Irq* irq = irqs_.pop()) {
      irq->pending = false;
      co_await irq->handle(*this);
    }
    in_hardirq_ = false;
    if (softirqs_pending_ != 0) start_softirqs();
    co_await yield();
  }
}

// __do_softirq
Task<> Cpu::run_softirqs(Cpu& /*self*/) {
  const std::int64_t max_jiffies = machine_.to_jiffies(kMaxSoftirqTime);
  co_await Pause{&softirq_.resume_point};
  for (;;) {
    const std::int64_t end = machine_.jiffies() + max_jiffies;
    int passes = 0;
    do {
      co_await spend(machine_.costs.softirq);
      const unsigned pending = std::exchange(softirqs_pending_, 0);
      if ((pending & static_cast<unsigned>(Softirq::net_tx)) != 0) {
        co_await actions_->net_tx_action(*this);
      }
      if ((pending & static_cast<unsigned>(Softirq::net_rx)) != 0) {
        co_await actions_->net_rx_action(*this);
      }
    } while (softirqs_pending_ != 0 && ++passes < kMaxSoftirqRestart && !need_resched_ &&
             machine_.jiffies() < end);

    if (softirqs_pending_ != 0 && ksoftirqd_.asleep()) {
      ++machine_.counters[Counter::ksoftirqd_wakeups];
      co_await spend(ksoftirqd_.wake(*this));
    }
    in_softirq_ = false;
    co_await yield();
  }
}

Task<> Cpu::run_ksoftirqd(Cpu& /*self*/) {
  co_await ksoftirqd_.first_run();
  for (;;) {
    if (softirqs_pending_ == 0) {
      co_await sleep();
    } else {
      in_softirq_ = true;
      co_await yield();
    }
  }
}

}  // namespace nicsim
