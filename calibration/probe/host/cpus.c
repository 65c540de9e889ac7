#include "host/cpus.h"

#include <stdlib.h>

#include "base/util.h"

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

/// Reads a list such as "0-3,8". The set is empty if the file is missing.
static cpu_set_t read_list(const char* folder, int number, const char* file) {
  cpu_set_t set;
  CPU_ZERO(&set);
  char text[4096];
  read_text(text, sizeof text, "/sys/devices/system/%s%d/%s", folder, number, file);
  for (char* rest = text; *rest; rest += *rest != '\0') {
    const size_t first = strtoul(rest, &rest, 10);
    const size_t last = *rest == '-' ? strtoul(rest + 1, &rest, 10) : first;
    for (size_t cpu = first; cpu <= last && cpu < CPU_SETSIZE; cpu++) CPU_SET(cpu, &set);
  }
  return set;
}

static cpu_set_t node_of(int cpu) {
  enum { kMaxNodes = 64 };  // Their numbers may have gaps.
  cpu_set_t node;
  for (int number = 0; number < kMaxNodes; number++) {
    node = read_list("node/node", number, "cpulist");
    if (CPU_ISSET((size_t)cpu, &node)) break;
  }
  return node;
}

int cpus_beside(const cpu_set_t* allowed, int cpu) {
  if (cpu < 0) return cpus_next(allowed, cpu);
  const cpu_set_t node = node_of(cpu);
  const cpu_set_t core = read_list("cpu/cpu", cpu, "topology/thread_siblings_list");
  const cpu_set_t cache = read_list("cpu/cpu", cpu, "cache/index3/shared_cpu_list");
  int best = cpu;
  int best_score = -1;
  for (int step = 1; step < CPU_SETSIZE; step++) {
    const size_t other = (size_t)(cpu + step) % CPU_SETSIZE;
    const int score = (CPU_ISSET(other, &node) ? 4 : 0) + (CPU_ISSET(other, &core) ? 0 : 2) +
                      (CPU_ISSET(other, &cache) ? 1 : 0);
    if (!CPU_ISSET(other, allowed) || score <= best_score) continue;
    best = (int)other;
    best_score = score;
  }
  return best;
}

bool cpus_pin(int cpu, struct error* error) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET((size_t)cpu, &one);
  return sched_setaffinity(0, sizeof one, &one) == 0 ||
         fail_errno(error, "cannot run on CPU %d", cpu);
}
