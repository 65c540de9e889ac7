#include "run/receiver.h"

#include <linux/filter.h>
#include <linux/sock_diag.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/signals.h"
#include "base/util.h"
#include "run/machine.h"

/// A packet socket gets a copy, and the original goes on. Unbound, its port would answer with ICMP.
static bool discard_all(int fd) {
  struct sock_filter code[] = {BPF_STMT(BPF_RET | BPF_K, 0)};
  const struct sock_fprog program = {.len = 1, .filter = code};
  return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) == 0;
}

bool receiver_open(struct receiver* receiver, const struct run* run, struct error* error) {
  const struct trial* trial = run->trial;
  *receiver = (struct receiver){.run = run};
  if (!udp_open(&receiver->udp, run, trial->batch, error)) return false;
  if (trial->socket == kUdp) {
    receiver->reader = &receiver->udp.reader;
  } else {
    if (!discard_all(receiver->udp.fd)) return fail_errno(error, "cannot attach a filter");
    receiver->reader = (trial_needs_xdp(trial) ? xdp_reader_open : packet_reader_open)(run, error);
    if (!receiver->reader) return false;
  }
  if (trial->tracepoints) {
    receiver->tracing = tracepoints_attach(&receiver->tracepoints, &run->end->device, error);
    if (!receiver->tracing) return false;
  }
  const bool one_way = run->one_clock && trial->kind == kSink;
  if (one_way && !samples_reserve(&receiver->latency, trial_samples(trial))) {
    return fail(error, "out of memory");
  }
  counters_read(&receiver->counters, &run->end->device);
  noise_begin(&receiver->noise, trial_shares_cpu(trial));
  return company_begin(&receiver->company, run, error);
}

void receiver_close(struct receiver* receiver) {
  company_end(&receiver->company);
  if (receiver->tracing) tracepoints_detach(&receiver->tracepoints);
  if (receiver->reader && receiver->reader->close) receiver->reader->close(receiver->reader);
  udp_close(&receiver->udp);
  samples_free(&receiver->latency);
}

int receiver_incoming_cpu(const struct receiver* receiver) {
  return get_option(receiver->udp.fd, SOL_SOCKET, SO_INCOMING_CPU);
}

/// Time off the CPU, which shows as a long step of the clock, gets no work done.
static void work(int64_t from, int64_t amount) {
  while (amount > 0) {
    const int64_t step = now_ns() - from;
    from += step;
    if (step < 100 * kUs) amount -= step;
  }
}

/// One read, and the app's work for what it returned.
static int serve(struct receiver* receiver, bool wait) {
  const struct trial* trial = receiver->run->trial;
  struct datagram heads[kMaxBatch];
  const int count = receiver->reader->read(receiver->reader, heads, wait);
  if (count == 0) return 0;

  const int64_t now = now_ns();
  const int64_t measured_before = receiver->measured;
  int64_t ours = 0;
  for (int i = 0; i < count; i++) {
    if (heads[i].cookie != receiver->run->cookie) continue;
    ours++;
    if (!heads[i].measured) continue;
    receiver->measured++;
    samples_add(&receiver->latency, now - heads[i].sent_ns);
  }
  receiver->received += ours;
  if (receiver->measured > measured_before && receiver->reads++ == 0) {
    receiver->cpu_from_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  }
  work(now, ours * trial->work_ns);

  // One reply for a request, no larger than it, and no more than were agreed.
  if (trial->kind == kEcho && ours > 0 && receiver->replies < trial->count) {
    receiver->replies += udp_send(&receiver->udp, 1, receiver->udp.last_size, MSG_DONTWAIT);
  }
  return count;
}

static bool out_of_time(const struct receiver* receiver) {
  const int64_t overdue =
      receiver->noise.began_ns + trial_length_ns(receiver->run->trial) + (10 * kSecond);
  return stop_signal || now_ns() > min64(overdue, receiver->run->end->control.deadline);
}

static bool told_to_stop(const struct receiver* receiver) {
  if (!attention) return false;
  attention = 0;
  return out_of_time(receiver) || control_pending(&receiver->run->end->control);
}

/// Reads what is left, and returns the time that it took.
static int64_t drain(struct receiver* receiver) {
  const int64_t start = now_ns();
  while (serve(receiver, false) > 0 && !(attention && out_of_time(receiver))) continue;
  return now_ns() - start;
}

static void run_reader(struct receiver* receiver, struct json* json) {
  while (!told_to_stop(receiver)) serve(receiver, true);
  drain(receiver);
  if (receiver->reads == 0) return;
  json_integer(json, "cpu_ns", clock_ns(CLOCK_THREAD_CPUTIME_ID) - receiver->cpu_from_ns);
}

static void run_holder(struct receiver* receiver, struct json* json) {
  while (!told_to_stop(receiver)) continue;  // Spins, so that the drain starts on a warm core.
  uint32_t memory[SK_MEMINFO_VARS] = {0};
  socklen_t size = sizeof memory;
  if (getsockopt(receiver->udp.fd, SOL_SOCKET, SO_MEMINFO, memory, &size) == 0) {
    json_integer(json, "rcvbuf", memory[SK_MEMINFO_RCVBUF]);
    json_integer(json, "rmem_alloc", memory[SK_MEMINFO_RMEM_ALLOC]);
  }
  json_integer(json, "drain_ns", drain(receiver));
}

static void run_syscalls(struct receiver* receiver, struct json* json) {
  enum { kCalls = 2000 };
  const int64_t start = now_ns();
  for (int i = 0; i < kCalls; i++) syscall(SYS_getppid);
  const int64_t middle = now_ns();
  for (int i = 0; i < kCalls; i++) serve(receiver, false);
  const int64_t end = now_ns();
  json_integer(json, "syscall_ns", (middle - start) / kCalls);
  json_integer(json, "empty_read_ns", (end - middle) / kCalls);
}

struct outcome receiver_run(struct receiver* receiver, struct json* json) {
  const struct trial* trial = receiver->run->trial;
  attention = 1;  // The driver may have spoken already.
  if (trial->kind == kSyscall) {
    run_syscalls(receiver, json);
  } else if (trial->kind == kMachine) {
    machine_measure(receiver->run, json);
  } else if (trial->kind == kHold) {
    run_holder(receiver, json);
  } else {
    run_reader(receiver, json);
  }
  if (receiver->run->cgroup) cgroup_write(receiver->run->cgroup, json);
  company_end(&receiver->company);
  noise_end(&receiver->noise, trial_shares_cpu(trial));

  json_integer(json, "cpu", sched_getcpu());
  json_integer(json, "incoming_cpu", receiver_incoming_cpu(receiver));
  json_bool(json, "napi", get_option(receiver->udp.fd, SOL_SOCKET, SO_INCOMING_NAPI_ID) > 0);
  json_integer(json, "received", receiver->received);
  json_integer(json, "measured", receiver->measured);
  json_integer(json, "reads", receiver->reads);
  if (trial->kind == kEcho) json_integer(json, "replies", receiver->replies);
  samples_write(&receiver->latency, json, "latency_ns");
  if (receiver->udp.stamps) stamps_write(receiver->udp.stamps, json);
  if (receiver->tracing) tracepoints_write(&receiver->tracepoints, json);
  counters_write_since(&receiver->counters, &receiver->run->end->device, json);
  noise_write(&receiver->noise, json);
  return (struct outcome){.packets = receiver->received,
                          .measured = receiver->measured,
                          .p50_ns = samples_quantile(&receiver->latency, 0.5),
                          .noise = receiver->noise.seen};
}
