#include "host/cgroup.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/util.h"

/// This process's cgroup of version 1 for the cpu controller, within `text`, or NULL.
static const char* own_cgroup(char* text, size_t size) {
  read_text(text, size, "/proc/self/cgroup");
  static const char* const kControllers[] = {":cpu:", ":cpu,cpuacct:"};
  for (size_t i = 0; i < COUNT_OF(kControllers); i++) {
    char* found = strstr(text, kControllers[i]);
    if (!found) continue;
    found[strcspn(found, "\n")] = '\0';
    return found + strlen(kControllers[i]);
  }
  return NULL;
}

// In version 2 a cgroup with processes hands no controller down, so the new one is at the top.
bool cgroup_make(struct cgroup* cgroup, int root, struct error* error) {
  char text[4096];
  const char* parent = own_cgroup(text, sizeof text);
  cgroup->unified = parent == NULL;
  snprintf(cgroup->path, sizeof cgroup->path, "/proc/self/fd/%d%s%.400s/nicsim-probe-%d", root,
           parent ? "/cpu" : "", parent ? parent : "", getpid());
  return mkdir(cgroup->path, 0700) == 0 || fail_errno(error, "cannot make a cgroup");
}

void cgroup_remove(const struct cgroup* cgroup) {
  if (rmdir(cgroup->path) != 0)
    say("could not remove the cgroup %s", strrchr(cgroup->path, '/') + 1);
}

bool cgroup_join(const struct cgroup* cgroup, struct error* error) {
  return write_text("0", "%s/cgroup.procs", cgroup->path) ||
         fail_errno(error, "cannot join the new cgroup");
}

bool cgroup_limit(const struct cgroup* cgroup, int quota_us, int period_us, struct error* error) {
  char quota[16];
  char period[16];
  char both[32];
  snprintf(quota, sizeof quota, "%d", quota_us > 0 ? quota_us : -1);
  snprintf(period, sizeof period, "%d", period_us);
  snprintf(both, sizeof both, "%s %s", quota_us > 0 ? quota : "max", period);
  const bool ok = cgroup->unified ? write_text(both, "%s/cpu.max", cgroup->path)
                                  : write_text(period, "%s/cpu.cfs_period_us", cgroup->path) &&
                                        write_text(quota, "%s/cpu.cfs_quota_us", cgroup->path);
  return ok || fail_errno(error, "cannot set a CPU quota");
}

void cgroup_write(const struct cgroup* cgroup, struct json* json) {
  char text[1024];
  read_text(text, sizeof text, "%s/cpu.stat", cgroup->path);
  static const char* const kNames[] = {"nr_periods", "nr_throttled"};
  for (size_t i = 0; i < COUNT_OF(kNames); i++) {
    const char* line = strstr(text, kNames[i]);
    if (line) json_integer(json, kNames[i], strtoll(line + strlen(kNames[i]), NULL, 10));
  }
}
