#include "run/trial.h"

#include <stdio.h>
#include <string.h>

#include "base/util.h"
#include "run/datagram.h"

struct field {
  const char* key;
  size_t offset;
  int fallback;
  int least;
  int most;
  const char* const* names;  ///< Of the values from 0 to `most`, if they are not numbers.
};

static const char* const kKinds[] = {"sink", "echo", "hold", "syscall", "machine"};
static const char* const kNetworkNames[] = {"host", "conntrack", "macvlan", "bridge",
                                            "nat",  "vxlan",     "tun"};
static const char* const kSockets[] = {"udp", "packet_v2", "packet_v3", "xdp_copy", "xdp_zerocopy"};
static const char* const kWaits[] = {"block", "epoll", "spin"};
static const char* const kPatterns[] = {"flood", "constant", "poisson"};

#define FIELD(name) #name, offsetof(struct trial, name)
static const struct field kFields[] = {
    {FIELD(kind), kSink, 0, kMachine, kKinds},
    {FIELD(socket), kUdp, 0, kXdpZerocopy, kSockets},
    {FIELD(wait), kBlock, 0, kSpin, kWaits},
    {FIELD(pattern), kFlood, 0, kPoisson, kPatterns},
    {FIELD(rate), 0, 0, 100000000, NULL},
    {FIELD(payload), 64, sizeof(struct datagram), kMaxPayload, NULL},
    {FIELD(count), 1000000, 1, 10000000, NULL},
    {FIELD(warmup_ms), 5, 0, 5000, NULL},
    {FIELD(duration_ms), 25, 1, 10000, NULL},
    {FIELD(batch), 1, 1, kMaxBatch, NULL},
    {FIELD(send_batch), 1, 1, kMaxBatch, NULL},
    {FIELD(work_ns), 0, 0, 1000000, NULL},
    {FIELD(same_core), 0, 0, 1, NULL},
    {FIELD(busy_poll_us), 0, 0, 1000000, NULL},
    {FIELD(so_rcvbuf), 0, 0, 1 << 26, NULL},
    {FIELD(block_timeout_ms), 1, 1, 100, NULL},
    {FIELD(zerocopy), 0, 0, 1, NULL},
    {FIELD(stamps), 0, 0, 1, NULL},
    {FIELD(tracepoints), 0, 0, 1, NULL},
    {FIELD(rps), 0, 0, 1, NULL},
    {FIELD(napi_defer_hard_irqs), kKeep, kKeep, 100000, NULL},
    {FIELD(gro_flush_timeout), kKeep, kKeep, 100000000, NULL},
    {FIELD(rx_usecs), kKeep, kKeep, 10000, NULL},
    {FIELD(rx_ring), kKeep, kKeep, 65536, NULL},
    {FIELD(network), kHost, 0, kTun, kNetworkNames},
    {FIELD(neighbour), 0, 0, 1, NULL},
    {FIELD(floating), 0, 0, 1, NULL},
    {FIELD(quota_us), 0, 0, 1000000, NULL},
    {FIELD(period_us), 100000, 1000, 1000000, NULL},
    {FIELD(udp_segment), 0, 0, 1, NULL},
    {FIELD(udp_gro), 0, 0, 1, NULL},
    {FIELD(io_uring), 0, 0, 1, NULL},
};
#undef FIELD

static int get(const struct trial* trial, const struct field* field) {
  return *(const int*)((const char*)trial + field->offset);
}

static void set(struct trial* trial, const struct field* field, int value) {
  *(int*)((char*)trial + field->offset) = value;
}

static bool parse_value(struct trial* trial, const struct field* field, const char* text,
                        struct error* error) {
  if (field->names) {
    for (int i = 0; i <= field->most; i++) {
      if (strcmp(text, field->names[i]) != 0) continue;
      set(trial, field, i);
      return true;
    }
    return fail(error, "%s cannot be '%s'", field->key, text);
  }
  int64_t value = 0;
  if (!parse_integer(text, &value) || value < field->least || value > field->most) {
    return fail(error, "%s must be from %d to %d, not '%s'", field->key, field->least, field->most,
                text);
  }
  set(trial, field, (int)value);
  return true;
}

static bool parse_word(struct trial* trial, char* word, struct error* error) {
  char* equals = strchr(word, '=');
  if (!equals) return fail(error, "expected key=value, not '%s'", word);
  *equals = '\0';
  for (size_t i = 0; i < COUNT_OF(kFields); i++) {
    if (strcmp(word, kFields[i].key) == 0)
      return parse_value(trial, &kFields[i], equals + 1, error);
  }
  return fail(error, "unknown key '%s'", word);
}

static bool batches_otherwise(const struct trial* trial) {
  return trial->udp_segment || trial->udp_gro || trial->io_uring;
}

static bool check_batches(const struct trial* trial, struct error* error) {
  if (trial->kind != kSink || trial->socket != kUdp || trial->zerocopy || trial->payload > 1472) {
    return fail(error, "udp_segment, udp_gro and io_uring need a plain UDP sink, within the MTU");
  }
  if (trial->io_uring && (trial->wait != kSpin || trial->udp_segment || trial->udp_gro)) {
    return fail(error, "io_uring needs wait=spin, and takes neither udp_segment nor udp_gro");
  }
  if (trial->udp_gro && trial->batch > 1) return fail(error, "udp_gro takes no batch");
  if (trial->udp_segment && trial->payload * trial->send_batch > 65000) {
    return fail(error, "with udp_segment, a batch holds at most 65000 bytes");
  }
  return true;
}

