#include "run/sender.h"

#include <linux/errqueue.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "base/signals.h"
#include "base/util.h"

/// A relay or a floating reader needs this CPU between sends. A neighbour's trials are paced alike.
static bool leaves_cpu(const struct trial* trial) {
  return trial->network == kTun || trial->floating || trial->neighbour;
}

bool sender_open(struct sender* sender, const struct run* run, struct error* error) {
  const struct trial* trial = run->trial;
  *sender = (struct sender){.run = run};
  memcpy(sender->random, &run->cookie, sizeof run->cookie);
  if (!udp_open(&sender->udp, run, trial->send_batch, error)) return false;
  // A paced echo asks how the reflector wakes, so this end stays awake.
  if (trial->pattern != kFlood && !leaves_cpu(trial)) sender->udp.wait = kSpin;
  if (trial->zerocopy && !set_option(sender->udp.fd, SOL_SOCKET, SO_ZEROCOPY, 1)) {
    return fail_errno(error, "SO_ZEROCOPY");
  }
  const size_t room = trial_samples(trial);
  if (!samples_reserve(&sender->calls, room) ||
      !samples_reserve(&sender->round_trips, trial->kind == kEcho ? room : 0)) {
    return fail(error, "out of memory");
  }
  // Shows the XDP program this socket's queue. On veth, each new socket may have another.
  if (trial_needs_xdp(trial)) udp_send(&sender->udp, 1, sizeof(struct datagram), 0);
  counters_read(&sender->counters, &run->end->device);
  return true;
}

void sender_close(struct sender* sender) {
  udp_close(&sender->udp);
  samples_free(&sender->calls);
  samples_free(&sender->round_trips);
}

static bool must_stop(const struct sender* sender) {
  if (!attention) return false;
  attention = 0;
  return stop_signal || control_pending(&sender->run->end->control);
}

/// Documentation/networking/msg_zerocopy.rst: each notice covers a range of sends.
static void reap_completions(struct sender* sender) {
  for (;;) {
    union {
      struct cmsghdr header;
      char bytes[128];
    } control;
    struct msghdr message = {.msg_control = &control, .msg_controllen = sizeof control};
    if (recvmsg(sender->udp.fd, &message, MSG_ERRQUEUE | MSG_DONTWAIT) < 0) return;
    struct sock_extended_err notice;
    memcpy(&notice, control.bytes + CMSG_LEN(0), sizeof notice);
    if (notice.ee_origin != SO_EE_ORIGIN_ZEROCOPY) continue;
    const uint32_t sends = notice.ee_data - notice.ee_info + 1;
    sender->completions += sends;
    if (notice.ee_code & SO_EE_CODE_ZEROCOPY_COPIED) sender->copied += sends;
  }
}

static void transmit(struct sender* sender, const struct datagram* head) {
  const struct trial* trial = sender->run->trial;
  const int count = (int)min64(trial->send_batch, trial->count - sender->attempts);
  for (int i = 0; i < count; i++) memcpy(sender->udp.vectors[i].iov_base, head, sizeof *head);
  const int sent =
      udp_send(&sender->udp, count, (size_t)trial->payload, trial->zerocopy ? MSG_ZEROCOPY : 0);
  sender->attempts += count;
  sender->sent += sent;
  if (head->measured) {
    sender->measured += sent;
    samples_add(&sender->calls, now_ns() - head->sent_ns);
  }
  if (trial->zerocopy && (sent == 0 || sender->attempts % 32 == 0)) reap_completions(sender);
}

/// Returns false if the run must stop.
static bool await_reply(struct sender* sender, const struct datagram* request) {
  for (;;) {
    struct datagram reply;
    if (sender->udp.reader.read(&sender->udp.reader, &reply, true) == 1 &&
        reply.sent_ns == request->sent_ns) {
      if (request->measured) samples_add(&sender->round_trips, now_ns() - request->sent_ns);
      return true;
    }
    if (!attention) continue;
    if (must_stop(sender)) return false;
    if (now_ns() - request->sent_ns > 100 * kMs) {
      sender->unanswered++;
      return true;
    }
  }
}

