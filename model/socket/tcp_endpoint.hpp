// One end of a TCP connection, as sequence numbers only: it does no I/O and costs nothing.
//
// The congestion window is fixed and Nagle is off. Nothing is retransmitted: the messages that end
// in a lost segment are dropped, and the receiver steps over the gap.
#pragma once

#include "base/alarms.hpp"
#include "packet/ledger.hpp"

namespace nicsim {

/// Why data that has been written is not yet sent.
enum class TcpLimit : std::uint8_t { none, cwnd, rwnd, small_queues, loss };
inline constexpr std::size_t kTcpLimits = 5;

class TcpEndpoint {
 public:
  TcpEndpoint(Flow& flow, LossListener& listener, int mss, int cwnd_segments, std::int64_t window);

  // Sending

  /// `ending` is the message that these bytes complete, if any.
  void write(int bytes, Message* ending);
  /// The payload of the next packet, at most `goal`; zero if it must wait.
  [[nodiscard]] int sendable(int goal) const;
  /// With no payload, a bare ACK.
  Packet* make_packet(Ledger& ledger, int payload);
  [[nodiscard]] TcpLimit limit() const;
  [[nodiscard]] std::int64_t unacked() const { return write_seq_ - snd_una_; }
  [[nodiscard]] std::int64_t write_seq() const { return write_seq_; }
  [[nodiscard]] std::int64_t snd_una() const { return snd_una_; }
  [[nodiscard]] std::int64_t snd_nxt() const { return snd_nxt_; }

  // Receiving

  void receive(const Packet& packet);
  /// The app has read so much.
  void consume(int bytes);
  [[nodiscard]] bool must_ack() const { return ack_now_; }
  void ack_now() { ack_now_ = true; }

  // Timers. Each rings as an alarm of the owner's, who then asks here whether an ACK must go.

  /// After receive(): whatever is still unacknowledged by `due` gets an ACK of its own.
  template <class Owner>
  void delay_ack(Time due, Alarms<Owner>& alarms, Owner& owner) {
    if (rcv_nxt_ <= rcv_acked_ || ack_due_ != kNever) return;
    ack_due_ = due;
    if (!std::exchange(ack_alarm_set_, true)) alarms.add(due, flow_.index, owner);
  }

  /// Most delayed ACKs leave with a reply, so the alarm is left to ring and may not be wanted.
  template <class Owner>
  bool on_ack_alarm(Time now, Alarms<Owner>& alarms, Owner& owner) {
    const bool due = ack_due_ <= now;
    ack_now_ = ack_now_ || due;
    ack_alarm_set_ = !due && ack_due_ != kNever;
    if (ack_alarm_set_) alarms.add(ack_due_, flow_.index, owner);
    return due;
  }

  /// One of its packets was lost. At `due` it tells the other end where it stands.
  template <class Owner>
  void on_loss(Time due, Alarms<Owner>& alarms, Owner& owner) {
    if (probe_due_ != kNever) return;
    probe_due_ = due;
    alarms.add(probe_due_, flow_.index, owner);
  }

  bool on_probe_alarm(Time now) {
    if (probe_due_ > now) return false;
    probe_due_ = kNever;
    return ack_now_ = true;
  }

 private:
  /// What each end may send before it has heard the other's window.
  static constexpr std::int64_t kInitialWindow = 65535;

  [[nodiscard]] std::int64_t window_end() const { return rcv_nxt_ - unread_ + window_; }

  Flow& flow_;
  LossListener& listener_;
  int mss_;
  std::int64_t cwnd_;
  std::int64_t window_;

  Fifo<Message> unsent_;
  std::int64_t write_seq_ = 0;
  std::int64_t snd_nxt_ = 0;
  std::int64_t snd_una_ = 0;
  std::int64_t snd_window_end_ = kInitialWindow;

  std::int64_t rcv_nxt_ = 0;
  std::int64_t rcv_acked_ = 0;
  std::int64_t unread_ = 0;
  std::int64_t advertised_end_ = kInitialWindow;
  bool ack_now_ = false;
  bool pushed_ = false;  ///< ICSK_ACK_PUSHED: the sender may be waiting for the ACK.

  Time ack_due_ = kNever;
  Time probe_due_ = kNever;
  bool ack_alarm_set_ = false;
};

}  // namespace nicsim
