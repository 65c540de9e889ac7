#include "host/noise.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/samples.h"
#include "base/util.h"

// Kernel code like that under test, but with no device. A loop of arithmetic is a worse guide: on
// some CPUs its time jumps by a quarter with nothing else changed.
int64_t noise_yardstick(const int pair[2]) {
  char message[64] = {0};
  const int64_t start = now_ns();
  for (int i = 0; i < 8; i++) {
    send(pair[0], message, sizeof message, MSG_DONTWAIT);
    recv(pair[1], message, sizeof message, MSG_DONTWAIT);
  }
  return now_ns() - start;
}

/// Time spent runnable but not running: the second figure of schedstat.
static int64_t waited_ns(void) {
  char text[96];
  read_text(text, sizeof text, "/proc/thread-self/schedstat");
  const char* second = strchr(text, ' ');
  return second ? strtoll(second, NULL, 10) : 0;
}

static int64_t sleeps(void) {
  struct rusage usage;
  return getrusage(RUSAGE_THREAD, &usage) == 0 ? usage.ru_nvcsw : 0;
}

static void account(struct noise* noise, int64_t taken, int64_t elapsed) {
  noise->seen.taken_pct = max64(noise->seen.taken_pct, 100 * taken / max64(elapsed, 1));
}

static int64_t sample(struct noise* noise, bool shared) {
  int pair[2];
  if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, pair) != 0) return 0;
  int64_t values[21];
  struct samples times = {.values = values, .capacity = COUNT_OF(values)};
  const int64_t waited = waited_ns();
  const int64_t start = now_ns();
  // Yielding shows up a rival, even one that our wake-ups always preempt.
  do {
    samples_add(&times, noise_yardstick(pair));
    sched_yield();
  } while (times.count < times.capacity && now_ns() - start < 3 * kMs);
  const int64_t taken = waited_ns() - waited;
  close_fd(&pair[0]);
  close_fd(&pair[1]);
  // A kernel worker that tidies up after the last run is gone sooner, and so is the other end.
  if (taken > (shared ? 2000 : 500) * kUs) account(noise, taken, now_ns() - start);
  return samples_quantile(&times, 0.25);
}

void noise_begin(struct noise* noise, bool shared) {
  *noise = (struct noise){0};
  noise->seen.before_ns = sample(noise, shared);
  noise->began_ns = now_ns();
  noise->waited_ns = waited_ns();
  noise->sleeps = sleeps();
}

void noise_end(struct noise* noise, bool shared) {
  // Each wake-up waits a little in the run queue, and that is part of what is being measured.
  const int64_t own = (sleeps() - noise->sleeps) * 200 * kUs;
  if (!shared) account(noise, waited_ns() - noise->waited_ns - own, now_ns() - noise->began_ns);
  noise->seen.after_ns = sample(noise, shared);
}

void noise_write(const struct noise* noise, struct json* json) {
  json_array(json, "yardstick_ns");
  json_integer(json, NULL, noise->seen.before_ns);
  json_integer(json, NULL, noise->seen.after_ns);
  json_end_array(json);
  json_integer(json, "taken_pct", noise->seen.taken_pct);
}
