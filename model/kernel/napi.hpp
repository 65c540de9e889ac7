// One queue's NAPI instance (net/core/dev.c, Linux 6.13): who may poll it, and when its interrupt
// is unmasked again. The softirq, its own thread and busy pollers share one poll routine, and
// whoever sets `scheduled_` owns it.
#pragma once

#include <optional>

#include "cpu/waiting.hpp"
#include "kernel/gro.hpp"
#include "kernel/softnet.hpp"

namespace nicsim {

class NetDevice;
class QueueDriver;

struct BusyPoll {
  int budget = 0;
  bool prefer = false;
  Time deadline{};
  std::function<bool()> done;
  Spinners* pokes = nullptr;  ///< Poked whenever done() may have changed.

  [[nodiscard]] bool over(Time now) const { return done() || now >= deadline; }
};

class Napi final : Pollable {
 public:
  Napi(QueueDriver& driver, const NetDevice& device, int index);

  QueueDriver& driver;
  /// A packet's wait in the ring is split at these two times.
  Time triggered_at{};
  Time first_polled_at{};

  [[nodiscard]] std::string name() const;
  /// The settings of its device or of the kernel have changed.
  void reconfigure();

  // For threads.

  /// napi_busy_loop: polls from a thread until it is done or out of time, and at least once.
  Task<> busy_loop(Thread& thread, const BusyPoll& request);

  /// For epoll with prefer_busy_poll, when it has found events and when it has found none.
  Duration suspend_irqs(Cpu& cpu);
  Task<> resume_irqs(Thread& thread);

  // For the driver.

  /// napi_schedule, with bottom halves off. Returns the CPU time of any wake-up.
  Duration request_poll(Cpu& cpu, Time triggered);
  [[nodiscard]] bool scheduled() const { return scheduled_; }

  /// napi_if_scheduled_mark_missed: returns whether another poll is now sure to follow.
  bool mark_missed() {
    missed_ = missed_ || scheduled_;
    return scheduled_;
  }

  /// To be spent before each receive().
  Duration receive_time(Cpu& cpu) const { return cpu.draw(receive_step_); }
  /// napi_gro_receive. If it returns true, the driver must await pass_up().
  bool receive(Packet* packet) {
    gro_.receive(packet);
    return gro_.take_full_batch();
  }
  Task<> pass_up(Cpu& cpu);
  [[nodiscard]] const Gro& gro() const { return gro_; }

 private:
  struct Completion {
    bool deferred = false;  ///< The interrupt stays masked.
    bool timed = false;

    [[nodiscard]] Step step() const { return timed ? Step::timer_start : Step::napi_complete; }
  };

  Duration on_watchdog(Cpu& cpu);
  Duration try_schedule(Cpu& cpu, Time triggered);
  Duration schedule(Cpu& cpu);
  Duration start_timer(Cpu& cpu, Duration timeout);
  void release();

  Task<Outcome> poll(Cpu& cpu, int budget);
  Task<Outcome> poll_once(Cpu& cpu) override { return poll(cpu, kernel_.napi_weight); }
  Completion plan_completion(int work);
  [[gnu::always_inline]] inline Duration complete(Cpu& cpu, Completion completion, bool work_left);
  Task<> busy_poll_stop(Cpu& cpu, const BusyPoll& request);

  bool has_work();
  void watch(Cpu& cpu, bool spinning);
  Task<> run_thread(Thread& thread);
  void place_thread();

  Stack& stack_;
  Machine& machine_;
  const KernelConfig& kernel_;
  const NicConfig& nic_;
  Gro gro_;
  // A driver from before NAPI calls netif_rx for each packet, in place of GRO.
  Step receive_step_{};
  Task<> (Stack::*pass_up_)(Cpu&, PacketQueue&) = nullptr;
  int index_;
  bool threaded_ = false;
  bool thread_spins_ = false;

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
