#include "report/trace/timeline.hpp"

#include "socket/tcp/sender.hpp"

namespace nicsim {
namespace {

constexpr int kTracksPerHost = 10'000;

std::string packets_argument(int packets) { return R"("packets":)" + std::to_string(packets); }

/// Its category and its name.
std::pair<std::string_view, std::string_view> describe(Cpu::Detail detail, bool switching) {
  if (detail == Cpu::Detail::user) return {"user", "user"};
  if (detail == Cpu::Detail::spin) return {"polling", "spin"};
  if (detail == Cpu::Detail::idle_exit) return {"idle", "idle exit"};
  return {"kernel", switching ? "context switch" : "cold caches"};
}

}  // namespace

Timeline::Timeline(Host& host, ChromeJson& out)
    : machine_(host.machine),
      out_(out),
      process_(machine_.studied() ? 1 : 2),
      drops_{process_, ((process_ + 1) * kTracksPerHost) - 1} {
  out_.name_process(process_, machine_.studied() ? "host" : "peer");
  out_.name_track(drops_, "drops");
  for (int id = 0; id < machine_.config.cpu.cores; ++id) {
    Cpu& cpu = machine_.cpu(id);

    lanes_.push_back({.cpu = &cpu, .track = {process_, (process_ * kTracksPerHost) + id}});
    out_.name_track(lanes_.back().track, "CPU " + std::to_string(id));
  }
  for (const Node& node : host.nodes()) add_gauges(host, node);
  report_to(this);
}

void Timeline::report_to(MachineObserver* observer) {
  machine_.observer = observer;
  for (const Lane& lane : lanes_) lane.cpu->observer = observer;
}

void Timeline::add_gauges(const Host& host, const Node& node) {
  const bool root = &node == &host.nodes().front();
  const auto add = [&](const std::string& name, const auto& queue) {
    gauges_.push_back(
        {(root ? "" : "peer ") + name, "packets", [&queue] { return queue.queued(); }});
  };
  for (const auto& device : node.netns.devices()) {
    for (int q = 0; q < device->config.queues; ++q) {
      const std::string name = device->queue(q).napi.name();
      add("rx ring " + name, device->queue(q));
      if (q < std::ssize(device->qdiscs())) add("qdisc " + name, *device->qdiscs()[q]);
    }
  }
  for (const Lane& lane : lanes_) {
    if (root) add("backlog CPU " + std::to_string(lane.cpu->id()), host.stack.softnet(*lane.cpu));
  }
  for (std::size_t i = 0; i < node.apps().size(); ++i) {
    for (int n = 0; const auto& socket : node.apps()[i].sockets()) {
      add("socket " + node.netns.config.apps[i].name + '/' + std::to_string(n++), *socket);
    }
  }
}

void Timeline::add_connection(const std::string& name, const TcpSender& sender) {
  const SendState& tcp = sender.state();
  gauges_.push_back({"cwnd " + name, "segments", [&tcp] { return tcp.cwnd; }});
  gauges_.push_back({"in flight " + name, "segments", [&tcp] { return tcp.board.in_flight(); }});
  gauges_.push_back(
      {"receive window " + name, "bytes", [&sender] { return sender.peer_window(); }});
  gauges_.push_back({"retransmitted " + name, "segments", [&sender] { return sender.repeated(); }});
}

void Timeline::open_window() {
  opened_at_ = machine_.now();
  for (const Lane& lane : lanes_) {
    for (const Slice& slice : lane.open) {
      out_.begin(lane.track, machine_.now(), slice.category, slice.name, R"("began_earlier":true)");
    }
  }
  look();
}

void Timeline::look() {
  for (Lane& lane : lanes_) {
    const Cpu::Detail detail = lane.cpu->detail();
    if (detail == lane.detail) continue;
    const auto [category, name] = describe(detail, lane.switching);
    interrupt(*lane.cpu).detail = detail;
    if (detail != Cpu::Detail::none) out_.begin(lane.track, machine_.now(), category, name);
  }
  for (Gauge& gauge : gauges_) {
    const std::int64_t depth = gauge.read();
    // A queue that stays empty gets no track.
    if (depth == std::max<std::int64_t>(gauge.shown, 0)) continue;
    if (gauge.shown < 0 && machine_.now() > opened_at_) {
      out_.counter(process_, opened_at_.value_or(Time{}), gauge.name, gauge.unit, 0);
    }
    out_.counter(process_, machine_.now(), gauge.name, gauge.unit, depth);
    gauge.shown = depth;
  }
}

void Timeline::close_window() {
  for (const Lane& lane : lanes_) {
    const bool asleep = lane.cpu->idle() && lane.detail != Cpu::Detail::idle_exit;
    interrupt(*lane.cpu);
    if (asleep) show_idle(lane, "idle");
    while (!lane.open.empty()) pop(*lane.cpu, R"("ends_later":true)");
  }
}

Timeline::Lane& Timeline::interrupt(const Cpu& cpu) {
  Lane& lane = lanes_[cpu.id()];
  if (std::exchange(lane.detail, Cpu::Detail::none) != Cpu::Detail::none) {
    out_.end(lane.track, machine_.now());
  }
  lane.switching = false;
  return lane;
}

void Timeline::push(const Cpu& cpu, Slice slice) {
  Lane& lane = interrupt(cpu);
  if (opened_at_) out_.begin(lane.track, machine_.now(), slice.category, slice.name);
  lane.open.push_back(std::move(slice));
}

void Timeline::pop(const Cpu& cpu, std::string_view arguments) {
  Lane& lane = interrupt(cpu);
  if (opened_at_) out_.end(lane.track, machine_.now(), arguments);
  lane.open.pop_back();
}

void Timeline::begin_hardirq(const Cpu& cpu, const Irq& irq) {
  push(cpu, irq.mode == CpuMode::steal ? Slice{"steal", "steal"}
                                       : Slice{"hardirq", "irq " + irq.name()});
}

void Timeline::begin_softirq(const Cpu& cpu) { push(cpu, {"softirq", "softirq"}); }

void Timeline::begin_poll(const Cpu& cpu, std::string_view nic, int queue) {
  push(cpu, {"poll", queue == kBacklog ? "poll backlog"
                                       : "poll " + std::string(nic) + '-' + std::to_string(queue)});
}

void Timeline::end_poll(const Cpu& cpu, int packets) { pop(cpu, packets_argument(packets)); }

void Timeline::switch_to(const Cpu& cpu, const Thread* next) {
  Lane& lane = lanes_[cpu.id()];
  if (!lane.open.empty()) pop(cpu);
  if (next == nullptr) return;
  push(cpu, {"thread", next->name()});
  lane.switching = true;
  if (const auto arrow = arrows_.extract(next)) {
    out_.end_arrow(lane.track, machine_.now(), arrow.mapped());
  }
}

void Timeline::wake(const Thread& thread, const Cpu* waker, Time when) {
  if (!opened_at_) return;
  const Track track = waker != nullptr ? interrupt(*waker).track : lanes_[thread.cpu().id()].track;
  if (waker != nullptr) arrows_[&thread] = out_.begin_arrow(track, when);
  // A sleep that is to end later shows as the gap between the thread's slices.
  if (when > machine_.now()) return;
  out_.instant(track, when, "wake", "wake " + thread.name(),
               R"("cpu":)" + std::to_string(thread.cpu().id()));
}

void Timeline::leave_idle(const Cpu& cpu, std::size_t cstate) {
  if (opened_at_) show_idle(interrupt(cpu), "idle C" + std::string(kCStateNames[cstate].substr(1)));
}

void Timeline::show_idle(const Lane& lane, const std::string& name) {
  out_.begin(lane.track, std::max(lane.cpu->idle_since(), opened_at_.value_or(Time{})), "idle",
             name);
  out_.end(lane.track, machine_.now());
}

void Timeline::drop(Place place, Counter counter, int packets, Time when) {
  if (!opened_at_) return;
  out_.instant(drops_, when, "drop",
               "drop " + std::string(kPlaceNames[static_cast<std::size_t>(place)]),
               packets_argument(packets) + R"(,"counter":")" +
                   std::string(kCounterNames[static_cast<std::size_t>(counter)]) + '"');
}

}  // namespace nicsim
