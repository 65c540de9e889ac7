#pragma once

#include <coroutine>
#include <string>

#include "base/engine.hpp"
#include "base/task.hpp"

namespace nicsim {

class Cpu;

enum class CpuMode : std::uint8_t { hardirq, softirq, kernel, user, polling, idle };
inline constexpr auto kCpuModeNames =
    std::to_array<std::string_view>({"hardirq", "softirq", "kernel", "user", "polling", "idle"});

/// One line of execution that a CPU can run and set aside.
struct Context {
  explicit Context(CpuMode usual) : usual_mode(usual), mode(usual) {}

  CpuMode usual_mode;
  CpuMode mode;          ///< Of the cost that it is spending.
  Duration remaining{};  ///< Of that cost, while it is preempted.
  std::coroutine_handle<> resume_point = std::noop_coroutine();
};

/// A task pinned to one CPU. It is asleep at first.
class Thread : public Context {
 public:
  /// A priority above zero is SCHED_FIFO.
  Thread(Cpu& cpu, int priority, std::string name);

  [[nodiscard]] Cpu& cpu() const { return cpu_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool asleep() const { return asleep_; }

  /// Its coroutine awaits this before anything else.
  Pause first_run() { return {&resume_point}; }

  /// try_to_wake_up. Returns the waker's CPU time.
  Duration wake(Cpu& waker);
  /// A wake-up that no CPU pays for. Nothing else wakes it before then.
  void wake_at(Time when);

  Thread* next = nullptr;  ///< In the queue on which it sleeps.

 private:
  friend class Cpu;
  friend class RunQueue;

  void on_wake_timer();

  Cpu& cpu_;
  int priority_;
  bool asleep_ = true;
  Timer wake_timer_;
  Duration vruntime_{};
  Duration deadline_{};
  Duration lag_{};
  std::string name_;
};

}  // namespace nicsim
