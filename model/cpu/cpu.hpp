// One logical CPU, on which hardirqs, softirqs and threads contend in that order of precedence.
//
// Simulated software spends a cost here and then applies its effect. Only this class knows that a
// cost can be interrupted. Softirqs follow kernel/softirq.c, and threads can be preempted
// anywhere that they have not ruled it out.
#pragma once

#include "cpu/idle_governor.hpp"
#include "cpu/machine.hpp"
#include "cpu/run_queue.hpp"

namespace nicsim {

/// A source of hard interrupts.
class Irq {
 public:
  /// Returns the time until the handler takes effect.
  virtual Duration enter(Cpu& cpu) = 0;
  /// The effect. Returns any further time.
  virtual Duration handle(Cpu& /*cpu*/) { return 0s; }
  /// For the rare handler that does long work, after those two.
  virtual Task<> linger(Cpu& /*cpu*/) { return {}; }
  /// For a trace.
  [[nodiscard]] virtual std::string name() const { return "interrupt"; }

  Irq* next = nullptr;
  bool pending = false;
  bool lingers = false;
  CpuMode mode = CpuMode::hardirq;  ///< For a trace.

 protected:
  ~Irq() = default;
};

enum class Softirq : std::uint8_t { net_tx = 1, net_rx = 2 };

using CpuTimes = EnumArray<CpuMode, Duration, kCpuModeNames.size()>;

/// What a CPU has been asked to do, before noise and a busy sibling stretch it.
struct Spending {
  EnumArray<Step, Duration, kSteps> steps{};
  Duration work{};       ///< The apps' own.
  Duration lock_wait{};  ///< While another CPU held it.
  Duration stall{};

  void add(const Spending& other, int sign = 1) {
    for (std::size_t step = 0; step < kSteps; ++step) steps[step] += sign * other.steps[step];
    work += sign * other.work;
    lock_wait += sign * other.lock_wait;
    stall += sign * other.stall;
  }
};

inline Duration in_threads(const CpuTimes& times) {
  return times[CpuMode::kernel] + times[CpuMode::user] + times[CpuMode::polling];
}

class Cpu {
 public:
  Cpu(Machine& machine, int id, const NoiseTable& noise);
  /// Once all of the machine's CPUs exist.
  void join(ClockDomain& domain) { domain_ = &domain; }
  /// Costs that begin from now on take their time at this clock.
  void set_clock(Frequency clock);
  [[nodiscard]] Frequency clock() const { return clock_; }
  [[nodiscard]] Time clock_holds_until() const { return domain_->holds_until(); }

  [[nodiscard]] Machine& machine() const { return machine_; }
  /// So that a Task can take a CPU first.
  operator FramePool&() const { return machine_.frames; }
  [[nodiscard]] Time now() const { return engine_.now(); }
  /// It is idle, and has not begun to wake.
  [[nodiscard]] bool stays_idle() const { return idle_ && !timer_.armed(); }
  [[nodiscard]] std::int16_t id() const { return id_; }
  [[nodiscard]] int node() const { return node_; }
  /// Its last-level cache.
  [[nodiscard]] int llc() const { return llc_; }
  /// The other thread of its core, or null.
  [[nodiscard]] const Cpu* sibling() const { return sibling_; }
  /// Time in each mode since time zero.
  [[nodiscard]] CpuTimes times() const;
  [[nodiscard]] Residency residency() const;
  /// While it is idle: the state that it is in by now.
  [[nodiscard]] CState idle_state() const { return governor_.state_after(time_in_state()); }

  // For observers.

  /// What its time goes to, beyond the usual work of the interrupt or thread that it is running.
  enum class Detail : std::uint8_t { none, user, spin, overhead, idle_exit };
  /// Between events.
  [[nodiscard]] Detail detail() const;
  /// Null while it is idle, or in an interrupt or a softirq, ksoftirqd's included.
  [[nodiscard]] const Thread* running_thread() const {
    const Thread* thread = idle_ || in_hardirq_ || in_softirq_ ? nullptr : run_queue_.current();
    return thread == &ksoftirqd_ ? nullptr : thread;
  }
  [[nodiscard]] bool idle() const { return idle_; }
  [[nodiscard]] Time idle_since() const { return idle_since_; }
  MachineObserver* observer = nullptr;

  // For the software that is running here.