static bool check(const struct trial* trial, struct error* error) {
  if (batches_otherwise(trial) && !check_batches(trial, error)) return false;
  if ((trial->pattern == kFlood) != (trial->rate == 0)) {
    return fail(error, "rate goes with pattern=constant or pattern=poisson, and each needs it");
  }
  if (trial->socket != kUdp && (trial->kind != kSink || trial->payload > 1472)) {
    return fail(error, "a packet or XDP socket needs kind=sink and a payload of at most 1472");
  }
  if (trial->kind == kEcho && (trial->batch > 1 || trial->send_batch > 1)) {
    return fail(error, "an echo has one request outstanding, so it takes no batch");
  }
  if (trial->stamps && (trial->kind != kEcho || trial->zerocopy)) {
    return fail(error, "stamps needs kind=echo, without zerocopy");
  }
  const bool tunes = trial->rps || trial->busy_poll_us || trial->stamps || trial->tracepoints ||
                     trial->napi_defer_hard_irqs != kKeep || trial->gro_flush_timeout != kKeep;
  if (trial->network != kHost && (trial->socket != kUdp || trial->payload > 1400 || tunes)) {
    return fail(error, "a network takes plain UDP, with a payload of at most 1400");
  }
  if (trial_is_scheduled(trial) && trial->kind > kEcho) {
    return fail(error, "neighbour, floating and quota_us need kind=sink or kind=echo");
  }
  if (trial->quota_us > 0 && (trial->quota_us < 1000 || trial->neighbour)) {
    return fail(error, "quota_us must be at least 1000, and takes no neighbour");
  }
  return true;
}

bool trial_parse(struct trial* trial, const char* line, struct error* error) {
  char words[kTrialTextSize];
  if (snprintf(words, sizeof words, "%s", line) >= (int)sizeof words) {
    return fail(error, "the line is too long");
  }
  *trial = (struct trial){0};
  for (size_t i = 0; i < COUNT_OF(kFields); i++) set(trial, &kFields[i], kFields[i].fallback);

  char* rest = NULL;
  const char* name = strtok_r(words, " \t\r\n", &rest);
  if (!name || strchr(name, '=') || strlen(name) >= sizeof trial->name) {
    return fail(error, "a trial starts with a name of at most %zu characters",
                sizeof trial->name - 1);
  }
  snprintf(trial->name, sizeof trial->name, "%s", name);
  for (char* word = NULL; (word = strtok_r(NULL, " \t\r\n", &rest));) {
    if (!parse_word(trial, word, error)) return false;
  }
  return check(trial, error);
}

void trial_format(const struct trial* trial, char text[kTrialTextSize]) {
  int length = snprintf(text, kTrialTextSize, "%s", trial->name);
  for (const struct field* field = kFields; field < kFields + COUNT_OF(kFields); field++) {
    const int value = get(trial, field);
    if (value == field->fallback) continue;
    const size_t room = (size_t)(kTrialTextSize - length);
    length += field->names
                  ? snprintf(text + length, room, " %s=%s", field->key, field->names[value])
                  : snprintf(text + length, room, " %s=%d", field->key, value);
  }
}

void trial_write(const struct trial* trial, struct json* json) {
  json_string(json, "name", trial->name);
  for (const struct field* field = kFields; field < kFields + COUNT_OF(kFields); field++) {
    if (field->names) {
      json_string(json, field->key, field->names[get(trial, field)]);
    } else {
      json_integer(json, field->key, get(trial, field));
    }
  }
}

bool trial_needs_xdp(const struct trial* trial) {
  return trial->socket == kXdpCopy || trial->socket == kXdpZerocopy;
}

bool trial_has_traffic(const struct trial* trial) { return trial->kind < kSyscall; }

bool trial_is_scheduled(const struct trial* trial) {
  return trial->neighbour || trial->floating || trial->quota_us;
}

bool trial_needs_lab(const struct trial* trial) {
  return trial->network != kHost || trial_is_scheduled(trial) || batches_otherwise(trial);
}

bool trial_shares_cpu(const struct trial* trial) {
  return trial->same_core || trial->network == kTun || trial_is_scheduled(trial) ||
         trial->kind == kMachine;
}

// A new delay can reset the link too: ixgbe_set_coalesce() does when it crosses 10 us.
bool trial_same_setup(const struct trial* a, const struct trial* b) {
  return a->rx_ring == b->rx_ring && a->rx_usecs == b->rx_usecs && a->stamps == b->stamps &&
         trial_needs_xdp(a) == trial_needs_xdp(b);
}

int64_t trial_length_ns(const struct trial* trial) {
  return (trial->warmup_ms + trial->duration_ms) * kMs;
}

size_t trial_samples(const struct trial* trial) {
  // Twice the mean leaves room for a Poisson stream; one thread floods at under 4 Mpps.
  const int64_t per_second = trial->rate > 0 ? 2 * (int64_t)trial->rate : 4000000;
  return (size_t)min64(trial->count, (per_second * trial->duration_ms / 1000) + 100);
}
