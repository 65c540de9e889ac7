// fq: a queue for each socket. Three bands share the link 9:3:1; within a band flows take turns of
// a quantum each, newly active ones first; and a flow ahead of maxrate is set aside until its time.
// Follows fq_enqueue and fq_dequeue in Linux 6.12's sch_fq.c, taking every socket as connected.
// TCP gives each packet a time, before which it does not leave. Omits the pacing of other sockets,
// the horizon, ECN marking, and the collection of idle flows.
#include <algorithm>
#include <queue>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "qdisc/kinds.hpp"

namespace nicsim {
namespace {

constexpr std::int64_t kDefaultLimit = 10000;
constexpr std::array<std::int64_t, kBands> kBandWeights{9 << 16, 3 << 16, 1 << 16};
constexpr int kFastPathLimit = 8;
constexpr std::uint32_t kOrphanMask = 1023;
constexpr double kLowRateBitsPerS = 550'000;

struct FqFlow {
  FqFlow* next = nullptr;
  PacketQueue queue;
  std::uint64_t key = 0;
  std::int64_t credit = 0;
  Time next_packet{};  ///< Zero until it is first paced.
  Time detached_at{};
  int band = 0;
  bool attached = false;  ///< In a band's lists, or throttled.
};

struct Band {
  Fifo<FqFlow> new_flows;
  Fifo<FqFlow> old_flows;
  std::int64_t credit = 0;
  std::int64_t packets = 0;

  [[nodiscard]] bool has_flows() const { return !new_flows.empty() || !old_flows.empty(); }
};

struct DueLater {
  bool operator()(const FqFlow* a, const FqFlow* b) const {
    return std::tie(a->next_packet, a->key) > std::tie(b->next_packet, b->key);
  }
};

/// Forwarded packets have no socket, and share queues by their hash.
std::uint64_t key_of(const Packet& packet) {
  const Flow& flow = *packet.flow;
  if (packet.forwarded) return flow.hash & kOrphanMask;
  return (static_cast<std::uint64_t>(flow.stream + 1) << 32) + flow.index;
}

Time departure_of(const Packet& packet) { return packet.keeper == nullptr ? Time{} : packet.time; }

class Fq final : public Qdisc {
 public:
  Fq(const QdiscConfig& config, const NicConfig& nic)
      : band_limit_(given_or(config.limit, kDefaultLimit)),
        flow_limit_(config.flow_limit),
        quantum_(given_or(config.quantum, std::int64_t{2} * full_frame(nic))),
        initial_quantum_(given_or(config.initial_quantum, std::int64_t{10} * full_frame(nic))),
        maxrate_(config.maxrate),
        refill_delay_(config.refill_delay),
        timer_slack_(config.timer_slack) {}

  void enqueue(Packet* packet, Time now, PacketQueue& dropped) override {
    const int band = band_of(*packet);
    if (bands_[band].packets >= band_limit_) {
      dropped.push(packet);
      return;
    }
    // With nothing to be fair to, a few packets skip the flows and are charged to none.
    if (!paces() && flow_packets_ == 0 && departure_of(*packet) <= now &&
        fast_path_.size() < kFastPathLimit) {
      fast_path_.push(packet);
      return;
    }
    FqFlow& flow = find(key_of(*packet));
    if (flow.queue.size() >= flow_limit_) {
      dropped.push(packet);
      return;
    }
    flow.band = band;
    if (!flow.attached) attach(flow, now);
    flow.queue.push(packet);
    ++bands_[band].packets;
    ++flow_packets_;
  }

  Packet* dequeue(Time now, PacketQueue& /*dropped*/) override {
    if (!fast_path_.empty() || flow_packets_ == 0) return fast_path_.pop();
    for (; !throttled_.empty() && throttled_.top()->next_packet <= now; throttled_.pop()) {
      bands_[throttled_.top()->band].old_flows.push(throttled_.top());
    }
    while (std::ranges::any_of(bands_, &Band::has_flows)) {
      Band& band = bands_[current_band_];
      if (band.credit <= 0 || !band.has_flows()) {
        pass_to_next_band();
      } else if (Packet* packet = try_first_flow(band, now)) {
        return packet;
      }
    }
    return nullptr;
  }

