#include "app/worker.hpp"

#include "socket/polled_ports.hpp"
#include "socket/uring.hpp"
#include "wire/schedule.hpp"

namespace nicsim {
namespace {

std::int64_t payload_of(const PacketQueue& packets) {
  std::int64_t bytes = 0;
  for (const Packet* each = packets.front(); each != nullptr; each = each->next)
    bytes += each->payload;
  return bytes;
}

int messages_in(const PacketQueue& packets) {
  int messages = 0;
  for (const Packet* each = packets.front(); each != nullptr; each = each->next)
    messages += each->tcp ? each->message_count() : each->segments;
  return messages;
}

/// Takes out the requests that a program outside the model answers.
PacketQueue take_unanswered(PacketQueue& packets) {
  PacketQueue outside;
  for (int left = packets.size(); left > 0; --left) {
    Packet* packet = packets.pop();
    (packet->hop().answered ? packets : outside).push(packet);
  }
  return outside;
}

}  // namespace

std::unique_ptr<Sender> make_sender(const Caller& caller) {
  if (caller.app.is_tcp()) return make_tcp_sender(caller);
  return caller.app.socket == SocketKind::udp ? make_udp_sender(caller) : make_raw_sender(caller);
}

void configure_thread(Thread& thread, const AppConfig& app, int index) {
  Machine& machine = thread.cpu().machine();
  thread.set_priority(app.priority, app.nice);
  if (app.allowed.empty()) {
    thread.move_to(machine.cpu(app.cpus[index]));
  } else {
    thread.allow(app.allowed);
  }
  if (app.cpu_quota > 0s && app.priority == 0) thread.join(machine.cgroup_of(app));
}

std::unique_ptr<Thread> make_thread(const Caller& caller) {
  const AppConfig& app = caller.app;
  Machine& machine = caller.netns.machine;
  auto thread = std::make_unique<Thread>(machine.cpu(app.cpus[caller.thread_index]), app.priority,
                                         app.name + '/' + std::to_string(caller.thread_index));
  configure_thread(*thread, app, caller.thread_index);
  return thread;
}

Worker::Worker(const Caller& caller, Thread& thread, Socket& socket, OnSent on_sent)
    : machine_(thread.cpu().machine()),
      app_(caller.app),
      socket_(socket),
      ports_(dynamic_cast<PolledPorts*>(&socket)),
      thread_(thread),
      sender_(ports_ != nullptr ? ports_->sender() : make_sender(caller)),
      on_sent_(std::move(on_sent)),
      random_(caller.netns.random("app." + app_.name + "." + std::to_string(caller.thread_index))),
      busy_poll_{.done = [this] { return has_work(); }, .pokes = &socket.readers.spinners},
      work_(app_.work, app_.work_cv, random_, thread.cpu().clock()),
      work_after_(app_.work_after, app_.work_cv, random_, thread.cpu().clock()),
      work_on_waking_(app_.work_on_waking, app_.work_cv, random_, thread.cpu().clock()),
      work_per_byte_(app_.work_per_byte, 0, random_, thread.cpu().clock()),
      work_per_connection_(app_.work_per_connection, 0, random_, thread.cpu().clock()),
      reads_plainly_(socket.mapped() || (app_.io == Io::syscall && !app_.exact_reads)),
      task_(app_.kind == AppKind::compute ? compute(thread) : run(thread)) {
  reconfigure();
  thread_.wake_at(Time{});
}

void Worker::reconfigure() {
  busy_poll_.budget = app_.busy_poll_budget;
  busy_poll_.prefer = app_.prefer_busy_poll;
  if (app_.wait != Wait::spin || !app_.busy_polls()) {
    busy_poll_.deadline = std::min(busy_poll_.deadline, machine_.now() + app_.busy_poll);
  }
  polls_ = app_.wait == Wait::spin || app_.busy_polls() || app_.is_xsk();
  for (Work* work : {&work_, &work_after_, &work_on_waking_}) work->reconfigure(app_.work_cv);
  for (Work* work : {&work_per_byte_, &work_per_connection_}) work->reconfigure(0);
  works_on_stream_ = work_per_byte_.any() || work_per_connection_.any();
  works_ = app_.kind == AppKind::sink && work_.any();
  only_reads_ =
      app_.kind == AppKind::sink && !works_ && !works_on_stream_ && !work_on_waking_.any();
  const auto& [length, every] = app_.stall;
  const Time next = machine_.now() + every - (machine_.now().time_since_epoch() % every);
  next_stall_ = length > 0s ? std::min(next_stall_, next) : kNever;
  sender_->reconfigure();
  socket_.readers.spinners.poke();
}

// app.stall gives it a duty cycle.
Task<> Worker::compute(Thread& thread) {
  co_await thread.first_run();
  for (;;) {
    co_await stall(thread.cpu());
    // Short turns, so that a thread that has had to wait does not work through its next pause.
    const Duration turn = std::clamp<Duration>(next_stall_ - machine_.now(), 1ns, 100us);
    thread.cpu().spending.work += turn;
    co_await thread.cpu().occupy(CpuMode::user, turn);
  }
}

Task<> Worker::work_on_stream(Thread& thread, std::int64_t bytes) {
  co_await work_per_connection_.run(thread, socket_.take_opened());
  co_await work_per_byte_.run_for_bytes(thread, bytes);
}

Task<> Worker::run(Thread& thread) {
  co_await thread.first_run();
  const bool responds = app_.replies() || app_.kind == AppKind::forward;
  const CpuMode read_mode = socket_.mapped() ? CpuMode::user : CpuMode::kernel;
  for (bool cold = false;;) {
    if (!outbox_.empty()) [[unlikely]] {
      co_await stall(thread.cpu());
      co_await send_due(thread);
      if (socket_.ready() == 0) continue;
    }
    bool in_call = false;  // A read that waits pays for its system call first.
    if (socket_.ready() == 0 || (app_.wait == Wait::epoll && events_ == 0)) [[unlikely]] {
      if (polls_) {
        co_await poll_for_work(thread);
      } else {
        co_await thread.cpu().spend(enter_wait(thread.cpu()));
      }
      while (!has_work()) {
        co_await socket_.readers.sleep(thread);
        woke_at_ = machine_.now();
        cold = work_on_waking_.any();
      }
      in_call = app_.wait != Wait::epoll;
      if (!in_call) co_await thread.cpu().spend(report_events(thread.cpu()));
    }
    if (thread.cpu().now() >= next_stall_) [[unlikely]]
      co_await stall(thread.cpu());
    if (socket_.ready() == 0) continue;  // A message is due, or another thread was quicker.

    PacketQueue packets;
    co_await thread.cpu().spend(read_mode, read(thread.cpu(), packets, in_call));
    if (!socket_.mapped()) co_await thread.cpu().softirq_window();
    const int count = packets.size();
    if (only_reads_ && !cold) {
      finish(packets);
      socket_.release(count);
      continue;
    }
    for (const Packet* each = packets.front(); each != nullptr; each = each->next)
      stamp_read(*each);
    const std::int64_t bytes = works_on_stream_ ? payload_of(packets) : 0;
    const int messages = works_ ? messages_in(packets) : 0;
    if (!responds) finish(packets);
    if (works_on_stream_) [[unlikely]]
      co_await work_on_stream(thread, bytes);
    if (std::exchange(cold, false)) co_await work_on_waking_.run(thread, 1);
    if (app_.kind == AppKind::proxy) [[unlikely]] {
      co_await relay_to_partners(thread, packets);
    } else if (responds) {
      co_await respond(thread, packets);
    } else if (works_) {
      co_await work_.run(thread, messages);
    }
    socket_.release(count);
  }
}

Duration Worker::read(Cpu& cpu, PacketQueue& packets, bool in_call) {
  if (events_ > 0) --events_;
  read_at_ = cpu.now();
  if (!reads_plainly_) [[unlikely]]
    return read_otherwise(cpu, packets, in_call);
  const Duration time = socket_.read(cpu, app_.batch, packets);
  return socket_.mapped() || in_call ? time : time + cpu.draw(Step::syscall);
}

void Worker::stamp_read(const Packet& packet) const {
  machine_.stamp(packet, Stage::recv, Lap{Stage::wakeup, woke_at_}, Lap{Stage::socket, read_at_});
}

Duration Worker::read_otherwise(Cpu& cpu, PacketQueue& packets, bool in_call) {
  const bool entered = std::exchange(submitted_, false) || in_call;
  const Duration call = entered ? 0s : call_time(cpu, app_);
  if (app_.io != Io::syscall)
    return call + receive_by_uring(cpu, app_, socket_, app_.batch, packets);
  const Duration time = socket_.read(cpu, 1, packets);
  return call + time + further_reads(cpu, app_, packets, 1);
}

Duration Worker::enter_wait(Cpu& cpu) {
  if (app_.io != Io::io_uring) [[likely]]
    return cpu.draw(Step::syscall);
  const Duration call = std::exchange(submitted_, false) ? 0s : call_time(cpu, app_);
  return app_.multishot || app_.kind == AppKind::source ? call : call + cpu.draw(Step::uring_poll);
}

Task<> Worker::poll_for_work(Thread& thread) {
  while (ports_ != nullptr && !has_work()) co_await ports_->spin(thread);
  const bool spins = app_.wait == Wait::spin;
  const bool kicks = socket_.needs_wakeup() && !app_.busy_polls();
  if (!spins || kicks || (app_.busy_polls() && app_.io != Io::io_uring_sqpoll)) {
    co_await thread.cpu().spend(enter_wait(thread.cpu()));
  }
  if (kicks) socket_.napi()->driver.xsk_wakeup();

  if (Napi* napi = socket_.napi(); napi != nullptr && app_.busy_polls() && !has_work()) {
    // A spinning app polls once in each of its calls, which is taken as one loop without a limit.
    busy_poll_.deadline = spins ? kNever : machine_.now() + app_.busy_poll;
    co_await napi->busy_loop(thread, busy_poll_);
    if (app_.wait == Wait::epoll && app_.prefer_busy_poll && !has_work()) {
      co_await napi->resume_irqs(thread);
    }
  }

  // Each turn of a spin on an ordinary socket is a system call that fails.
  const Step call = socket_.mapped() ? Step::none : Step::syscall;
  while (app_.wait == Wait::spin && !has_work()) {
    Cpu& cpu = thread.cpu();
    co_await socket_.readers.spinners.spin(cpu, cpu.mean(Step::spin) + cpu.mean(call));
  }
}

// The end of epoll_wait.
Duration Worker::report_events(Cpu& cpu) {
  events_ = std::min(socket_.ready(), app_.max_events);
  const Duration time = cpu.time_for(Step::epoll, events_);
  const bool suspends = events_ > 0 && app_.prefer_busy_poll && socket_.napi() != nullptr;
  return suspends ? time + socket_.napi()->suspend_irqs(cpu) : time;
}

Task<> Worker::send_due(Thread& thread) {
  PacketQueue packets;
  while (packets.size() < app_.batch && !outbox_.empty()) {
    on_sent_(*outbox_.front());
    packets.push(machine_.ledger.new_datagram(outbox_.pop()));
  }
  machine_.stamp(packets, Stage::send_wait);
  if (!works_ && work_.any()) co_await work_.run(thread, packets.size());
  if (works_on_stream_) co_await work_on_stream(thread, payload_of(packets));
  machine_.stamp(packets, Stage::work);
  co_await sender_->send(thread, packets);
  submitted_ = app_.io == Io::io_uring;
  if (works_on_stream_) co_await work_on_stream(thread, 0);
}

// The packets' journey ends here.
void Worker::finish(PacketQueue& packets) {
  Ledger& ledger = machine_.ledger;
  const Time now = machine_.now();
  for (Packet* next = packets.take_all(); next != nullptr;) {
    Packet* packet = std::exchange(next, next->next);
    stamp_read(*packet);
    ledger.deliver(*packet, now);
    ledger.free(packet);
  }
}

// Makes a received frame into one to send, as a reply if this is an echo.
void Worker::turn_round(Packet& packet) {
  Message& message = *packet.messages;
  if (app_.kind == AppKind::echo) {
    message.reply = true;
    if (!app_.reply.entries.empty()) message.payload = draw_size(app_.reply, random_);
    packet.payload = message.payload;
    packet.length = message.payload + kUdpHeaders + packet.flow->encapsulation;
  }
}

// A proxy passes each whole message to the other connection of its pair.
Task<> Worker::relay_to_partners(Thread& thread, PacketQueue& packets) {
  PacketQueue out;
  int replies = 0;
  while (Packet* packet = packets.pop()) {
    while (Message* message = packet->messages) {
      packet->messages = message->next;
      message->reply = packet->flow->to_backend;
      replies += static_cast<int>(message->reply);
      out.push(machine_.ledger.new_datagram(message));
      out.back()->flow = packet->flow->partner;
    }
    machine_.ledger.free(packet);
  }
  if (out.empty()) co_return;
  co_await work_.run(thread, out.size() - replies);
  co_await work_on_stream(thread, payload_of(out));
  machine_.stamp(out, Stage::work);
  co_await sender_->send(thread, out);
  submitted_ = app_.io == Io::io_uring;
  co_await work_after_.run(thread, replies);
}

Task<> Worker::respond(Thread& thread, PacketQueue& packets) {
  if (app_.await_reply > 0s) [[unlikely]] {
    PacketQueue outside = take_unanswered(packets);
    finish(outside);
    // A thread that slept here would pay for a wake-up that no echo has.
    const Time deadline = machine_.now() + app_.await_reply;
    while (packets.empty() && !has_work() && machine_.now() < deadline) {
      co_await socket_.readers.spinners.spin(thread.cpu(), thread.cpu().mean(Step::spin), deadline);
    }
  }
  Ledger& ledger = machine_.ledger;
  PacketQueue out;
  while (Packet* packet = packets.pop()) {
    if (!app_.is_ip() && packet->messages != nullptr) {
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
  const int messages = out.size();
  if (work_.any()) co_await work_.run(thread, messages);
  if (works_on_stream_) co_await work_on_stream(thread, payload_of(out));
  machine_.stamp(out, Stage::work);
  co_await sender_->send(thread, out);
  submitted_ = app_.io == Io::io_uring;
  if (work_after_.any() && app_.kind == AppKind::echo) co_await work_after_.run(thread, messages);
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

}  // namespace nicsim
