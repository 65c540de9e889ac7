// Where packets wait and what each thread is doing, seen at each of the history's moments, as a
// sampling profiler would. The report finds the bottleneck from it. It costs the packet path
// nothing.
#pragma once

#include <vector>

#include "config/app.hpp"
#include "cpu/thread.hpp"
#include "socket/tcp/sender.hpp"

namespace nicsim {

class Napi;
class Node;

/// The share of the moments at which something was so, or the mean of a number.
class Mean {
 public:
  void add(double sample) {
    sum_ += sample;
    ++samples_;
  }
  void add(bool so) { add(so ? 1.0 : 0.0); }
  [[nodiscard]] double operator()() const { return samples_ > 0 ? sum_ / samples_ : 0; }

 private:
  double sum_ = 0;
  double samples_ = 0;
};

struct QueueSurvey {
  Mean length;
  Mean occupied;

  void add(int packets) {
    length.add(static_cast<double>(packets));
    occupied.add(packets > 0);
  }
};

struct CpuSurvey {
  struct Runner {
    const Thread* thread;  ///< Null for softirqs and interrupts.
    int moments;
  };

  int moments = 0;
  std::vector<Runner> runners;
  QueueSurvey backlog;
};

struct WorkerSurvey {
  const AppConfig* app = nullptr;
  const Thread* thread = nullptr;
  const Napi* busy_polls = nullptr;
  QueueSurvey socket;
  QueueSurvey outbox;
  Mean runnable;      ///< With something to do, whether it has the CPU or not.
  Mean kept_waiting;  ///< Runnable, while something else has the CPU.
  Mean throttled;     ///< By its cgroup, with something to do.
  Mean relay_busy;    ///< Its VPN's relay was awake.
  Mean blocked;       ///< With something to do, but asleep or spinning in a send, or stalled.
};

struct DeviceSurvey {
  struct Queue {
    const Napi* napi = nullptr;
    QueueSurvey ring;
    Mean tx_stopped;
  };

  std::vector<Queue> queues;
  QueueSurvey to_send;  ///< In all of its transmit rings.
  Mean shaped;          ///< A qdisc held packets that the driver would have taken.
  Mean pcie_writing;
  Mean pcie_reading;
};

/// The host's namespace, or a mirror's.
struct NodeSurvey {
  std::vector<CpuSurvey> cpus;  ///< Empty if it shares the host's.
  std::vector<DeviceSurvey> devices;
  std::vector<WorkerSurvey> workers;

  void add(const Node& node, bool own_cpus);
  /// Its devices may have more queues, or fewer.
  void fit(const Node& node);
};

/// How often each limit held up some connection of a stream, at one end.
using TcpSurvey = EnumArray<TcpLimit, Mean, kTcpLimits>;

struct Survey {
  NodeSurvey host;
  NodeSurvey peer;
  std::vector<TcpSurvey> host_tcp;  ///< By stream.
  std::vector<TcpSurvey> peer_tcp;
};

}  // namespace nicsim
