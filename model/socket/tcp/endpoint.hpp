// One end of a TCP connection. It does no I/O and costs nothing: its owner hands it packets, writes
// and the time, and asks it for packets.
//
// A message rides on the packet that has its last byte. If that is lost, the message comes back
// here. It rides on the repeat if it had not reached the other port, and otherwise joins that on
// its arrival. All this is bookkeeping, and tells TCP nothing of the loss.
#pragma once

#include <map>

#include "base/alarms.hpp"
#include "socket/tcp/handshake.hpp"
#include "socket/tcp/receiver.hpp"
#include "socket/tcp/sender.hpp"

namespace nicsim {

class TcpEndpoint final : MessageKeeper {
 public:
  TcpEndpoint(TcpContext& context, const TcpOptions& options, Flow& flow, Listener& listener);

  [[nodiscard]] const TcpOptions& options() const { return options_; }
  [[nodiscard]] TcpSender& sender() { return sender_; }
  [[nodiscard]] const TcpSender& sender() const { return sender_; }
  /// Null if the connection is open for good.
  [[nodiscard]] Handshake* handshake() const { return handshake_.get(); }

  /// Its options have changed.
  void reconfigure() {
    sender_.reconfigure();
    receiver_.reconfigure();
  }

  /// A client that waited for room in a later connection would never read this one's replies.
  bool has_room() { return (handshake_ && handshake_->writes_ahead()) || sender_.has_room(); }
  /// `ending` is the message that these bytes complete, if any.
  void write(Time now, int bytes, Message* ending);
  /// The app has read so much, in which so many messages end.
  void consume(Time now, int bytes, std::int64_t truesize, int messages);

  /// Takes the packet, unless that overflows the listener.
  TcpEvent receive(Time now, Packet* packet, TcpArrivals& out);
  void ack_now() { receiver_.ack_now(); }

  [[nodiscard]] bool has_output() const {
    return receiver_.must_ack() || sender_.wants_to_send() ||
           (handshake_ && handshake_->has_output());
  }
  /// The next packet to send, or null. Without `with_data` that is only an ACK, a SYN or a FIN.
  Packet* output(Time now, bool with_data = true);

  /// When on_timer() is next wanted, for kernel timers and for high-resolution ones.
  [[nodiscard]] Time coarse_deadline() const {
    const Time due = std::min(sender_.timer_due(), receiver_.delayed_ack_due());
    return handshake_ ? std::min(due, handshake_->timer_due()) : due;
  }
  [[nodiscard]] Time fine_deadline() const {
    return std::min(sender_.pacing_due(), receiver_.compressed_ack_due());
  }
  /// Returns whether any timer had expired.
  bool on_timer(Time now);

 private:
  void keep(Message* message) override;
  void claim(Packet& packet) override { attach(packet, true); }
  [[gnu::noinline]] void attach(Packet& packet, bool arrived);
  void open_and_close(Time now) {
    if (!handshake_ || !options_.connects) return;
    sender_.hold_from(handshake_->advance(now, sender_.state().snd_una, sender_.write_seq()));
  }
  [[gnu::flatten]] Packet* make_packet(Time now, const Transmission& data);

  TcpContext& context_;
  const TcpOptions& options_;
  Flow& flow_;
  TcpSender sender_;
  TcpReceiver receiver_;
  std::unique_ptr<Handshake> handshake_;
  Fifo<Message> unsent_;
  std::map<std::int64_t, Message*> lost_;  ///< By their end.
};

/// Rings an endpoint's owner at its deadlines. Those mostly move later, so an alarm is left to
/// ring, and is then set again.
class TcpAlarm {
 public:
  /// After anything that may have moved a deadline.
  template <class Owner>
  void follow(const TcpEndpoint& endpoint, Time now, Alarms<Owner>& alarms, int order,
              Owner& owner) {
    const auto set = [&](Time& alarm, Time due) {
      if (due < alarm) alarms.add(alarm = std::max(due, now), order, owner);
    };
    set(coarse_, endpoint.coarse_deadline());
    set(fine_, endpoint.fine_deadline());
  }

  void rang(Time now) {
    if (coarse_ <= now) coarse_ = kNever;
    if (fine_ <= now) fine_ = kNever;
  }

 private:
  Time coarse_ = kNever;
  Time fine_ = kNever;
};

}  // namespace nicsim
