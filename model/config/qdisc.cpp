#include "config/qdisc.hpp"

#include "config/limits.hpp"

namespace nicsim {

void declare(Schema& s, QdiscConfig& c) {
  s.choice(c.kind, {"noqueue", "pfifo", "pfifo_fast", "mq", "fq_codel", "fq", "tbf", "htb"},
           {"kind", "pfifo_fast", "The qdisc of every NIC. mq has a pfifo_fast on each queue.",
            "tc qdisc replace"});
  s.text(c.policy.name,
         {"policy", kNoPolicy,
          "A qdisc of your own, in the place of kind. [policy.NAME] sets its parameters."});
  if (c.policy.chosen()) c.kind = QdiscKind::policy;
  if (!s.flag(c.mq, {"mq", kAuto,
                     "One qdisc on each transmit queue, and not one for all. Auto: yes, except "
                     "for tbf and htb.",
                     "tc qdisc replace root mq"})) {
    c.mq = c.kind != QdiscKind::tbf && c.kind != QdiscKind::htb;
  }
  s.flag(c.bypass,
         {"bypass", "true", "Skip an idle qdisc, where its kind allows that.", "TCQ_F_CAN_BYPASS"});
  s.bytes(c.limit, {1, limits::kMaxInt},
          {"limit", kAuto,
           "Packets; for tbf, bytes. Auto: nic.txqueuelen, 10240 for fq_codel and 10000 for fq.",
           "tc: limit"});
  s.bytes(c.quantum, {256, 1 << 20},
          {"quantum", kAuto,
           "Bytes a turn. Auto: one frame for fq_codel, two for fq, rate / r2q for htb.",
           "tc: quantum"});
  s.bit_rate(c.rate, 1, limits::kBitRate,
             {"rate", kAuto, "The rate of tbf, or of htb's one class if there is no [[htb_class]].",
              "tc: rate"});
  s.bit_rate(c.ceil, 1, limits::kBitRate,
             {"ceil", kAuto, "The ceiling of htb's one class. Auto: rate.", "tc: ceil"});
  s.bytes(c.burst, {1, limits::kMaxInt},
          {"burst", kAuto, "The bucket. tbf needs one; auto for htb is 1600 bytes.", "tc: burst"});
  s.duration(c.latency, 1us, {0s, 100s},
             {"latency", kAuto, "Sets tbf's limit to burst + rate x latency.", "tc: latency"});
  s.count(c.r2q, {1, 100000}, {"r2q", "10", "htb's divisor for the quantum.", "tc: r2q"});
  s.duration(c.target, 1us, {1us, 10s},
             {"target", "5ms", "The standing delay that fq_codel accepts.", "tc: target"});
  s.duration(c.interval, 1us, {1us, 10s},
             {"interval", "100ms", "How long it accepts more.", "tc: interval"});
  s.count(c.flows, {1, 65536}, {"flows", "1024", "fq_codel's hash buckets.", "tc: flows"});
  s.bytes(c.memory_limit, {1, limits::kMaxInt},
          {"memory_limit", "32MiB", "fq_codel's limit in truesize.", "tc: memory_limit"});
  s.flag(c.ecn, {"ecn", "true", "fq_codel marks an ECN-capable packet in place of dropping it.",
                 "tc fq_codel ecn"});
  s.duration(c.ce_threshold, 1us, limits::kShort,
             {"ce_threshold", kAuto,
              "fq_codel marks every such packet that has waited longer, as DCTCP needs. Auto: off.",
              "tc fq_codel ce_threshold"});
  s.count(c.drop_batch, {1, 65536},
          {"drop_batch", "64", "The most that fq_codel drops at one overflow.", "tc: drop_batch"});
  s.count(c.flow_limit, {1, limits::kMaxInt},
          {"flow_limit", "100", "fq's packets for each flow.", "tc: flow_limit"});
  s.bytes(c.initial_quantum, {1, 1 << 30},
          {"initial_quantum", kAuto, "fq's credit for a new flow. Auto: ten frames.",
           "tc: initial_quantum"});
  s.bit_rate(c.maxrate, 1, limits::kBitRate,
             {"maxrate", kAuto, "fq paces each flow to this. Auto: no limit.", "tc: maxrate"});
  s.duration(c.refill_delay, 1us, {0s, 10s},
             {"refill_delay", "40ms", "fq tops up the credit of a flow idle for this long.",
              "tc: refill_delay"});
  s.duration(c.timer_slack, 1ns, limits::kShort,
             {"timer_slack", "10us", "How late fq's pacing timer may be.", "tc: timer_slack"});
}

void declare(Schema& s, HtbClassConfig& c) {
  s.text(c.parent, {"parent", kAuto, "The class to borrow from. Auto: none.", "tc class: parent"});
  s.bit_rate(c.rate, 1, limits::kBitRate,
             {"rate", kAuto, "The assured rate. Must be given.", "tc class: rate"});
  s.bit_rate(c.ceil, 1, limits::kBitRate,
             {"ceil", kAuto, "The most, with borrowing. Auto: rate.", "tc class: ceil"});
  s.bytes(c.burst, {1, limits::kMaxInt},
          {"burst", kAuto, "The bucket of rate. Auto: 1600 bytes.", "tc class: burst"});
  s.bytes(c.cburst, {1, limits::kMaxInt},
          {"cburst", kAuto, "The bucket of ceil. Auto: 1600 bytes.", "tc class: cburst"});
  s.count(c.prio, {0, 7}, {"prio", "0", "Lower numbers are served first.", "tc class: prio"});
  s.bytes(c.quantum, {256, 1 << 20},
          {"quantum", kAuto, "Bytes a turn. Auto: rate / r2q, within 1000 and 200000.",
           "tc class: quantum"});
  s.count(c.limit, {1, limits::kMaxInt},
          {"limit", kAuto, "Packets in a leaf's pfifo. Auto: qdisc.limit.", "tc qdisc: limit"});
}

}  // namespace nicsim
