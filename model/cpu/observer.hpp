// What a machine reports as it runs. Anything that lasts, such as a CPU's mode or a queue's depth,
// is not reported: an observer looks at that between events.
#pragma once

#include <string_view>

#include "base/names.hpp"
#include "nicsim/units.hpp"

namespace nicsim {

class Cpu;
class Irq;
class Thread;

/// It must not throw, or change the machine. On each CPU the begins and ends nest.
class MachineObserver {
 public:
  static constexpr int kBacklog = -1;

  virtual void begin_hardirq(const Cpu& cpu, const Irq& irq) = 0;
  virtual void begin_softirq(const Cpu& cpu) = 0;
  /// `queue` is kBacklog for the CPU's own backlog.
  virtual void begin_poll(const Cpu& cpu, std::string_view nic, int queue) = 0;
  /// Of a hardirq or a softirq.
  virtual void end(const Cpu& cpu) = 0;
  virtual void end_poll(const Cpu& cpu, int packets) = 0;

  /// `next` is null if the thread has gone to sleep.
  virtual void switch_to(const Cpu& cpu, const Thread* next) = 0;
  /// `waker` is null if no CPU pays for it.
  virtual void wake(const Thread& thread, const Cpu* waker, Time when) = 0;
  /// The governor's choice is known only now.
  virtual void leave_idle(const Cpu& cpu, std::size_t cstate) = 0;
  /// The NIC may report its drops late.
  virtual void drop(Place place, Counter counter, int packets, Time when) = 0;

 protected:
  ~MachineObserver() = default;
};

/// Reports an event, if anyone is watching.
template <auto kEvent>
[[gnu::always_inline]] inline void notify(MachineObserver* observer, const auto&... arguments) {
  if (observer != nullptr) [[unlikely]]
    (observer->*kEvent)(arguments...);
}

}  // namespace nicsim
