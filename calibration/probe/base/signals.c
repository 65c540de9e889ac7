#include "base/signals.h"

#include <fcntl.h>
#include <stddef.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/util.h"

volatile sig_atomic_t stop_signal;
volatile sig_atomic_t attention;

static void on_signal(int number) {
  if (number != SIGIO && number != SIGALRM) stop_signal = number;
  attention = 1;
}

void signals_install(void) {
  static const int kCaught[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGIO, SIGALRM};
  const struct sigaction action = {.sa_handler = on_signal};  // No SA_RESTART.
  sigset_t caught;
  sigemptyset(&caught);
  for (size_t i = 0; i < COUNT_OF(kCaught); i++) {
    sigaction(kCaught[i], &action, NULL);
    sigaddset(&caught, kCaught[i]);
  }
  sigprocmask(SIG_UNBLOCK, &caught, NULL);
  signal(SIGPIPE, SIG_IGN);
  const struct itimerval heartbeat = {.it_interval.tv_usec = 100000, .it_value.tv_usec = 100000};
  setitimer(ITIMER_REAL, &heartbeat, NULL);
}

void signals_watch(int fd, bool on) {
  const int flags = fcntl(fd, F_GETFL);
  fcntl(fd, F_SETOWN, getpid());
  fcntl(fd, F_SETFL, on ? flags | O_ASYNC : flags & ~O_ASYNC);
}
