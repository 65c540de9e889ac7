#include "wire/dispatcher.hpp"

namespace nicsim {

Dispatcher::Dispatcher(Engine& engine, Ledger& ledger, Stream& stream, bool from_call,
                       Sender sender)
    : engine_(engine),
      ledger_(ledger),
      stream_(stream),
      traffic_(stream.traffic),
      from_call_(from_call),
      sender_(std::move(sender)),
      timer_(engine, EventClass::traffic, this, Timer::Calls<&Dispatcher::on_timer>{}),
      retries_(engine, [this](Flow& flow) { free_slot(flow); }) {
  const bool closed = traffic_.pattern == Pattern::closed_loop;
  timer_.set(closed ? Time{traffic_.start} : stream.schedule.next().at);
  if (traffic_.outstanding == kAutoCount) return;
  ledger.observe(stream.index, [this](const Message& message, Time /*when*/, bool lost) {
    if (lost) {
      retries_.add(engine_.now() + traffic_.retry, message.flow->index, *message.flow);
    } else {
      free_slot(*message.flow);
    }
  });
}

void Dispatcher::on_timer() {
  if (traffic_.pattern == Pattern::closed_loop) {
    for (int round = 0; round < traffic_.outstanding; ++round) {
      for (int flow = 0; flow < traffic_.flows; ++flow) next_in_loop(stream_.flow(flow));
    }
    return;
  }
  while (behind() && unsent_ < (from_call_ ? kMaxUnsentFromCall : kMaxUnsent)) {
    const Schedule::Due due = stream_.schedule.next();
    offer(stream_.take(), due.payload, due.at);
  }
  if (!behind()) timer_.set(stream_.schedule.next().at);
}

void Dispatcher::reschedule() {
  if (traffic_.has_rate() && !behind()) timer_.set(stream_.schedule.next().at);
}

void Dispatcher::on_sent(Message& message) {
  if (from_call_) message.origin = message.stamped = engine_.now();
  // Topping up in bulk saves an event for each message.
  const int low = from_call_ ? kMaxUnsentFromCall - 8 : kMaxUnsent - 256;
  if (--unsent_ <= low && !timer_.armed() && behind()) timer_.set(engine_.now());
}

void Dispatcher::inject(int flow, int payload) {
  offer(stream_.flow(flow), payload, engine_.now());
}

void Dispatcher::offer(Flow& flow, int payload, Time due) {
  Message* message = ledger_.open(flow, payload, due, from_call_ ? engine_.now() : due);
  ++offered_;
  ++unsent_;
  if (flow.outstanding == traffic_.outstanding) {
    flow.waiting.push(message);
    return;
  }
  if (traffic_.outstanding != kAutoCount) ++flow.outstanding;
  sender_(message);
}

void Dispatcher::free_slot(Flow& flow) {
  if (Message* message = flow.waiting.pop()) {
    sender_(message);
    return;
  }
  --flow.outstanding;
  if (traffic_.pattern == Pattern::closed_loop) next_in_loop(flow);
}

void Dispatcher::next_in_loop(Flow& flow) {
  if (engine_.now() < Time{traffic_.stop} && (traffic_.count == 0 || offered_ < traffic_.count)) {
    offer(flow, stream_.schedule.draw_payload(), engine_.now());
  }
}

}  // namespace nicsim
