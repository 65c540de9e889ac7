#include "app/worker.hpp"

#include "wire/schedule.hpp"

namespace nicsim {
namespace {

std::unique_ptr<Sender> make_sender(const Caller& caller) {
  if (caller.app.is_tcp()) return make_tcp_sender(caller);
  return caller.app.socket == SocketKind::udp ? make_udp_sender(caller) : make_raw_sender(caller);
}

/// Takes out the requests that a program outside the model answers.
PacketQueue take_unanswered(PacketQueue& packets) {
  PacketQueue outside;
  for (int left = packets.size(); left > 0; --left) {
    Packet* packet = packets.pop();
    (packet->flow->traffic->replied ? packets : outside).push(packet);
  }
  return outside;
}

}  // namespace

Worker::Worker(Stack& stack, int app_index, int index, Socket& socket,
               std::function<void(const Message&)> on_sent)
    : machine_(stack.machine),
      app_(machine_.config.apps[app_index]),
      socket_(socket),
      thread_(machine_.cpu(app_.cpus[index]), app_.priority,
              app_.name + '/' + std::to_string(index)),
      sender_(make_sender({stack, app_, app_index, index, thread_})),
      on_sent_(std::move(on_sent)),
      random_(machine_.random("app." + app_.name + "." + std::to_string(index))),
      busy_poll_{.budget = app_.busy_poll_budget,
                 .prefer = app_.prefer_busy_poll,
                 .done = [this] { return has_work(); },
                 .pokes = &socket.readers.spinners},
      works_(app_.kind == AppKind::sink && app_.work.mean > 0s),
      next_stall_(app_.stall.length > 0s ? Time{app_.stall.every} : kNever),
      task_(run(thread_.cpu())) {
  thread_.wake_at(Time{});
}

Task<> Worker::run(Cpu& cpu) {
  co_await thread_.first_run();
  const bool responds = app_.kind == AppKind::echo || app_.kind == AppKind::forward;
  const bool polls = app_.wait == Wait::spin || app_.busy_polls() || app_.is_xsk();
  const CpuMode read_mode = socket_.mapped() ? CpuMode::user : CpuMode::kernel;
  for (;;) {
    if (!outbox_.empty()) {
      co_await stall(cpu);
      co_await send_due(cpu);
      if (socket_.ready() == 0) continue;
    }
    bool in_call = false;  // A read that waits pays for its system call first.
    if (socket_.ready() == 0 || (app_.wait == Wait::epoll && events_ == 0)) {
      if (polls) {
        co_await poll_for_work(cpu);
      } else {
        co_await cpu.spend(machine_.costs.syscall);
      }
      while (!has_work()) {
        co_await socket_.readers.sleep(thread_);
        woke_at_ = machine_.now();
      }
      in_call = app_.wait != Wait::epoll;
      if (!in_call) co_await cpu.spend(report_events(cpu));
    }
    if (machine_.now() >= next_stall_) co_await stall(cpu);
    if (socket_.ready() == 0) continue;  // A message is due, or another thread was quicker.

    PacketQueue packets;
    co_await cpu.spend(read_mode, read(cpu, packets, in_call));
    if (!socket_.mapped()) co_await cpu.softirq_window();
    machine_.stamp(packets, Stage::recv);
    const int count = packets.size();
    if (responds) {
      co_await respond(cpu, packets);
    } else if (const int messages = finish(packets); works_) {
      co_await cpu.spend_exactly(CpuMode::user, work_time(messages));
    }
    socket_.release(count);
  }
}

Duration Worker::read(Cpu& cpu, PacketQueue& packets, bool in_call) {
  if (events_ > 0) --events_;
  Duration time = socket_.read(cpu, app_.batch, packets);
  if (!socket_.mapped() && !in_call) time += cpu.draw(machine_.costs.syscall);
  for (const Packet* packet = packets.front(); packet != nullptr; packet = packet->next) {
    machine_.stamp(*packet, Stage::socket, Lap{Stage::wakeup, woke_at_});
  }
  return time;
}

Task<> Worker::poll_for_work(Cpu& cpu) {
  const CostConfig& costs = machine_.costs;
  const bool spins = app_.wait == Wait::spin;
  const bool kicks = socket_.needs_wakeup() && !app_.busy_polls();
  if (!spins || kicks || app_.busy_polls()) co_await cpu.spend(costs.syscall);
  if (kicks) socket_.napi()->kick();

  if (Napi* napi = socket_.napi(); napi != nullptr && app_.busy_polls() && !has_work()) {
    // A spinning app polls once in each of its calls, which is taken as one loop without a limit.
    busy_poll_.deadline = spins ? kNever : machine_.now() + app_.busy_poll;
    co_await napi->busy_loop(cpu, busy_poll_);
    if (app_.wait == Wait::epoll && app_.prefer_busy_poll && !has_work()) {
      co_await napi->resume_irqs(cpu);
    }
  }

  // Each turn of a spin on an ordinary socket is a system call that fails.
  const Duration turn = costs.spin.mean + (socket_.mapped() ? 0s : costs.syscall.mean);
  while (spins && !has_work()) {
    socket_.readers.spinners.add(cpu);
    co_await cpu.spin(turn, kNever);
    socket_.readers.spinners.remove(cpu);
  }
}

// The end of epoll_wait.
Duration Worker::report_events(Cpu& cpu) {
  events_ = std::min(socket_.ready(), app_.max_events);
  const Duration time = machine_.costs.epoll.times(events_);
  const bool suspends = events_ > 0 && app_.prefer_busy_poll && socket_.napi() != nullptr;
  return suspends ? time + socket_.napi()->suspend_irqs(cpu) : time;
}

Task<> Worker::send_due(Cpu& cpu) {
  PacketQueue packets;
  while (packets.size() < app_.batch && !outbox_.empty()) {
    on_sent_(*outbox_.front());
    if (machine_.on_host && machine_.side == Side::peer) {
      outbox_.front()->origin = outbox_.front()->stamped = machine_.now();  // veth's send call.
    }
    packets.push(machine_.ledger.new_datagram(outbox_.pop()));
  }
  machine_.stamp(packets, Stage::send_wait);
  if (!works_) co_await cpu.spend_exactly(CpuMode::user, work_time(packets.size()));
  machine_.stamp(packets, Stage::work);
  co_await sender_->send(cpu, packets);
}

// The packets' journey ends here. Returns how many messages that was.
int Worker::finish(PacketQueue& packets) {
  int messages = 0;
  while (Packet* packet = packets.pop()) {
    if (!packet->tcp) ++messages;
    for (const Message* m = packet->messages; packet->tcp && m != nullptr; m = m->next) ++messages;
    machine_.ledger.deliver(*packet, machine_.now());
    machine_.ledger.free(packet);
  }
  return messages;
}

// Makes a received frame into one to send, as a reply if this is an echo.
void Worker::turn_round(Packet& packet) {
  Message& message = *packet.messages;
  if (app_.kind == AppKind::echo) {
    message.reply = true;
    if (!app_.reply.entries.empty()) message.payload = draw_size(app_.reply, random_);
    packet.payload = message.payload;
    packet.length = message.payload + kUdpHeaders;
  }
  packet.tapped = false;
}

Task<> Worker::respond(Cpu& cpu, PacketQueue& packets) {
  if (app_.await_reply > 0s) [[unlikely]] {
    PacketQueue outside = take_unanswered(packets);
    finish(outside);
    // A thread that slept here would pay for a wake-up that no echo has.
    const Time deadline = machine_.now() + app_.await_reply;
    while (packets.empty() && !has_work() && machine_.now() < deadline) {
      socket_.readers.spinners.add(cpu);
      co_await cpu.spin(machine_.costs.spin.mean, deadline);
      socket_.readers.spinners.remove(cpu);
    }
  }
  Ledger& ledger = machine_.ledger;
  PacketQueue out;
  while (Packet* packet = packets.pop()) {
    if (socket_.mapped() && packet->messages != nullptr) {
      out.push(packet);
      turn_round(*packet);
      continue;
    }
    while (Message* message = packet->messages) {
      packet->messages = message->next;
      message->truesize = 0;
      out.push(ledger.new_datagram(message));
      turn_round(*out.back());
    }
    ledger.free(packet);
  }
  if (out.empty()) co_return;
  co_await cpu.spend_exactly(CpuMode::user, work_time(out.size()));
  machine_.stamp(out, Stage::work);
  co_await sender_->send(cpu, out);
}

Pause Worker::stall(Cpu& cpu) {
  const Time now = machine_.now();
  if (now < next_stall_) return {};
  const Time start = now - (now.time_since_epoch() % app_.stall.every);
  next_stall_ = start + app_.stall.every;
  if (now >= start + app_.stall.length) return {};
  thread_.wake_at(start + app_.stall.length);
  return cpu.sleep();
}

Duration Worker::work_time(int messages) {
  if (app_.work_cv == 0 && app_.work.bins.empty()) return app_.work.mean * messages;
  Duration time{};
  for (int i = 0; i < messages; ++i) {
    const double factor = app_.work_cv == 0 ? 1 : lognormal_factor(random_, app_.work_cv);
    time += scaled(cpu().draw(app_.work), factor);
  }
  return time;
}

}  // namespace nicsim
