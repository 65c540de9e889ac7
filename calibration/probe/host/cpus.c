#include "host/cpus.h"

cpu_set_t cpus_allowed(void) {
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  sched_getaffinity(0, sizeof allowed, &allowed);
  return allowed;
}

int cpus_next(const cpu_set_t* allowed, int cpu) {
  for (int step = 1; step <= CPU_SETSIZE; step++) {
    const int next = (cpu + step) % CPU_SETSIZE;
    if (CPU_ISSET((size_t)next, allowed)) return next;
  }
  return cpu;
}

bool cpus_pin(int cpu, struct error* error) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET((size_t)cpu, &one);
  return sched_setaffinity(0, sizeof one, &one) == 0 ||
         fail_errno(error, "cannot run on CPU %d", cpu);
}
