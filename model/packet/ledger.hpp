// Every message is opened here and settled here, so that none can be counted twice or not at all.
#pragma once

#include <cstddef>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/histogram.hpp"
#include "packet/packet.hpp"

namespace nicsim {

/// One stream's figures, or their sum.
struct Tally {
  struct Counts {
    std::int64_t offered = 0;
    std::int64_t delivered = 0;
    std::int64_t dropped = 0;
  };

  Counts whole;     ///< With the warm-up.
  Counts measured;  ///< Without it, as is everything below but `drops`.
  EnumArray<Place, std::int64_t, kPlaces> drops{};
  EnumArray<Place, std::int64_t, kPlaces> measured_drops{};
  std::int64_t transactions = 0;
  std::int64_t payload_bytes = 0;
  std::int64_t bytes_lost_beyond = 0;  ///< Of datagrams, dropped after they had left.
  std::int64_t repeated_segments = 0;
  EnumArray<Place, std::int64_t, kPlaces> lost_segments{};  ///< TCP's, with the warm-up.
  EnumArray<Place, std::int64_t, kPlaces> measured_lost_segments{};
  Histogram latency;

  /// Stage times add up as integers, which is exact and fast, and spill before they can overflow.
  std::array<Duration, kStages> recent_stages{};
  Duration recent_total{};
  std::array<double, kStages> spilled_us{};
  double spilled_total_us = 0;

  // Filled in for a report.
  std::int64_t in_flight = 0;
  double growth_pct = 0;

  [[gnu::cold, gnu::noinline]] void spill();
  void merge(const Tally& other);
  /// The same without rounding, and leaves `other` empty.
  void absorb(Tally& other);
  [[nodiscard]] double mean_latency_us() const;
  [[nodiscard]] double mean_us(std::size_t stage) const;
};

/// A datagram of one frame from an ideal peer, which has no record yet.
struct Arrival {
  Flow* flow;
  Time due;
  Time start;  ///< Of its first bit, at the peer.
  Time at;     ///< Of its last, at the other port.
  std::int64_t sequence;
  int payload;
};

class Ledger {
 public:
  /// The fate of one message. `lost` is false if it was delivered.
  using Observer = std::function<void(const Message&, Time, bool lost)>;

  Ledger(std::span<const TrafficConfig> traffic, Time warmup_end);

  /// `offered_at` decides whether it counts as part of the warm-up.
  Message* open(Flow& flow, int payload, Time due, Time offered_at) {
    Account& account = accounts_[flow.stream];
    Message* message = messages_.take();
    message->next = nullptr;
    message->flow = &flow;
    message->sequence = account.tally.whole.offered++;
    message->origin = message->stamped = due;
    message->lost_at = kNever;
    message->payload = payload;
    message->holders = 1;
    message->truesize = 0;
    message->reply = message->reached_port = false;
    clear<0, kReceiveStages>(*message);
    if (account.transmits) clear<kReceiveStages, kStages>(*message);
    account.tally.measured.offered += static_cast<int>(measures(offered_at));
    return message;
  }

  Packet* new_packet(Flow& flow) { return new_packet(flow, blank_); }
  Packet* new_packet(Flow& flow, const Packet& like) {
    Packet* packet = packets_.take();
    // GCC would clear a whole packet with a string instruction, which is slow to start.
    std::memcpy(static_cast<void*>(packet), &like, offsetof(Packet, sacks));
    packet->flow = &flow;
    return packet;
  }

  /// A datagram of any size, which holds just this message.
  Packet* new_datagram(Message* message) {
    Packet* packet = new_packet(*message->flow);
    message->next = nullptr;
    packet->messages = message;
    packet->payload = message->payload;
    packet->length = message->payload + kUdpHeaders + message->flow->encapsulation;
    return packet;
  }

  /// Opens its message, and returns a frame that is otherwise `like` that one. The NIC has had it
  /// until `now`.
  Packet* receive(const Arrival& arrival, const Packet& like, Time now) {
    Message* message = open(*arrival.flow, arrival.payload, arrival.at, arrival.at);
    message->sequence = arrival.sequence;
    if (arrival.flow->journey.round_trip) [[unlikely]] {
      message->origin = arrival.due;
      message->stages[Stage::peer] = arrival.start - arrival.due;
      message->stages[Stage::wire] = arrival.at - arrival.start;
    }
    message->stages[Stage::nic] = now - arrival.at;
    message->stamped = now;
    Packet* frame = new_packet(*arrival.flow, like);
    frame->messages = message;
    return frame;
  }

  /// The same headers, with no message and no owner.
  Packet* clone(const Packet& packet) {
    Packet* copy = packets_.take();
    *copy = packet;
    copy->messages = nullptr;
    copy->owner = nullptr;
    return copy;
  }

  /// The packet's messages have reached their end. The packet itself lives on.
  void deliver(Packet& packet, Time now) {
    for (Message* next = std::exchange(packet.messages, nullptr); next != nullptr;) {
      Message* message = std::exchange(next, next->next);
      if (message->holders == 1 && message->stamped == now && message->lost_at == kNever)
          [[likely]] {
        settle(message, now, now);
      } else {
        deliver_otherwise(message, now);
      }
    }
  }

