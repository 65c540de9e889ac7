// One configuration to measure. Its text form, "NAME key=value ...", is a line of a plan and also
// what the driver asks of the reflector.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/json.h"

enum trial_kind {
  kSink,     ///< The reflector reads.
  kEcho,     ///< It replies, and the driver waits for each reply.
  kHold,     ///< It reads only after the driver has finished: what fits, and the time to drain it.
  kSyscall,  ///< No traffic.
  kMachine,  ///< No traffic: the tick, other threads, and a migration.
};
enum trial_socket { kUdp, kPacketV2, kPacketV3, kXdpCopy, kXdpZerocopy };
enum trial_network { kHost, kConntrack, kMacvlan, kBridge, kNat, kVxlan, kTun, kNetworks };
enum trial_wait { kBlock, kEpoll, kSpin };
enum trial_pattern { kFlood, kConstant, kPoisson };

enum {
  kKeep = -1,  ///< A setting that stays as the host has it.
  kMaxBatch = 64,
  kTrialTextSize = 1024,
};

/// The table in trial.c has each field's range and default.
struct trial {
  char name[32];
  int kind;
  int socket;
  int wait;
  int pattern;
  int rate;
  int payload;
  int count;  ///< The most datagrams that either end may send.
  int warmup_ms;
  int duration_ms;
  int batch;
  int send_batch;
  int work_ns;
  int same_core;  ///< The reader runs on the CPU that does the kernel's receive work.
  int busy_poll_us;
  int so_rcvbuf;
  int block_timeout_ms;
  int zerocopy;
  int stamps;
  int tracepoints;
  int rps;  ///< Steer to the reader's CPU.
  int napi_defer_hard_irqs;
  int gro_flush_timeout;
  int rx_usecs;
  int rx_ring;
  int network;
  int neighbour;  ///< A process spins on the reader's CPU.
  int floating;   ///< The reader may also run on the CPU that receives.
  int quota_us;
  int period_us;
  int udp_segment;  ///< Each batch is sent as one packet.
  int udp_gro;
  int io_uring;  ///< At both ends.
};

bool trial_parse(struct trial* trial, const char* line, struct error* error);
void trial_format(const struct trial* trial, char text[kTrialTextSize]);
void trial_write(const struct trial* trial, struct json* json);

bool trial_needs_xdp(const struct trial* trial);
bool trial_has_traffic(const struct trial* trial);
/// Whether it asks how the reader gets its CPU, and not what a packet costs.
bool trial_is_scheduled(const struct trial* trial);
/// Whether it needs the lab's own devices, processes or cgroups.
bool trial_needs_lab(const struct trial* trial);
/// Whether waiting for a CPU is part of what it measures.
bool trial_shares_cpu(const struct trial* trial);

/// Whether the two agree in all that a driver may reset its link for, which is a trial's set-up.
bool trial_same_setup(const struct trial* a, const struct trial* b);

/// Warm-up and measured time together.
int64_t trial_length_ns(const struct trial* trial);
/// How many durations an end should make room for.
size_t trial_samples(const struct trial* trial);
