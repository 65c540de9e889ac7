// One queue's NAPI instance (net/core/dev.c, Linux 6.13): who may poll it, and when its interrupt
// is unmasked again. The softirq, its own thread and busy pollers share one poll routine, and
// whoever sets `scheduled_` owns it.
#pragma once

#include <optional>

#include "kernel/queue_driver.hpp"
#include "kernel/softnet.hpp"

namespace nicsim {

struct BusyPoll {
  int budget = 0;
  bool prefer = false;
  Time deadline{};
  std::function<bool()> done;
  Spinners* pokes = nullptr;  ///< Poked whenever done() may have changed.

  [[nodiscard]] bool over(Time now) const { return done() || now >= deadline; }
};

class Napi final : Irq, Pollable {
 public:
  Napi(Stack& stack, Nic& nic, TxQueue& tx_queue);

  QueueDriver driver;

  /// napi_busy_loop: polls from a thread until it is done or out of time, and at least once.
  Task<> busy_loop(Cpu& cpu, const BusyPoll& request);

  /// For epoll with prefer_busy_poll, when it has found events and when it has found none.
  Duration suspend_irqs(Cpu& cpu);
  Task<> resume_irqs(Cpu& cpu);

  /// napi_schedule, with bottom halves off. Returns the CPU time of any wake-up.
  Duration request_poll(Cpu& cpu, Time triggered_at);
  [[nodiscard]] bool scheduled() const { return scheduled_; }

  /// ndo_xsk_wakeup: makes sure that a poll follows.
  void kick();

 private:
  struct Completion {
    bool deferred = false;  ///< The interrupt stays masked.
    bool timed = false;
  };

  Duration enter(Cpu& cpu) override;
  Duration handle(Cpu& cpu) override;
  Task<> linger(Cpu& cpu) override;
  [[nodiscard]] std::string name() const override;
  Duration on_watchdog(Cpu& cpu);
  Duration try_schedule(Cpu& cpu, Time triggered_at);
  Duration schedule(Cpu& cpu);
  Duration start_timer(Cpu& cpu, Duration timeout);
  void release();

  Task<Outcome> poll(Cpu& cpu, int budget);
  Task<Outcome> poll_once(Cpu& cpu) override { return poll(cpu, kernel_.napi_weight); }
  Completion plan_completion(int work);
  Duration complete(Cpu& cpu, Completion completion, bool work_left);
  Task<> busy_poll_stop(Cpu& cpu, const BusyPoll& request);

  Task<> run_thread(Cpu& cpu);
  Task<> run_busy_thread(Cpu& cpu);

  Stack& stack_;
  Machine& machine_;
  const KernelConfig& kernel_;
  const NicConfig& nic_;
  NicQueue& queue_;
  bool scheduled_ = false;
  bool missed_ = false;  ///< Someone wanted a poll while it was owned.
  bool in_busy_poll_ = false;
  bool prefer_busy_poll_ = false;
  bool first_poll_ = false;
  int defer_count_ = 0;
  TimedIrq watchdog_;
  std::optional<Thread> thread_;
  bool thread_owns_ = false;
  Task<> task_;
};

}  // namespace nicsim
