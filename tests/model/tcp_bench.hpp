// One TCP endpoint, whose other end and clock are the test. Sequence numbers count segments of 1000
// bytes, and times milliseconds.
#pragma once

#include "harness.hpp"
#include "socket/tcp/endpoint.hpp"

namespace nicsim::test {

using Segments = std::vector<int>;
/// From the first segment to the one after the last.
using Blocks = std::vector<std::pair<int, int>>;

class TcpBench {
 public:
  static constexpr int kMss = 1000;

  struct Ack {
    int next = 0;
    Blocks blocks;
    bool dsack = false;
    bool ece = false;
    int window = 1000;
    /// When the packet left whose timestamp it echoes. Negative: the last that was sent.
    int echoes_ms = -1;
  };

  /// `change` may alter the options, which are Reno's with no offloads and ticks of a millisecond.
  explicit TcpBench(const std::function<void(KernelConfig&, TcpOptions&)>& change = {}) {
    kernel_.version = {6, 12};
    kernel_.tcp_congestion_control = CongestionKind::reno;
    kernel_.tcp_delack = 40ms;
    if (change) change(kernel_, options_);
    endpoint_.emplace(context_, options_, flow_, listener_);
  }

  [[nodiscard]] const SendState& state() { return endpoint_->sender().state(); }
  [[nodiscard]] TcpEndpoint& endpoint() { return *endpoint_; }
  [[nodiscard]] std::int64_t count(Counter counter) const { return counters_[counter]; }
  [[nodiscard]] int now_ms() const { return static_cast<int>(now_.time_since_epoch() / 1ms); }
  [[nodiscard]] Time now() const { return now_; }

  /// Everything that has left, in order.
  std::vector<Packet> packets;

  // Each of these returns the segments that leave in answer.

  Segments write(int segments) { return write_bytes(segments * kMss); }
  Segments write_bytes(int bytes) {
    endpoint_->write(now_, bytes, nullptr);
    return drain();
  }

  Segments ack(const Ack& ack) {
    Packet* packet = incoming(received_);
    packet->ack = std::int64_t{ack.next} * kMss;
    packet->window_end = packet->ack + (std::int64_t{ack.window} * kMss);
    packet->dsack = ack.dsack;
    packet->ece = ack.ece;
    packet->tsecr =
        ack.echoes_ms < 0 ? packets.back().tsval : tcp_timestamp(Time{ack.echoes_ms * 1ms});
    for (const auto& [from, to] : ack.blocks) {
      packet->sacks.at(packet->sack_count++) = {(from - ack.next) * kMss, (to - ack.next) * kMss};
    }
    deliver(packet);
    return drain();
  }

  /// Lets no timer expire.
  void set_time(int ms) {
    now_ = Time{ms * 1ms};
    REQUIRE(deadline() > now_);
  }
  Segments next_timer() {
    REQUIRE(deadline() != kNever);
    now_ = deadline();
    endpoint_->on_timer(now_);
    return drain();
  }

  /// A segment arrives, and the app reads nothing. Returns the ACK, if one leaves at once.
  std::optional<Packet> arrive(int segment, Ecn ecn = Ecn::not_ect) {
    Packet* packet = incoming(segment);
    packet->payload = kMss;
    packet->truesize = 2 * kMss;
    packet->ecn = ecn;
    received_ = std::max(received_, segment + 1);
    const std::size_t before = packets.size();
    deliver(packet);
    drain();
    return packets.size() == before ? std::nullopt : std::optional(packets.back());
  }
  void read(int segments) {
    endpoint_->consume(now_, segments * kMss, 2LL * segments * kMss, 0);
    drain();
  }
  /// What the app could read, in the order in which it became readable.
  Segments readable;

  static Blocks blocks_of(const Packet& ack) {
    Blocks blocks;
    for (int i = 0; i < ack.sack_count; ++i) {
      blocks.emplace_back((ack.ack + ack.sacks.at(i).from) / kMss,
                          (ack.ack + ack.sacks.at(i).to) / kMss);
    }
    return blocks;
  }

 private:
  struct Nobody final : MessageKeeper {
    void keep(Message* /*message*/) override {}
    void claim(Packet& /*packet*/) override {}
  };

  [[nodiscard]] Time deadline() const {
    return std::min(endpoint_->coarse_deadline(), endpoint_->fine_deadline());
  }

  Packet* incoming(int segment) {
    Packet* packet = ledger_.new_packet(flow_);
    packet->keeper = &other_end_;
    packet->seq = std::int64_t{segment} * kMss;
    return packet;
  }

  void deliver(Packet* packet) {
    TcpArrivals arrivals;
    endpoint_->receive(now_, packet, arrivals);
    while (const Packet* each = arrivals.readable.pop()) readable.push_back(each->seq / kMss);
  }

  Segments drain() {
    Segments sent;
    while (const Packet* packet = endpoint_->output(now_)) {
      packets.push_back(*packet);
      for (int i = 0; i * kMss < packet->payload; ++i) sent.push_back((packet->seq / kMss) + i);
    }
    return sent;
  }

  std::array<TrafficConfig, 1> traffic_;
  Ledger ledger_{traffic_, Time{}};
  Counters counters_{};
  TcpContext context_{ledger_, counters_, {1, "tcp"}};
  KernelConfig kernel_;
  TcpOptions options_{.kernel = &kernel_,
                      .jiffy = 1ms,
                      .mss = kMss,
                      .size_goal = kMss,
                      .sndbuf = {1 << 30, 1 << 30},
                      .rcvbuf = {1 << 20, 1 << 20},
                      .path_rtt = 100ms,
                      .first_window = 1000LL * kMss,
                      .has_host = false};
  Flow flow_;
  Listener listener_;
  Nobody other_end_;
  std::optional<TcpEndpoint> endpoint_;
  Time now_{};
  int received_ = 0;
};

}  // namespace nicsim::test
