#include "config/traffic.hpp"

#include "config/frames.hpp"
#include "config/limits.hpp"

namespace nicsim {
namespace {

void declare_arrivals(Schema& s, TrafficConfig& c) {
  s.choice(c.pattern, {"constant", "poisson", "burst", "closed_loop", "pcap", "array", "injected"},
           {"pattern", "constant",
            "closed_loop: a message is due when an earlier one is delivered. array: Python or C++ "
            "gives each message's time. injected: a program that embeds the model supplies the "
            "packets."});
  s.rate(c.rate, {"rate", "100kpps",
                  "Of all flows together. A bit rate counts frames, preambles and gaps."});
  s.sizes(c.frame, {64, 16018}, {"frame", "64", "The frame, with FCS; or a mix of sizes."});
  s.sizes(c.payload, {0, 1 << 30},
          {"payload", kAuto,
           "The message, in place of frame. A large one becomes IP fragments or TCP segments."});
  s.count(c.burst, {1, 100'000'000}, {"burst", "32", "Messages in a burst, sent at line rate."});
  s.number(c.burst_cv, {0, 10},
           {"burst_cv", "0", "Makes that log-normal, with this deviation over its mean."});
  s.count(c.outstanding, {1, 65536},
          {"outstanding", kAuto,
           "Undelivered messages that a flow may have. Auto: 1 in a closed loop; otherwise "
           "requests_per_connection, or no limit."});
  s.duration(c.retry, 1ms, {1us, 100s},
             {"retry", "200ms", "How long a lost datagram counts as outstanding."});
  s.count(c.count, {0, 1LL << 62}, {"count", "0", "Stop after so many messages. 0: never."});
  s.path(c.capture, {"file", kAuto, "The pcap or pcapng file to replay.", "tcpreplay"});
  s.number(c.speedup, {1e-6, 1e9},
           {"speedup", "1", "Replay this many times faster.", "tcpreplay --multiplier"});
}

void declare_times(Schema& s, TrafficConfig& c) {
  s.duration(c.start, 1s, limits::kLong,
             {"start", "0s", "When the stream begins, counted from the start of the warm-up."});
  s.duration(c.stop, 1s, limits::kLong,
             {"stop", kAuto, "No message is due from then on. Counted like start. Auto: never."});
  s.duration(c.ramp, 1s, limits::kLong,
             {"ramp", "0s",
              "The rate takes this long to reach each new value, in a straight line: from zero at "
              "the start, and from the old rate after a change."});
  s.duration(c.on_time, 1s, {1us, 24h},
             {"on_time", "10ms", "With off_time, the stream sends at its rate for so long."});
  s.duration(c.off_time, 1s, limits::kLong,
             {"off_time", "0s", "Then it is silent for so long, and begins again."});
  s.number(c.on_off_cv, {0, 10},
           {"on_off_cv", "0", "Makes both log-normal, with this deviation over its mean."});
}

void declare_route(Schema& s, TrafficConfig& c) {
  s.text(c.nic,
         {"nic", kAuto, "The port that it uses. Auto: its app's, its namesake, or the first."});
  s.text(c.app, {"app", kAuto, "The app that it belongs to. Auto: its namesake, or the first."});
  s.count(c.queue, {0, limits::kQueues - 1},
          {"queue", kAuto, "A rule steers it to this queue. Auto: no rule.", "ethtool -N action"});
  s.choice(c.action,
           {"deliver", "xdp_pass", "xdp_drop", "xdp_tx", "xdp_redirect", "filter_drop",
            "ip_forward", "input_drop"},
           {"action", "deliver",
            "What the host does with it. deliver and xdp_pass reach an app; filter_drop is "
            "iptables' raw table, and input_drop its filter table."});
  s.text(c.out_nic,
         {"out_nic", kAuto, "Where xdp_redirect and ip_forward send it. Auto: the next NIC."});
  s.count(c.priority, {0, 15},
          {"priority", "0", "Picks pfifo_fast's band: 6 and 7 go first, and 1 to 3 and 5 last.",
           "SO_PRIORITY"});
  s.text(c.htb_class,
         {"htb_class", kAuto, "Its leaf class. Auto: its namesake; without one it is not shaped.",
          "tc filter: flowid"});
}

double mean_wire_bits(const TrafficConfig& traffic, const NicConfig& nic) {
  double bytes = 0;
  double total = 0;
  for (const auto& [payload, weight] : traffic.payload.entries) {
    const int mtu = nic.mtu - traffic.mtu_cut;
    const int frames =
        std::max(segments_in(payload, traffic.tcp ? mss_for(mtu) : max_datagram_for(mtu)), 1);
    bytes += weight * static_cast<double>(message_wire_bytes(payload, traffic.tcp, mtu) +
                                          (std::int64_t{frames} * traffic.encapsulation));
    total += weight;
  }
  return 8 * bytes / total;
}

}  // namespace

double messages_per_s(const TrafficConfig& traffic, const NicConfig& nic) {
  if (traffic.rate.unit == Rate::Unit::messages) return traffic.rate.per_second;
  const bool line = traffic.rate.unit == Rate::Unit::line;
  return (line ? nic.speed.bits_per_s : traffic.rate.per_second) / mean_wire_bits(traffic, nic);
}

double line_share(const TrafficConfig& traffic, const NicConfig& nic) {
  return messages_per_s(traffic, nic) * mean_wire_bits(traffic, nic) / nic.speed.bits_per_s;
}

void declare(Schema& s, TrafficConfig& c) {
  declare_arrivals(s, c);
  declare_times(s, c);
  s.count(c.flows, {1, 1'000'000}, {"flows", "1", "Flows differ in the peer's address and port."});
  s.number(c.zipf, {0, 10},
           {"zipf", "0",
            "Flow i, from 1, gets messages in proportion to 1 / i to this power. 0: all alike."});
  s.count(
      c.requests_per_connection, {0, limits::kMaxInt},
      {"requests_per_connection", "0",
       "A TCP flow opens a connection, sends so many messages, closes it and opens the next. 0: "
       "the connection is already open, and stays so."});
  s.count(c.sources, {1, 1'000'000},
          {"sources", kAuto, "Peer addresses that the flows share. Auto: one for each flow."});
  s.count(c.destinations, {1, 250},
          {"destinations", "1", "Addresses of the host that the flows share."});
  declare_route(s, c);
}

void declare(Schema& s, PeerConfig& c) {
  s.choice(c.model, {"ideal", "mirror"},
           {"model", "ideal",
            "ideal costs nothing. mirror is a second host like this one, which [peer.cpu], "
            "[peer.nic] and so on may change."});
  s.flag(c.quickack,
         {"quickack", "false", "An ideal peer does not delay the ACK of a reply.", "TCP_QUICKACK"});
  s.duration(c.work, 1us, limits::kShort,
             {"work", "0us",
              "Time that an ideal peer's load generator takes over each reply before it stops the "
              "clock."});
  s.number(c.work_cv, {0, 10},
           {"work_cv", "0", "Makes that log-normal, with this deviation over its mean."});
  s.count(c.threads, {1, 65536},
          {"threads", "1",
           "The generator's threads, which share the flows. Replies queue for theirs."});
}

}  // namespace nicsim
