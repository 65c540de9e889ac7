#include "session/series.h"

#include "base/samples.h"
#include "base/util.h"

enum {
  kBandPct = 20,  ///< The yardstick's times in one state of the machine lie this close together.
  kEnoughSharePct = 8,  ///< A state can be measured if this share of the runs saw it.
  kMostTakenPct = 5,
  kMostSpreadPct = 35,  ///< Between the quartiles, over the median.
};

static bool in_band(int64_t time, int64_t from) {
  return 100 * time >= 95 * from && 100 * time <= (100 + kBandPct) * from;
}

static bool was_steady(const struct evidence* seen, int64_t from) {
  return seen->taken_pct <= kMostTakenPct && in_band(seen->before_ns, from) &&
         in_band(seen->after_ns, from);
}

static bool is_clean(const struct sample* sample, struct state state) {
  return was_steady(&sample->driver.noise, state.driver_ns) &&
         was_steady(&sample->reflector.noise, state.reflector_ns);
}

static bool had_own_cpus(const struct sample* sample) {
  return max64(sample->driver.noise.taken_pct, sample->reflector.noise.taken_pct) <= kMostTakenPct;
}

/// Where the band starts that holds the most of these sorted times.
static int64_t commonest(const struct samples* times) {
  int64_t best = 0;
  size_t most = 0;
  for (size_t from = 0, to = 0; from < times->count; from++) {
    while (to < times->count && in_band(times->values[to], times->values[from])) to++;
    if (to - from <= most) continue;
    most = to - from;
    best = times->values[from];
  }
  return best;
}

static void find_bands(const struct series* all, int count, bool driver, int64_t* fast,
                       int64_t* common) {
  struct samples times;
  if (!samples_reserve(&times, (size_t)count * kMaxRounds)) return;
  for (const struct series* series = all; series < all + count; series++) {
    for (const struct sample* s = series->samples; s < series->samples + series->count; s++) {
      samples_add(&times, (driver ? s->driver : s->reflector).noise.after_ns);
    }
  }
  *fast = samples_quantile(&times, 0.05);  // The single best may be a fluke of turbo.
  *common = commonest(&times);
  samples_free(&times);
}

static int share_pct(const struct series* all, int count, struct state state) {
  int runs = 0;
  int clean = 0;
  for (const struct series* series = all; series < all + count; series++) {
    runs += series->count;
    for (int i = 0; i < series->count; i++) clean += is_clean(&series->samples[i], state);
  }
  return runs > 0 ? 100 * clean / runs : 0;
}

// A guest whose neighbours come and go has a fast and a slow state, and runs from both must not be
// mixed. The fast one repeats best; where it is too rare to measure, the commonest has to do.
static struct verdict choose_state(const struct series* all, int count, struct state asked) {
  if (share_pct(all, count, asked) >= kEnoughSharePct) return (struct verdict){.state = asked};
  struct state fast = {0};
  struct state common = {0};
  find_bands(all, count, true, &fast.driver_ns, &common.driver_ns);
  find_bands(all, count, false, &fast.reflector_ns, &common.reflector_ns);
  const int fast_share = share_pct(all, count, fast);
  const bool slowed = fast_share < kEnoughSharePct && share_pct(all, count, common) > fast_share;
  return (struct verdict){
      .state = slowed ? common : fast, .slowed = slowed, .missed = asked.driver_ns > 0};
}

static bool agree(struct samples* values) {
  const int64_t spread = samples_quantile(values, 0.75) - samples_quantile(values, 0.25);
  return 100 * spread <= kMostSpreadPct * samples_quantile(values, 0.5);
}

static void judge(struct series* series, const struct trial* trial, const struct verdict* verdict,
                  int wanted) {
  // Slices and quotas are times, whatever the machine's speed. A median that lies between those who
  // wait for a turn and those who do not is a matter of chance.
  const bool scheduled = trial_is_scheduled(trial);
  int64_t storage[2][kMaxRounds];
  struct samples latencies = {.values = storage[0], .capacity = kMaxRounds};
  struct samples rates = {.values = storage[1], .capacity = kMaxRounds};
  for (struct sample* s = series->samples; s < series->samples + series->count; s++) {
    // Noise cannot change how many datagrams fit in a socket that overflowed.
    const bool exact = trial->kind == kHold && s->reflector.packets < s->driver.packets;
    s->clean = exact || (scheduled ? had_own_cpus(s) : is_clean(s, verdict->state));
    if (!s->clean) continue;
    samples_add(&latencies, scheduled ? 0 : s->driver.p50_ns + s->reflector.p50_ns);
    samples_add(&rates, trial->kind == kHold ? s->reflector.packets : s->rate);
  }
  series->clean = (int)rates.count;
  series->rejected = NULL;
  if (3 * series->count < wanted) {
    series->rejected = "the time ran out";
  } else if (3 * series->clean < wanted) {
    series->rejected = "too few undisturbed runs";
  } else if (!agree(&latencies) || !agree(&rates)) {
    series->rejected = "its runs disagree";
  } else if (trial_has_traffic(trial) && samples_quantile(&rates, 0.5) == 0) {
    series->rejected = "nothing arrived";
  }
}

struct verdict series_judge(struct series* all, const struct plan* plan, int wanted,
                            struct state asked) {
  struct verdict verdict = choose_state(all, plan->count, asked);
  for (int i = 0; i < plan->count; i++) {
    if (all[i].skipped) continue;
    judge(&all[i], &plan->trials[i], &verdict, wanted);
    verdict.rejected += all[i].rejected != NULL;
    verdict.late += 3 * all[i].count < wanted;
    verdict.accepted += all[i].rejected == NULL;
  }
  return verdict;
}

void series_write(const struct series* all, const struct plan* plan, const struct verdict* verdict,
                  struct json* json) {
  json_integer(json, "driver_yardstick_ns", verdict->state.driver_ns);
  json_integer(json, "reflector_yardstick_ns", verdict->state.reflector_ns);
  json_bool(json, "slowed", verdict->slowed);
  json_array(json, "series");
  for (int i = 0; i < plan->count; i++) {
    const struct series* series = &all[i];
    if (series->skipped) continue;
    json_object(json, NULL);
    json_integer(json, "trial", i);
    if (series->rejected) {
      json_string(json, "rejected", series->rejected);
    } else {
      json_array(json, "rounds");
      for (const struct sample* s = series->samples; s < series->samples + series->count; s++) {
        if (s->clean) json_integer(json, NULL, s->round);
      }
      json_end_array(json);
    }
    json_end_object(json);
  }
  json_end_array(json);
}
