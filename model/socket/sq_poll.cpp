#include "socket/sq_poll.hpp"

#include "socket/uring.hpp"

namespace nicsim {
namespace {

/// A thread that floats begins away from the app's, on the last CPU that has none.
Cpu& first_cpu(const Caller& caller) {
  const AppConfig& app = caller.app;
  const Machine& machine = caller.netns.machine;
  std::vector<int> cpus = app.sqpoll_cpus;
  for (int id = machine.config.cpu.cores - 1; app.sqpoll_cpus.empty() && id >= 0; --id) {
    if (std::ranges::count(app.cpus, id) == 0 && !machine.config.cpu.isolates(id))
      cpus.push_back(id);
  }
  if (cpus.empty()) cpus = app.cpus;
  return machine.cpu(cpus[caller.thread_index % cpus.size()]);
}

}  // namespace

class SqPoll::Submitter final : public Sender {
 public:
  explicit Submitter(SqPoll& ring) : Sender(ring.caller_), ring_(ring) {}

  Task<> send(Thread& thread, PacketQueue& packets) override {
    while (ring_.submitted_.size() >= caller_.app.ring_size) co_await ring_.writers_.sleep(thread);
    co_await thread.cpu().spend(CpuMode::user,
                                thread.cpu().time_for(Step::ring_user, packets.size()));
    // IORING_SQ_NEED_WAKEUP
    if (ring_.thread_.asleep()) co_await thread.cpu().spend(Step::syscall);
    for (Packet* each = packets.front(); each != nullptr; each = each->next) {
      each->cpu = thread.cpu().id();
    }
    ring_.submitted_.splice(packets);
    ring_.socket_.readers.interrupt(ring_.thread_);
  }

 private:
  SqPoll& ring_;
};

SqPoll::SqPoll(const Caller& caller, Socket& socket, std::unique_ptr<Sender> sender)
    : Socket(caller.netns.machine, true),
      caller_(caller),
      app_(caller.app),
      socket_(socket),
      sender_(std::move(sender)),
      busy_poll_{.done = [this] { return has_work(); }, .pokes = &socket.readers.spinners},
      thread_(first_cpu(caller), 0,
              "iou-sqp-" + app_.name + '/' + std::to_string(caller.thread_index)),
      task_(run(thread_)) {
  std::vector<int> anywhere{thread_.cpu().id()};
  for (int id = 0; id < machine_.config.cpu.cores; ++id) {
    if (!machine_.config.cpu.isolates(id)) anywhere.push_back(id);
  }
  if (app_.sqpoll_cpus.empty()) thread_.allow(anywhere);
  reconfigure();
  thread_.wake_at(Time{});
}

std::unique_ptr<Sender> SqPoll::submitter() { return std::make_unique<Submitter>(*this); }

void SqPoll::reconfigure() {
  if (app_.cpu_quota > 0s) thread_.join(machine_.cgroup_of(app_));
  busy_poll_.budget = app_.busy_poll_budget;
  busy_poll_.prefer = app_.prefer_busy_poll;
  busy_poll_.deadline = machine_.now();
  sender_->reconfigure();
  socket_.readers.spinners.poke();
  if (has_work()) socket_.readers.interrupt(thread_);
}

void SqPoll::release(int packets) {
  socket_.release(packets);
  if (has_work()) socket_.readers.interrupt(thread_);
}

Task<> SqPoll::run(Thread& thread) {
  co_await thread.first_run();
  for (;;) {
    const Time until = machine_.now() + app_.sq_thread_idle;
    while (!has_work()) co_await idle(thread, until);
    PacketQueue batch;
    while (batch.size() < app_.batch && !submitted_.empty()) batch.push(submitted_.pop());
    if (!batch.empty()) {
      const Duration fetching = thread.cpu().fetch_from(batch.front()->cpu);
      co_await thread.cpu().spend(fetching + writers_.wake_one(thread.cpu()));
      co_await sender_->send(thread, batch);
    }
    if (socket_.ready() > 0 && room() > 0) co_await receive(thread);
    opened_ += socket_.take_opened();
  }
}

Task<> SqPoll::idle(Thread& thread, Time until) {
  if (machine_.now() >= until) {
    co_await socket_.readers.sleep(thread);
  } else if (Napi* napi = socket_.napi(); napi != nullptr && app_.busy_poll > 0s) {
    busy_poll_.deadline = until;
    co_await napi->busy_loop(thread, busy_poll_);  // io_napi_sqpoll_busy_poll
  } else {
    co_await socket_.readers.spinners.spin(thread.cpu(), thread.cpu().mean(Step::spin), until);
  }
}

Task<> SqPoll::receive(Thread& thread) {
  PacketQueue packets;
  const Duration time =
      receive_by_uring(thread.cpu(), app_, socket_, std::min(room(), app_.batch), packets);
  machine_.stamp(packets, Stage::socket);
  const int waits = socket_.ready() == 0 && !app_.multishot ? 1 : 0;
  co_await thread.cpu().spend(time + thread.cpu().time_for(Step::uring_poll, waits));
  co_await thread.cpu().softirq_window();
  machine_.stamp(packets, Stage::recv);
  if (packets.empty()) co_return;
  for (Packet* each = packets.front(); each != nullptr; each = each->next)
    each->cpu = thread.cpu().id();
  completed_.splice(packets);
  ready_ = 1;
  co_await thread.cpu().spend(readers.wake_one(thread.cpu()));
}

}  // namespace nicsim