  /// A cost's mean, or a sample if it is a histogram.
  [[gnu::always_inline]] Duration draw(const Price& price) {
    return price.fixed >= 0s ? price.fixed : sample(price);
  }
  /// This and the next three enter the time in `spending`, so the caller must spend or refund it.
  [[gnu::always_inline]] Duration draw(Step step) { return enter(step, quote(step)); }
  Duration draw(Step step, double share) { return enter(step, scaled(quote(step), share)); }
  Duration time_for(Step step, std::int64_t count) {
    return enter(step, (*prices_)[step].times(count));
  }
  /// The extra time to touch what CPU `writer` wrote last.
  [[gnu::always_inline]] Duration fetch_from(int writer) {
    const Duration time = fetch_times_[writer + 1L];
    return likely(time >= 0s) ? enter(Step::remote_core, time) : sample_fetch(writer);
  }
  /// Returns that time.
  Duration refund(Step step, Duration time) { return -enter(step, -time); }
  [[nodiscard]] Duration mean(Step step) const { return (*prices_)[step].mean; }
  /// For a cost that may not come about: a draw that is entered only by charge().
  [[gnu::always_inline]] Duration quote(Step step) {
    const Duration time = fixed_[step];
    return likely(time >= 0s) ? time : sample(step);
  }
  [[gnu::always_inline]] Duration charge(Step step, Duration time) { return enter(step, time); }
  Spending spending;

  /// Work with the profile's noise.
  [[gnu::always_inline]] Pause spend(CpuMode mode, Duration time) {
    return likely(time != 0s) ? run_for(mode, stretch(time)) : Pause{};
  }
  [[gnu::always_inline]] Pause spend(Duration time) {
    if (time == 0s) [[unlikely]]
      return {};
    const Duration stretched = stretch(time);
    return run_for(running_->usual_mode, stretched);
  }
  [[gnu::always_inline]] Pause spend(Step step) {
    const Duration time = fixed_[step];
    return spend(enter(step, likely(time > 0s) ? time : quote(step)));
  }

  /// Work without noise.
  [[gnu::always_inline]] Pause spend_exactly(CpuMode mode, Duration time) {
    return occupy(mode, beside_sibling(time));
  }

  /// Holds the CPU for exactly this long.
  [[gnu::always_inline]] Pause occupy(CpuMode mode, Duration time) {
    return time == 0s ? Pause{} : run_for(mode, time);
  }

  /// Empty turns of a polling loop. The plain mode takes one. The fast mode takes as many as come
  /// before `deadline` or a poke(), so the caller must arrange a poke for whatever it looks at.
  Pause spin(Duration turn, Time deadline);
  /// Sleeps until the running thread is woken.
  [[gnu::flatten]] Pause sleep();

  void preempt_disable() { ++preempt_count_; }
  Pause preempt_enable() {
    --preempt_count_;
    return need_resched_ ? yield() : Pause{};
  }
  void local_bh_disable() { ++bh_count_; }
  Pause local_bh_enable() {
    --bh_count_;
    return softirq_window();
  }
  /// A short critical section has ended, such as a socket's lock: pending softirqs run now.
  Pause softirq_window() {
    if (softirqs_pending_ != 0) start_softirqs();
    return in_softirq_ || need_resched_ ? yield() : Pause{};
  }
  [[nodiscard]] bool need_resched() const { return need_resched_; }
  /// From an interrupt, or with bottom halves disabled.
  void raise_softirq(Softirq softirq) { softirqs_pending_ |= static_cast<unsigned>(softirq); }

  // For the softirq's coroutine, in kernel/softnet.cpp.

  /// It awaits this before anything else.
  Pause first_softirq() { return {&softirq_.resume_point}; }
  [[nodiscard]] bool softirqs_pending() const { return softirqs_pending_ != 0; }
  unsigned take_softirqs() { return std::exchange(softirqs_pending_, 0); }
  Duration wake_ksoftirqd();
  Pause end_softirq() {
    in_softirq_ = false;
    return yield();
  }

  // For the balancer and for cgroups.

  [[nodiscard]] const RunQueue& run_queue() const { return run_queue_; }
  /// available_idle_cpu: it has no thread, though it may be in an interrupt or a softirq.
  [[nodiscard]] bool available() const {
    return run_queue_.runnable().empty() && wakeups_pending_ == 0;
  }
  [[nodiscard]] bool holds(const Thread& thread) const {
    return std::ranges::count(run_queue_.runnable(), &thread) > 0;
  }
  /// Takes a thread that is not running off the run queue, with what is left of its cost.
  void give_up(Thread& thread);
  /// The reverse, for a thread whose CPU this is.
  void take_in(Thread& thread);

  // For hardware, timers and other CPUs.

  void on_tick();
  /// Its idle states have changed, so it is woken to choose again (wake_up_all_idle_cpus).
  void change_idle_states();

  [[gnu::flatten]] void raise_irq(Irq& irq);
  /// Ends a spin after its present turn.
  void poke() {
    if (spinning_) end_spin();
  }

 private:
  friend class Thread;

  struct TickIrq final : Irq {
    Duration enter(Cpu& cpu) override { return cpu.draw(Step::tick); }
    [[nodiscard]] std::string name() const override { return "tick"; }
  };

  /// The interrupt that asks a busy CPU to reschedule.
  struct RescheduleIpi final : Irq {
    Duration enter(Cpu& cpu) override;
    [[nodiscard]] std::string name() const override { return "reschedule IPI"; }
  };

