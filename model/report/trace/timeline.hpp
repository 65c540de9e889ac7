// One host's part of a trace: a track for each CPU, one for drops, and the depths of its queues.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "host/host.hpp"
#include "report/trace/chrome_json.hpp"

namespace nicsim {

class TcpSender;

/// It follows the host from time zero, so that it knows what is running when the window opens.
class Timeline final : MachineObserver {
 public:
  Timeline(Host& host, ChromeJson& out);
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;
  ~Timeline() { report_to(nullptr); }

  /// Shows the windows and the retransmissions of a connection's sender.
  void add_connection(const std::string& name, const TcpSender& sender);

  // Between events.
  void open_window();
  /// Notes what the CPUs are spending time on, and the depths that have changed.
  void look();
  void close_window();

 private:
  struct Slice {
    std::string_view category;
    std::string name;
  };
  struct Lane {
    Cpu* cpu;
    Track track;
    std::vector<Slice> open;                 ///< Outermost first.
    Cpu::Detail detail = Cpu::Detail::none;  ///< A slice within those, if it is not none.
    bool switching = false;                  ///< Its last event was a context switch.
  };
  struct Gauge {
    std::string name;
    std::string_view unit;
    std::function<std::int64_t()> read;
    std::int64_t shown = -1;
  };

  void begin_hardirq(const Cpu& cpu, const Irq& irq) override;
  void begin_softirq(const Cpu& cpu) override;
  void begin_poll(const Cpu& cpu, std::string_view nic, int queue) override;
  void end(const Cpu& cpu) override { pop(cpu); }
  void end_poll(const Cpu& cpu, int packets) override;
  void switch_to(const Cpu& cpu, const Thread* next) override;
  void wake(const Thread& thread, const Cpu* waker, Time when) override;
  void leave_idle(const Cpu& cpu, std::size_t cstate) override;
  void drop(Place place, Counter counter, int packets, Time when) override;

  void report_to(MachineObserver* observer);
  void add_gauges(const Host& host, const Node& node);
  void push(const Cpu& cpu, Slice slice);
  void pop(const Cpu& cpu, std::string_view arguments = {});
  /// The CPU's lane, with any detail ended.
  Lane& interrupt(const Cpu& cpu);
  void show_idle(const Lane& lane, const std::string& name);

  Machine& machine_;
  ChromeJson& out_;
  int process_;
  Track drops_;
  std::vector<Lane> lanes_;
  std::vector<Gauge> gauges_;
  std::map<const Thread*, std::int64_t> arrows_;  ///< Of wake-ups, until the thread runs.
  std::optional<Time> opened_at_;
};

}  // namespace nicsim
