#include "report/trace/tracer.hpp"

namespace nicsim {
namespace {

constexpr int kConnectionsShown = 8;

}  // namespace

Tracer::Tracer(World& world, const TraceOptions& options, Time end)
    : world_(world),
      options_(options),
      start_(options.start.value_or(Time{world.config.run.warmup})),
      end_(std::min(options.end, end)),
      out_(options) {
  check_window(end);
  if (options.max_events < 1) throw InputError("trace: the limit on events must be at least 1");
  for (Host* host : world.hosts()) {
    timelines_.emplace_back(*host, out_);
    for (const Nic* nic : host->nics()) receivers_.push_back(&nic->rx);
  }
  for (int stream = 0; stream < std::ssize(world.config.traffic); ++stream) add_connections(stream);
}

void Tracer::check_window(Time end) const {
  if (start_ >= Time{} && start_ < end_) return;
  const bool known = !world_.config.run.automatic || end == world_.engine.now();
  throw InputError("trace: the window must start before it ends, and before the run does" +
                   (known ? " at " + std::to_string((end - Time{}) / 1us) + "us" : ""));
}

// Those of a peer that has no host of its own go with the host's.
void Tracer::add_connections(int stream) {
  const TrafficConfig& traffic = world_.config.traffic[stream];
  for (int flow = 0; traffic.tcp && flow < std::min(traffic.flows, kConnectionsShown); ++flow) {
    const std::string name = traffic.name + '/' + std::to_string(flow);
    if (traffic.transmitted) {
      timelines_.front().add_connection(name, world_.tcp_sender(stream, flow, false));
    }
    if (!traffic.host_sends) {
      timelines_.back().add_connection("peer " + name, world_.tcp_sender(stream, flow, true));
    }
  }
}

Time Tracer::next_instant() const {
  Time next = world_.engine.next_deadline();
  for (const NicReceiver* receiver : receivers_) next = std::min(next, receiver->next_step());
  return next;
}

void Tracer::follow_to(Time time) {
  if (timelines_.empty() || time < start_) return;
  if (!std::exchange(open_, true)) {
    // As with the warm-up, what happens at the window's first instant is before it, unless at zero.
    if (start_ > Time{}) world_.advance_to(start_);
    for (Timeline& timeline : timelines_) timeline.open_window();
  }
  const Time until = std::min(time, end_);
  do {
    world_.advance_to(std::min(next_instant(), until));
    for (Timeline& timeline : timelines_) timeline.look();
    out_.flush_if_full();
    if (world_.engine.now() == end_ || out_.events() >= options_.max_events) {
      finish();
      return;
    }
  } while (world_.engine.now() < until);
}

void Tracer::end_now() {
  if (timelines_.empty()) return;
  end_ = world_.engine.now();
  check_window(end_);
  finish();
}

void Tracer::finish() {
  const Time now = world_.engine.now();
  for (Timeline& timeline : timelines_) timeline.close_window();
  timelines_.clear();
  if (now < end_) out_.mark(now, "cut at " + std::to_string(options_.max_events) + " events");
  out_.finish();
  if (now < end_ && options_.on_cut) options_.on_cut(now);
}

}  // namespace nicsim
