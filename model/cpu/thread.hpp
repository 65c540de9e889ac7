#pragma once

#include <coroutine>
#include <string>
#include <vector>

#include "base/engine.hpp"
#include "base/task.hpp"

namespace nicsim {

class Bandwidth;
class Cpu;

enum class CpuMode : std::uint8_t { hardirq, softirq, kernel, user, polling, idle, steal };
inline constexpr auto kCpuModeNames = std::to_array<std::string_view>(
    {"hardirq", "softirq", "kernel", "user", "polling", "idle", "steal"});

/// One line of execution that a CPU can run and set aside.
struct Context {
  explicit Context(CpuMode usual) : usual_mode(usual), mode(usual) {}

  CpuMode usual_mode;
  CpuMode mode;          ///< Of the cost that it is spending.
  Duration remaining{};  ///< Of that cost, while it is preempted.
  std::coroutine_handle<> resume_point = std::noop_coroutine();
};

/// A task, which is asleep at first. It may be on another CPU after any co_await, so its code asks
/// for cpu() each time, and holds a Cpu& only while bottom halves or preemption are off.
class Thread : public Context {
 public:
  /// A priority above zero is SCHED_FIFO.
  Thread(Cpu& cpu, int priority, std::string name);

  /// A thread that is runnable is placed among the others anew.
  void set_priority(int priority, int nice);
  /// The scheduler may move it among these CPUs, and it leaves any other. Otherwise it is pinned.
  void allow(const std::vector<int>& cpus);
  void join(Bandwidth& group) { group_ = &group; }

  [[nodiscard]] bool floats() const { return !allowed_.empty(); }
  /// Whether the scheduler may move it there.
  [[nodiscard]] bool may_run_on(int cpu) const { return floats() && allowed_[cpu]; }
  [[nodiscard]] int weight() const { return weight_; }
  [[nodiscard]] Bandwidth* group() const { return group_; }
  /// Its cgroup has no time left on its CPU.
  [[nodiscard]] bool throttled() const;
  /// When it last ran.
  [[nodiscard]] Time warm_since() const { return warm_since_; }

  [[nodiscard]] Cpu& cpu() const { return *cpu_; }
  /// So that a Task can take a thread first.
  operator FramePool&() const { return frames_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool asleep() const { return asleep_; }
  /// In user and kernel mode, and polling, but not in the interrupts that fell on it.
  [[nodiscard]] Duration cpu_time() const;

  /// Its coroutine awaits this before anything else.
  Pause first_run() { return {&resume_point}; }

  /// try_to_wake_up. Returns the waker's CPU time.
  Duration wake(Cpu& waker);
  /// A wake-up that no CPU pays for. Nothing else wakes it before then.
  void wake_at(Time when);
  /// A sleeping thread will wake there. Any other leaves, with what is left of its cost, as soon
  /// as it can be preempted; software on its present CPU may not ask for that.
  void move_to(Cpu& cpu);

  Thread* next = nullptr;  ///< In the queue on which it sleeps.

 private:
  friend class Balancer;
  friend class Cpu;
  friend class RunQueue;

  static constexpr int kUsualWeight = 1024;

  /// calc_delta_fair
  [[nodiscard]] Duration virtual_time(Duration time) const {
    return likely(weight_ == kUsualWeight) ? time : time / weight_ * kUsualWeight;
  }
  [[gnu::noinline]] void choose_cpu(Cpu& waker);
  void on_wake_timer();
  void set_cpu(Cpu& cpu);

  Cpu* cpu_;
  FramePool& frames_;
  int priority_;
  int weight_ = kUsualWeight;
  std::vector<bool> allowed_;
  Bandwidth* group_ = nullptr;
  const Cpu* ran_on_;
  Cpu* expected_on_ = nullptr;  ///< While its wake-up is on the way there.
  Time warm_since_{};
  bool asleep_ = true;
  bool parked_ = false;  ///< Its virtual times then count from the run queue's least.
  Timer wake_timer_;
  Duration billed_{};
  Duration vruntime_{};
  Duration deadline_{};
  Duration lag_{};
  std::string name_;
};

}  // namespace nicsim
