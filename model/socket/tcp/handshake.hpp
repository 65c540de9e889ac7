// Opening and closing, for a flow that makes one connection after another. Its sequence numbers run
// on, and a count in each packet tells the connections apart. Follows tcp_conn_request and
// tcp_check_req in Linux 6.12, with SYN cookies on. Omits TIME_WAIT, the repeating of a FIN, and
// giving up.
#pragma once

#include <deque>

#include "socket/tcp/context.hpp"

namespace nicsim {

/// A listening socket's two queues, as their lengths.
struct Listener {
  int backlog = INT32_MAX;
  int half_open = 0;
  int unaccepted = 0;

  /// sk_acceptq_is_full lets in one more than the backlog.
  [[nodiscard]] bool overflows() const { return unaccepted > backlog; }
};

/// What a packet has meant for the connection.
enum class TcpEvent : std::uint8_t { none, overflow, syn, opened, fin };

class Handshake {
 public:
  /// A client has no use for the listener.
  Handshake(TcpContext& context, const TcpOptions& options, Listener& listener)
      : context_(context), options_(options), listener_(listener) {}

  // A client.

  /// Whether the next request is the first of a connection.
  [[nodiscard]] bool needs_connect() const { return requests_ == 0; }
  /// Whether what is written now is for a later connection than the present one.
  [[nodiscard]] bool writes_ahead() const { return !ends_.empty(); }
  /// A request has been written, up to here.
  void on_request(std::int64_t end_seq);
  void on_replies(int replies) { replies_ += replies; }
  /// Closes a connection that is done, and opens one for what is waiting. Returns the sequence
  /// number from which data must wait.
  std::int64_t advance(Time now, std::int64_t snd_una, std::int64_t write_seq);

  // A server's app.

  void accept() { --listener_.unaccepted; }
  void close() { fin_due_ = true; }

  TcpEvent on_packet(Time now, const Packet& packet);
  /// Of the handshake that has just ended, or kNoRtt if part of it was repeated.
  [[nodiscard]] Duration rtt(Time now) const;

  [[nodiscard]] bool has_output() const { return syn_due_ || fin_due_; }
  [[nodiscard]] bool is_repeating() const { return repeats_ > 0; }
  /// Gives a packet its connection, and if it has no data any flag that is due.
  void label(Packet& packet);
  [[nodiscard]] Time timer_due() const { return timer_due_; }
  void on_timer(Time now);

 private:
  [[nodiscard]] std::uint16_t next_connection() const { return connection_ + 1; }
  void send_syn(Time now);
  TcpEvent on_syn(Time now);
  TcpEvent open();

  TcpContext& context_;
  const TcpOptions& options_;
  Listener& listener_;
  std::uint16_t connection_ = 0;  ///< The last that was opened.
  bool open_ = false;
  bool opening_ = false;
  bool in_syn_queue_ = false;
  bool syn_due_ = false;
  bool fin_due_ = false;
  int repeats_ = 0;
  Time syn_sent_at_{};
  Time timer_due_ = kNever;

  int requests_ = 0;  ///< Written for the last connection.
  int replies_ = 0;
  std::int64_t closed_at_ = 0;     ///< The sequence number.
  std::deque<std::int64_t> ends_;  ///< Of the connections that have all their requests.
};

}  // namespace nicsim