static double next_gap_ns(struct sender* sender) {
  const struct trial* trial = sender->run->trial;
  if (trial->pattern == kFlood) return 0;
  const double mean = 1e9 * trial->send_batch / trial->rate;
  return trial->pattern == kPoisson ? -mean * log(1 - erand48(sender->random)) : mean;
}

static void send_all(struct sender* sender) {
  const struct trial* trial = sender->run->trial;
  const int64_t start = now_ns();
  const int64_t warm = start + (trial->kind == kHold ? 0 : trial->warmup_ms * kMs);
  const int64_t end = start + trial_length_ns(trial);
  // The schedule does not slip: a sender that falls behind catches up.
  for (double due = 0; sender->attempts < trial->count; due += next_gap_ns(sender)) {
    const int64_t wake = min64(start + (int64_t)due, end);
    int64_t now = 0;
    do {  // Spins, because a sleep is late by more than most gaps.
      if (must_stop(sender)) return;
      now = now_ns();
      if (now < wake && leaves_cpu(trial)) sleep_ns(wake - now);
    } while (now < wake);
    sender->window_ns = max64(now - warm, 0);
    // What a socket holds is counted, not timed, so a late sender still sends it all.
    if (now >= end + (trial->kind == kHold ? 5 * kSecond : 0)) return;

    const struct datagram head = {sender->run->cookie, now >= warm, now};
    transmit(sender, &head);
    if (trial->kind == kEcho && !await_reply(sender, &head)) return;
  }
}

/// On veth a deferral timer ticks on at this CPU, and a fast one would pass for noise.
static void outlast_deferral(const struct sender* sender) {
  const struct trial* trial = sender->run->trial;
  if (trial->gro_flush_timeout <= 0 || trial->gro_flush_timeout >= 100 * kUs) return;
  const int64_t ticking = 2 * (int64_t)trial->napi_defer_hard_irqs * trial->gro_flush_timeout;
  const int64_t end = now_ns() + min64(ticking, 20 * kMs);
  while (now_ns() < end) continue;
}

void sender_run(struct sender* sender) {
  const struct trial* trial = sender->run->trial;
  get_option(sender->udp.fd, SOL_SOCKET, SO_ERROR);  // Forgets that a port was not yet open.
  noise_begin(&sender->noise, trial_shares_cpu(trial));
  if (trial_has_traffic(trial)) send_all(sender);
  outlast_deferral(sender);
  noise_end(&sender->noise, trial_shares_cpu(trial));

  // Time for what a timer still holds to reach the reader.
  const int64_t held = max64(trial->gro_flush_timeout, 0) + (max64(trial->rx_usecs, 0) * kUs) +
                       (trial->socket == kPacketV3 ? (trial->block_timeout_ms + 4) * kMs : 0);
  const int64_t settled = now_ns() + kMs + (2 * held);
  for (int64_t left = 0; !stop_signal && (left = settled - now_ns()) > 0;) sleep_ns(left);
}

struct outcome sender_report(struct sender* sender, struct json* json) {
  const struct trial* trial = sender->run->trial;
  json_integer(json, "cpu", sched_getcpu());
  json_integer(json, "sent", sender->sent);
  json_integer(json, "measured", sender->measured);
  json_integer(json, "window_ns", sender->window_ns);
  if (trial->kind == kEcho) json_integer(json, "unanswered", sender->unanswered);
  samples_write(&sender->calls, json, "send_ns");
  samples_write(&sender->round_trips, json, "latency_ns");
  if (trial->zerocopy) {
    reap_completions(sender);
    json_integer(json, "zerocopy_completions", sender->completions);
    json_integer(json, "zerocopy_copied", sender->copied);
  }
  if (sender->udp.stamps) stamps_write(sender->udp.stamps, json);
  counters_write_since(&sender->counters, &sender->run->end->device, json);
  noise_write(&sender->noise, json);
  return (struct outcome){.packets = sender->sent,
                          .measured = sender->measured,
                          .p50_ns = samples_quantile(&sender->round_trips, 0.5),
                          .noise = sender->noise.seen,
                          .incoming_cpu = get_option(sender->udp.fd, SOL_SOCKET, SO_INCOMING_CPU)};
}