  /// A frame has left by its device. Returns whether anything beyond that needs it.
  bool depart(Packet& frame, Time now) {
    const Journey& journey = frame.flow->journey;
    if (frame.device != journey.exit) return true;
    frame.stamp(Stage::wire, now);
    if (frame.keeper != nullptr) {
      if (frame.messages != nullptr) note_departure(frame, now);
      return true;
    }
    deliver(frame, now);
    frame.departed = true;
    return frame.tcp || journey.read_beyond_exit;
  }
  /// A frame leaves an ideal peer from `start`, or a NIC from a time that is stamped already, and
  /// reaches the other port at its `time`. That is where a one-way message's latency starts.
  static void cross_wire(Packet& frame, Time start = {}) {
    if (frame.flow->journey.round_trip) {
      frame.stamp(Lap{Stage::peer, start}, Lap{Stage::wire, frame.time});
      for (Message* m = frame.messages; frame.tcp && m != nullptr; m = m->next)
        m->reached_port = true;
      return;
    }
    for (Message* m = frame.messages; m != nullptr; m = m->next) {
      if (frame.tcp && std::exchange(m->reached_port, true)) continue;
      m->origin = m->stamped = frame.time;
      m->stages[Stage::peer] = m->stages[Stage::retransmit] = {};
    }
  }
  /// Frees the packet too.
  [[gnu::noinline]] void drop(Packet* packet, Place place, Time now);
  void free(Packet* packet) { packets_.give_back(packet); }
  void count_repeats(const Flow& flow, int segments, Time now) {
    if (measures(now)) accounts_[flow.stream].tally.repeated_segments += segments;
    if (!recent_.empty()) recent_[flow.stream].repeated_segments += segments;
  }

  /// A ledger for another thread, in which it may open and settle messages of its own.
  Ledger& add_branch();
  /// Moves the branches' figures here.
  void gather();

  /// From now on it also keeps a tally of each stream that begins anew whenever it is taken.
  void keep_recent() {
    recent_.resize(accounts_.size());
    watch_all();
  }
  /// All of it counts as measured, and nothing as offered.
  std::vector<Tally> take_recent() {
    return std::exchange(recent_, std::vector<Tally>(accounts_.size()));
  }

  /// Hears of each message of a stream as its latency ends.
  void observe(int stream, Observer observer) {
    accounts_[stream].observer = std::move(observer);
    accounts_[stream].watched = true;
  }
  void observe_all(Observer observer) {
    observer_ = std::move(observer);
    watch_all();
  }

  [[nodiscard]] bool measures(Time time) const { return time > warmup_end_; }
  /// Whether its messages can have time in the transmit stages.
  [[nodiscard]] bool transmits(const Flow& flow) const { return accounts_[flow.stream].transmits; }
  [[nodiscard]] const Tally& tally(std::size_t stream) const { return accounts_[stream].tally; }
  [[nodiscard]] std::int64_t messages_alive() const;
  [[nodiscard]] std::int64_t packets_alive() const;
  /// Whether more of either are alive.
  [[nodiscard]] bool holds_over(std::int64_t most) const;
  /// A hash of every message's fate and its time, in any order.
  [[nodiscard]] std::uint64_t fingerprint() const { return fingerprint_; }

 private:
  struct Account {
    Tally tally;
    bool transmits = false;
    bool watched = false;  ///< By any observer, or for the recent tallies.
    Observer observer;
  };

  /// In pieces, because GCC would use a string instruction that is slow to start.
  template <std::size_t kFrom, std::size_t kTo>
  static void clear(Message& message) {
    constexpr std::size_t kPiece = std::min<std::size_t>(kTo - kFrom, 8);
    std::memset(static_cast<void*>(&message.stages[kFrom]), 0, kPiece * sizeof(Duration));
    if constexpr (kFrom + kPiece < kTo) clear<kFrom + kPiece, kTo>(message);
  }

  /// Its latency ends at `end`.
  [[gnu::flatten]] void settle(Message* message, Time now, Time end);
  /// It is in fragments, or has left by its device before.
  [[gnu::noinline]] void deliver_otherwise(Message* message, Time now);
  [[gnu::noinline]] void note_departure(const Packet& frame, Time now);
  [[gnu::noinline]] void settle_lost(Message* message);
  void close(Message* message, const Account& account, Time when, std::uint64_t fate);
  [[gnu::noinline, gnu::flatten]] void tell_watchers(const Message& message, Time end);
  void watch_all() {
    for (Account& account : accounts_) account.watched = true;
  }
  static void record(Tally& tally, const Message& message, Time end, bool transmits);

  std::span<const TrafficConfig> traffic_;
  Time warmup_end_;
  std::vector<Account> accounts_;
  std::vector<Tally> recent_;
  Pool<Message> messages_;
  Pool<Packet> packets_;
  Packet blank_;
  Observer observer_;
  std::uint64_t fingerprint_ = 0;
  std::vector<std::unique_ptr<Ledger>> branches_;
};

}  // namespace nicsim