  [[gnu::always_inline]] Duration enter(Step step, Duration time) {
    spending.steps[step] += time;
    return time;
  }

  [[nodiscard, gnu::always_inline]] Duration beside_sibling(Duration time) const {
    if (sibling_ == nullptr || sibling_->idle_) [[likely]]
      return time;
    return scaled(time, machine_.config.cpu.smt_slowdown);
  }

  [[gnu::always_inline]] Duration stretch(Duration time) {
    return beside_sibling(noise_.apply(time));
  }

  [[gnu::always_inline]] Pause run_for(CpuMode mode, Duration time) {
    times_[mode] += time;
    const Time end = engine_.now() + time;
    return engine_.try_skip(end) ? Pause{} : Pause{wait_until(mode, end)};
  }

  [[gnu::noinline, gnu::returns_nonnull]] std::coroutine_handle<>* wait_until(CpuMode mode,
                                                                              Time end);
  [[gnu::cold, gnu::noinline]] Duration sample(Step step);
  [[gnu::cold, gnu::noinline]] Duration sample(const Price& price);
  [[gnu::cold, gnu::noinline]] Duration sample_fetch(int writer);

  [[nodiscard]] Duration time_in_state() const { return std::max(now() - entered_at_, {}); }
  void on_timer();
  [[gnu::flatten, gnu::noinline]] void dispatch();
  // These three return whether the CPU can go on to something else.
  bool pay_remaining(Context& context);
  bool resume(Context& context);
  bool run(Context& context) { return pay_remaining(context) && resume(context); }
  void schedule();
  [[gnu::cold, gnu::noinline]] void send_off_threads();
  [[gnu::cold, gnu::noinline]] void park_throttled();
  [[gnu::cold, gnu::noinline]] bool park_if_throttled(Thread& thread);
  [[gnu::cold, gnu::noinline]] void leave_group(const Thread& thread);
  [[gnu::cold, gnu::noinline]] Duration migrate(Thread& thread);
  [[gnu::noinline]] void look_for_work();
  /// Enters what is left of a thread's cost in this CPU's times, or with -1 takes it out.
  void enter_remaining(const Thread& thread, int sign);
  void interrupt();
  [[gnu::flatten, gnu::noinline]] void leave_idle();
  [[gnu::noinline]] void end_spin();
  Pause yield() { return {&std::exchange(running_, nullptr)->resume_point}; }

  bool make_runnable(Thread& thread);
  [[gnu::flatten]] void wake_from_outside(Thread& thread);

  Task<> run_hardirqs(Cpu& self);
  Task<> run_ksoftirqd(Cpu& self);
  void start_softirqs();

  Machine& machine_;
  Engine& engine_;
  std::int16_t id_;
  int node_;
  int llc_;
  Frequency clock_;
  const Prices* prices_ = nullptr;
  EnumArray<Step, Duration, kSteps> fixed_{};  ///< Of each of those: a copy is a pointer closer.
  const Cpu* sibling_ = nullptr;
  std::vector<Duration> fetch_times_;  ///< By writer, from -1 for none. May be Price::kVaries.
  Random random_;
  Noise noise_;
  CpuTimes times_{};  ///< A cost is entered in full when it begins.

  Timer timer_;  ///< The end of the running cost, or of the exit from idle.
  Context* running_ = nullptr;
  Context overhead_{CpuMode::kernel};  ///< Context switches and cold caches.
  Context hardirq_{CpuMode::hardirq};
  Context softirq_{CpuMode::softirq};

  Fifo<Irq> irqs_;
  bool in_hardirq_ = false;
  bool in_softirq_ = false;
  unsigned softirqs_pending_ = 0;
  int bh_count_ = 0;
  int preempt_count_ = 0;

  RunQueue run_queue_;
  Thread* last_thread_ = nullptr;
  Duration billed_{};  ///< To the threads before that one.
  bool need_resched_ = false;
  std::vector<std::pair<Thread*, Cpu*>> leaving_;  ///< They move at the next schedule().
  int wakeups_pending_ = 0;                        ///< Of threads that have chosen this CPU.
  bool rescheduling_ = false;  ///< Its own software is about to choose a thread anyway.
  TickIrq tick_irq_;
  RescheduleIpi reschedule_ipi_;
  Thread ksoftirqd_;

  bool idle_ = true;
  Time idle_since_{};
  Time entered_at_{};  ///< The end of costs.idle_loop.
  IdleGovernor governor_;
  /// Time halted in each state. Leaving C3 or C6 counts, and is entered in full when it begins.
  std::array<Duration, kCStates> halted_{};
  CState last_state_{};
  ClockDomain* domain_ = nullptr;
  bool ramps_;
  double warmth_lost_per_ps_;

  bool spinning_ = false;
  Time spin_start_{};
  Duration spin_turn_{};

  std::array<Task<>, 2> tasks_;
};

}  // namespace nicsim
