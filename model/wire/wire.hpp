// One direction of an Ethernet link: frames take turns at line rate, then travel for link.delay.
//
// Open-loop datagrams from an ideal peer depend on nothing, so they are made only when the receiver
// asks for its next frame.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/alarms.hpp"
#include "packet/ledger.hpp"
#include "wire/path.hpp"
#include "wire/stream.hpp"

namespace nicsim {

/// How long frames take at one line rate.
class LineRate {
 public:
  explicit LineRate(BitRate speed) : ps_per_byte_(8e12 / speed.bits_per_s) {}

  /// Most frames are as long as the one before.
  Duration frame_time(int length) {
    if (length != last_length_) [[unlikely]] {
      last_length_ = length;
      // NOLINTNEXTLINE(*-incorrect-roundings): never negative, and llround would be a call.
      last_time_ = Duration{static_cast<std::int64_t>((ps_per_byte_ * wire_bytes(length)) + 0.5)};
    }
    return last_time_;
  }

 private:
  double ps_per_byte_;
  int last_length_ = -1;
  Duration last_time_{};
};

class Wire {
 public:
  Wire(Ledger& ledger, const NicConfig& nic, Duration delay);

  /// Unless it replays a capture, all of its flows must exist.
  void add_open_loop(Stream& stream);
  /// The schedule of an open-loop stream has changed.
  void reschedule();
  /// Something reacts to what becomes of this wire's frames, so none may be taken late.
  void forbid_lazy_arrivals() { lazy_ = false; }
  [[nodiscard]] bool allows_lazy_arrivals() const { return lazy_; }
  /// Called when send() or carry() has changed next_arrival().
  void on_change(std::function<void()> callback) { on_change_ = std::move(callback); }

  /// From now on, frames pass through this on their way.
  void lead_through(Path& path, Engine& engine);

  /// From an ideal peer: the frame waits for its turn, on this link or on one of the sender's own
  /// that leads to the path. Returns when it will have left.
  Time send(Packet* frame, Time now, Time* own_link_free_at = nullptr);
  [[nodiscard]] Duration time_for(int bytes) const { return speed_.time_for(bytes); }
  /// From a NIC, whose last bit has just left.
  void carry(Packet* frame, Time now);

  /// The same for trains whose frames have taken turns since `start`.
  void carry_trains(PacketQueue& trains, Time start);
  [[nodiscard]] Duration full_frame_time() const { return full_frame_time_; }
  /// How long after its last bit has left a frame may still be handed over.
  [[nodiscard]] Duration slack() const { return path_ == nullptr ? delay_ + far_latency_ : 0s; }
  /// The other port looks at a frame only so long after it has come.
  void set_far_latency(Duration latency) { far_latency_ = latency; }

  /// Of the next frame's last bit, or kNever.
  [[nodiscard]] Time next_arrival() const { return next_arrival_; }
  /// That frame, with its arrival in `time`.
  Packet* take();
  /// The next frame, if it has followers. Then take() may not be called. Its `next` is the
  /// record whose first frame comes after its own.
  [[nodiscard]] const Packet* train() const { return train_; }
  /// So many frames of that train.
  Packet* take_from_train(int frames);
  /// Whether the next frame is an Arrival: it is one of a lone open-loop stream's, and whole.
  [[nodiscard]] bool has_arrivals() const { return has_arrivals_; }
  /// Of that frame.
  [[nodiscard]] int next_payload() const { return earliest_->schedule.next().payload; }
  /// Gives it to `take`, and then any like it that have come by `until`, while that returns true.
  void take_arrivals(Time until, auto take) {
    Stream& stream = *earliest_;
    Flow* const* flows = stream.by_number();
    const std::span<const Schedule::Due> ahead = stream.schedule.ahead();
    const Schedule::Due* due = ahead.data();
    const int payload = due->payload;
    const Duration frame_time = line_.frame_time(payload + kUdpHeaders);
    const Duration flight = frame_time + delay_;
    const Time last_start = until - flight;
    std::int64_t sequence = stream.schedule.taken();
    for (Time start = next_arrival_ - flight;;) {
      free_at_ = start + frame_time;
      const bool goes_on =
          take(Arrival{flows[due->flow], due->at, start, start + flight, sequence++, payload});
      ++due;
      if (due == std::to_address(ahead.end()) || !goes_on || due->payload != payload) break;
      start = due->at > free_at_ ? due->at : free_at_;
      if (start > last_start) break;
    }
    stream.skip(due - ahead.data());
    due_ = stream.schedule.next().at;
    refresh();
  }

 private:
  Packet* make_datagram();
  void make_recorded(RecordedFrame recorded, PacketQueue& frames);
  [[nodiscard, gnu::noinline]] int first_frame_length() const;
  [[gnu::noinline]] void queue_datagram();
  void serialize(Packet& frame, Time ready);
  void launch(Packet& frame, Time last_bit) const;
  void cross_path(Packet* frame, Time now);
  void fly(Packet* frame, Time last_bit);
  void find_earliest();
  void refresh();
  void changed();

  Ledger& ledger_;
  BitRate speed_;
  LineRate line_;
  Duration delay_;
  Duration far_latency_{};
  Duration full_frame_time_;
  int mtu_;
  int plain_payload_;  ///< Up to here, a message is simply one UDP frame.
  bool lazy_ = true;
  bool lone_stream_ = true;
  bool has_arrivals_ = false;
  std::function<void()> on_change_;
  std::vector<Stream*> open_loop_;
  Stream* earliest_ = nullptr;  ///< The open-loop stream that is due next.
  Time due_ = kNever;           ///< Of its next message.
  PacketQueue in_flight_;
  const Packet* train_ = nullptr;
  Time free_at_{};
  Time next_arrival_ = kNever;
  Path* path_ = nullptr;
  std::optional<Alarms<Packet>> to_path_;  ///< Frames that an ideal peer has yet to finish.
};

/// A cable, as one of its ports has it.
struct Cable {
  Wire& in;
  Wire& out;
  std::int64_t partner_buffer;  ///< What the other port can hold while it is paused.
};

/// The two directions of a cable.
struct Link {
  Link(Ledger& ledger, const NicConfig& nic, Duration delay)
      : to_host(ledger, nic, delay), to_peer(ledger, nic, delay) {}

  Wire to_host;
  Wire to_peer;
};

}  // namespace nicsim
