#pragma once

#include <string>

#include "config/nic.hpp"

namespace nicsim {

/// `policy` follows from the key of that name.
enum class QdiscKind { noqueue, pfifo, pfifo_fast, mq, fq_codel, fq, tbf, htb, policy };

/// An automatic value is negative, or a rate of zero: the qdisc then takes tc's default.
struct QdiscConfig : Section {
  QdiscKind kind{};
  PolicyChoice<QdiscPolicy> policy;
  bool mq = false;
  bool bypass = true;
  std::int64_t limit = kAutoCount;
  int quantum = kAutoCount;

  // tbf and htb
  BitRate rate;
  BitRate ceil;
  std::int64_t burst = kAutoCount;
  Duration latency = kAutoTime;
  int r2q = 0;

  // fq_codel
  Duration target{};
  Duration interval{};
  int flows = 0;
  std::int64_t memory_limit = 0;
  int drop_batch = 0;
  bool ecn = true;
  Duration ce_threshold = kAutoTime;

  // fq
  int flow_limit = 0;
  int initial_quantum = kAutoCount;
  BitRate maxrate;
  Duration refill_delay{};
  Duration timer_slack{};
};

/// The most classes from a root down to a leaf: TC_HTB_MAXDEPTH.
inline constexpr int kHtbLevels = 8;

struct HtbClassConfig : Section {
  std::string parent;
  BitRate rate;
  BitRate ceil;
  std::int64_t burst = kAutoCount;
  std::int64_t cburst = kAutoCount;
  int prio = 0;
  int quantum = kAutoCount;
  std::int64_t limit = kAutoCount;

  int parent_index = -1;  ///< Filled in by settle().
};

void declare(Schema& schema, QdiscConfig& qdisc);
void declare(Schema& schema, HtbClassConfig& htb_class);

}  // namespace nicsim
