// A CPU's hardirq context, and when it starts softirqs or leaves them to ksoftirqd.
#include "cpu/cpu.hpp"

namespace nicsim {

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
      notify<&MachineObserver::begin_hardirq>(observer, *this, *irq);
      co_await spend(irq->enter(*this));
      if (const Duration more = irq->handle(*this); more > 0s) co_await spend(more);
      if (irq->lingers) co_await irq->linger(*this);
      notify<&MachineObserver::end>(observer, *this);
    }
    in_hardirq_ = false;
    if (softirqs_pending_ != 0) start_softirqs();
    co_await yield();
  }
}

Duration Cpu::wake_ksoftirqd() {
  machine_.counters[Counter::ksoftirqd_wakeups] += static_cast<int>(ksoftirqd_.asleep());
  return ksoftirqd_.wake(*this);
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
