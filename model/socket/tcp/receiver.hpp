// The receiving half of a connection: it puts data in order, and decides when to acknowledge it and
// with which SACK blocks. Follows tcp_data_queue, __tcp_ack_snd_check and __tcp_cleanup_rbuf in
// Linux 6.12. The delay of an ACK is fixed, where Linux adapts it.
#pragma once

#include <map>

#include "socket/tcp/receive_window.hpp"

namespace nicsim {

/// Where the packets go that a receiver has done with.
struct TcpArrivals {
  PacketQueue readable;
  PacketQueue spent;
  bool out_of_order = false;
};

class TcpReceiver {
 public:
  void reconfigure() { window_.reconfigure(); }

  TcpReceiver(TcpContext& context, const TcpOptions& options);

  [[nodiscard]] std::int64_t rcv_nxt() const { return rcv_nxt_; }
  void restart(Time now);

  /// Takes a packet that has data or messages. `rtt` is the sending half's estimate.
  [[gnu::flatten]] void receive(Time now, Packet* packet, Duration rtt, TcpArrivals& out);
  /// For any packet, before that.
  void note_timestamp(const Packet& packet) {
    if (packet.seq <= acked_) echo_ = std::max(echo_, packet.tsval);
  }
  /// The app has read so much.
  [[gnu::flatten]] void consume(Time now, int bytes, std::int64_t truesize);
  /// Data has left soon after some came, so ACKs had better wait for the next reply.
  void note_reply(Time now) {
    interactive_ = interactive_ || now - received_at_ < options_.kernel->tcp_delack;
  }

  [[nodiscard]] bool must_ack() const { return ack_now_; }
  /// Only a packet without data has room for that.
  [[nodiscard]] bool needs_bare_ack() const {
    return ack_now_ && (has_sacks() || unmarked_end_ >= 0);
  }
  void ack_now() { ack_now_ = true; }
  /// Writes the acknowledgement and the window into a packet that is leaving.
  void acknowledge(Packet& packet);

  [[nodiscard]] Time delayed_ack_due() const { return delayed_due_; }
  [[nodiscard]] Time compressed_ack_due() const { return compressed_due_; }
  void on_timer(Time now);

 private:
  [[nodiscard]] std::int64_t offered() const {
    return std::max<std::int64_t>(window_end_ - rcv_nxt_, 0);
  }
  [[nodiscard]] bool has_sacks() const { return !islands_.empty() || duplicate_.second > 0; }
  void measure_mss(const Packet& packet);
  void note_marks(const Packet& packet);
  void ack_quickly(int most, bool stop_waiting_for_replies);
  void take_in_order(Packet* packet, TcpArrivals& out);
  [[gnu::noinline]] void take_early(Packet* packet);
  [[gnu::noinline]] void fill_from_early(TcpArrivals& out);
  void plan_ack(Time now, Duration rtt);
  [[gnu::noinline]] void write_sacks(Packet& packet);

  TcpContext& context_;
  const TcpOptions& options_;
  ReceiveWindow window_;
  std::int64_t rcv_nxt_ = 0;
  std::int64_t copied_ = 0;
  std::int64_t acked_ = 0;
  std::int64_t window_end_;
  std::uint32_t echo_ = 0;

  int mss_ = 0;  ///< The sender's, as its segments show it.
  int last_short_ = 0;
  Time received_at_;
  Time delayed_due_ = kNever;
  int quick_acks_ = 0;
  int pushes_ = 0;  ///< Ends of writes since the last ACK, for which the sender may be waiting.
  bool interactive_;
  bool ack_now_ = false;

  bool ece_ = false;
  /// DCTCP acknowledges up to here first, with the mark that those segments had. Or negative.
  std::int64_t unmarked_end_ = -1;

  std::multimap<std::int64_t, Packet*> early_;
  std::map<std::int64_t, std::int64_t> islands_;    ///< What those cover, from and to.
  std::array<std::int64_t, kSackBlocks> newest_{};  ///< A byte in each of the islands to report.
  std::pair<std::int64_t, std::int64_t> duplicate_;
  std::int64_t hole_ = -1;  ///< That these ACKs are about.
  int duplicate_acks_ = 0;
  int compressed_acks_ = 0;
  Time compressed_due_ = kNever;
};

}  // namespace nicsim
