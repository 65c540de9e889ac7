#include "run/company.h"

#include <sched.h>

#include "base/util.h"
#include "host/cpus.h"

/// It inherits the reader's CPU.
static pid_t start_neighbour(const struct trial* trial) {
  const pid_t child = start_child();
  if (child != 0) return child;
  const int64_t end = now_ns() + trial_length_ns(trial) + (10 * kSecond);
  while (now_ns() < end) continue;
  _exit(0);
}

/// Over two CPUs, so that a larger host gives the same result.
static bool let_float(int cpu, int other, struct error* error) {
  if (other < 0 || other == cpu) return fail(error, "needs a second CPU");
  cpu_set_t both;
  CPU_ZERO(&both);
  CPU_SET((size_t)cpu, &both);
  CPU_SET((size_t)other, &both);
  return sched_setaffinity(0, sizeof both, &both) == 0 || fail_errno(error, "cannot unpin");
}

bool company_begin(struct company* company, const struct run* run, struct error* error) {
  const struct trial* trial = run->trial;
  *company = (struct company){.run = run, .cpu = sched_getcpu()};
  if (trial->neighbour) company->neighbour = start_neighbour(trial);
  if (company->neighbour < 0) return fail_errno(error, "cannot start a neighbour");
  return (!trial->floating || let_float(company->cpu, run->irq_cpu, error)) &&
         (!run->cgroup || cgroup_limit(run->cgroup, trial->quota_us, trial->period_us, error));
}

void company_end(struct company* company) {
  const struct run* run = company->run;
  if (!run) return;
  company->run = NULL;
  struct error ignored;
  if (run->cgroup) cgroup_limit(run->cgroup, 0, run->trial->period_us, &ignored);
  end_child(&company->neighbour);
  if (run->trial->floating) cpus_pin(company->cpu, &ignored);
}