  [[nodiscard]] bool empty() const override { return fast_path_.empty() && flow_packets_ == 0; }

  /// A timer with slack fires at the end of it, unless another timer happens to fire within it.
  [[nodiscard]] Time watchdog() const override {
    return throttled_.empty() ? kNever : throttled_.top()->next_packet + timer_slack_;
  }

 private:
  [[nodiscard]] bool paces() const { return maxrate_.bits_per_s > 0; }

  FqFlow& find(std::uint64_t key) {
    const auto [entry, is_new] = flows_.try_emplace(key);
    if (is_new) entry->second = {.key = key, .credit = initial_quantum_};
    return entry->second;
  }

  void attach(FqFlow& flow, Time now) {
    flow.attached = true;
    bands_[flow.band].new_flows.push(&flow);
    if (now > flow.detached_at + refill_delay_) flow.credit = std::max(flow.credit, quantum_);
  }

  void pass_to_next_band() {
    current_band_ = (current_band_ + 1) % kBands;
    std::int64_t& credit = bands_[current_band_].credit;
    credit = std::min<std::int64_t>(credit, 0) + kBandWeights[current_band_];
  }

  /// Its next packet; or null, after moving the flow to where it belongs.
  Packet* try_first_flow(Band& band, Time now) {
    const bool is_new = !band.new_flows.empty();
    Fifo<FqFlow>& list = is_new ? band.new_flows : band.old_flows;
    FqFlow& flow = *list.front();
    if (flow.credit > 0 && !flow.queue.empty()) {
      const Time due = std::max(flow.next_packet, departure_of(*flow.queue.front()));
      if (now >= due) return send(flow, band, now);
      flow.next_packet = due;
    }
    list.pop();
    if (flow.credit <= 0) {
      flow.credit += quantum_;
      bands_[flow.band].old_flows.push(&flow);
    } else if (!flow.queue.empty()) {
      throttled_.push(&flow);
    } else if (is_new) {
      // A flow that could be new again at once would starve the old ones.
      bands_[flow.band].old_flows.push(&flow);
    } else {
      flow.attached = false;
      flow.detached_at = now;
    }
    return nullptr;
  }

  Packet* send(FqFlow& flow, Band& band, Time now) {
    Packet* packet = flow.queue.pop();
    --bands_[band_of(*packet)].packets;
    --flow_packets_;
    flow.credit -= packet->bytes_sent();
    band.credit -= packet->bytes_sent();
    if (paces()) pace(flow, *packet, now);
    return packet;
  }

  /// TCP, which stamps its packets with a time, and slow flows wait after each packet. The others
  /// wait once a quantum.
  void pace(FqFlow& flow, const Packet& packet, Time now) const {
    std::int64_t bytes = packet.bytes_sent();
    if (!packet.tcp) {
      if (maxrate_.bits_per_s <= kLowRateBitsPerS) {
        flow.credit = 0;
      } else {
        bytes = std::max(bytes, quantum_);
      }
      if (flow.credit > 0) return;
    }
    Duration wait = std::min<Duration>(maxrate_.time_for(bytes), 1s);
    // A late timer may be made up for by up to half of the wait.
    if (flow.next_packet != Time{}) wait -= std::min(wait / 2, now - flow.next_packet);
    flow.next_packet = now + wait;
  }

  std::int64_t band_limit_;
  int flow_limit_;
  std::int64_t quantum_;
  std::int64_t initial_quantum_;
  BitRate maxrate_;
  Duration refill_delay_;
  Duration timer_slack_;

  std::unordered_map<std::uint64_t, FqFlow> flows_;
  std::array<Band, kBands> bands_;
  int current_band_ = 0;
  std::priority_queue<FqFlow*, std::vector<FqFlow*>, DueLater> throttled_;
  PacketQueue fast_path_;
  std::int64_t flow_packets_ = 0;
};

}  // namespace

std::unique_ptr<Qdisc> make_fq(const QdiscConfig& config, const NicConfig& nic) {
  return std::make_unique<Fq>(config, nic);
}

}  // namespace nicsim
