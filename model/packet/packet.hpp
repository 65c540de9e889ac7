// The records that travel. A message is what an app sends and the results count; a packet is a
// frame or an sk_buff, and carries the messages that end in it. Neither has a payload.
#pragma once

#include <algorithm>

#include <array>
#include <concepts>
#include <cstdint>
#include <functional>

#include "base/fifo.hpp"
#include "base/names.hpp"
#include "config/frames.hpp"
#include "packet/flow.hpp"

namespace nicsim {

class Cpu;
struct Packet;

/// A stage, and when it ended.
struct Lap {
  Stage stage;
  Time until;
};

struct Message {
  Message* next;
  Flow* flow;
  std::int64_t sequence;  ///< Within its stream.
  Time origin;            ///< Where its latency starts.
  Time stamped;           ///< Its time is accounted for up to here.
  Time left_at;           ///< Where its latency ends, if has_left().
  Time lost_at;           ///< When the first of its packets was lost, or kNever.
  std::int64_t end_seq;   ///< TCP: the sequence number after its last byte.
  int payload;
  int holders;   ///< Its fragments that have not reached their end.
  int truesize;  ///< Of the fragments reassembled so far.
  Place lost_in;
  bool reply;
  bool reached_port;  ///< So it rides on no repeat, and waits for that at the receiver.
  EnumArray<Stage, Duration, kStages> stages;
  std::uint64_t token;  ///< What an embedding simulator knows it by.

  /// It takes no more stamps, but counts only once it has been read.
  [[nodiscard]] bool has_left() const { return stamped == kNever; }

  /// Puts the time since the last stamp down to `stage`. An earlier `until` changes nothing.
  void stamp(Stage stage, Time until) {
    if (until <= stamped) return;
    stages[stage] += until - stamped;
    stamped = until;
  }
};

/// Hears of each message that its sender has got round to.
using OnSent = std::function<void(Message&)>;

/// Whoever is charged for a packet until it is freed, as skb->sk and skb->destructor say.
class PacketOwner {
 public:
  /// Returns the CPU time of any wake-up.
  virtual Duration on_freed(Cpu& cpu, int truesize) = 0;
  /// A qdisc has turned the packet away with NET_XMIT_DROP, and is about to free it.
  virtual void on_refused(const Packet& /*packet*/) {}

 protected:
  ~PacketOwner() = default;
};

/// The TCP that made a packet, which takes back its messages if it is lost.
class MessageKeeper {
 public:
  virtual void keep(Message* message) = 0;
  /// Gives a packet that has arrived the kept messages that end in it.
  virtual void claim(Packet& packet) = 0;

  bool keeps_any = false;

 protected:
  ~MessageKeeper() = default;
};

enum class Ecn : std::uint8_t { not_ect, ect, ce };

/// Counted from the packet's `ack`.
struct SackBlock {
  std::int32_t from;
  std::int32_t to;

  bool operator==(const SackBlock&) const = default;
};
/// As many as fit beside the timestamps.
inline constexpr std::size_t kSackBlocks = 3;

struct Packet {
  Packet* next = nullptr;
  Flow* flow = nullptr;
  NetDevice* device = nullptr;  ///< That it came in on, or is leaving by.
  Message* messages = nullptr;
  PacketOwner* owner = nullptr;
  Time time{};                 ///< Its present queue's: when it arrived, or when it may leave.
  std::uint32_t dma_mark = 0;  ///< The cache lines that its NIC had written by then. It wraps.
  float ddio_miss = 0;

  // TCP
  MessageKeeper* keeper = nullptr;
  std::int64_t seq = 0;
  std::int64_t ack = 0;
  std::int64_t window_end = 0;
  std::uint32_t tsval = 0;
  std::uint32_t tsecr = 0;
  std::uint16_t connection = 0;
  std::uint8_t sack_count = 0;
  Ecn ecn = Ecn::not_ect;
  bool dsack : 1 = false;  ///< The first block reports a duplicate.
  bool ece : 1 = false;
  bool cwr : 1 = false;
  bool syn : 1 = false;
  bool fin : 1 = false;

  int length = 0;  ///< Without FCS, and with one set of headers however many segments it has.
  int payload = 0;
  int truesize = 0;
  int ring_bytes = 0;  ///< What BQL was told, since TSO uses up `length`.
  std::int16_t segments = 1;
  /// In the fast mode one record may be a train: so many frames follow this one, with the next
  /// sequence numbers and with no message.
  std::int16_t followers = 0;
  std::int16_t stride = 0;    ///< Between those, in the times of a full frame.
  std::int16_t siblings = 0;  ///< Frames that are still to be cut from the same packet.
  std::int16_t descriptors = 1;
  std::int16_t queue = 0;
  std::int16_t cpu = -1;        ///< That last wrote to it.
  std::int16_t alloc_cpu = -1;  ///< Negative if no allocator made its buffer.
  std::int16_t sender = -1;     ///< The app whose packet socket sent it, and so does not see it.
  bool tcp = false;
  bool push = false;
  bool fragment = false;
  bool more_fragments = false;
  bool tapped = false;     ///< On its way out, so that a requeue does not show it twice.
  bool forwarded = false;  ///< So it has no socket.
  bool departed = false;   ///< By its journey's exit, so its messages count as delivered.
  std::array<SackBlock, kSackBlocks> sacks{};  ///< Last, since new_packet() does not clear them.

  /// It has come in on this device.
  void enter(NetDevice* input) {
    device = input;
    sender = -1;
    tapped = forwarded = false;
  }
  /// What becomes of it on the device that it came in on.
  [[nodiscard]] Hop& hop() const { return flow->hop_at(device); }

  /// The first so many frames of a train have gone their own way.
  void skip_frames(int frames, Duration frame_time) {
    seq += std::int64_t{frames} * payload;
    time += frames * stride * frame_time;
    followers = static_cast<std::int16_t>(followers - frames);
  }

  [[nodiscard]] int message_count() const {
    int count = 0;
    for (const Message* m = messages; m != nullptr; m = m->next) ++count;
    return count;
  }
  /// As a router does in place of a drop. Returns whether it could.
  bool mark_congestion() {
    if (ecn != Ecn::not_ect) ecn = Ecn::ce;
    return ecn == Ecn::ce;
  }

  /// As qdiscs and BQL count it: every segment has its headers.
  [[nodiscard]] int bytes_sent() const {
    return length + ((segments - 1) * (tcp ? kTcpHeaders : kUdpHeaders));
  }

  [[gnu::always_inline]] void stamp(std::same_as<Lap> auto... laps) const {
    if (more_fragments) [[unlikely]]
      return;
    for (Message* m = messages; m != nullptr; m = m->next) (m->stamp(laps.stage, laps.until), ...);
  }
  [[gnu::always_inline]] void stamp(Stage stage, Time until) const { stamp(Lap{stage, until}); }
};

using PacketQueue = Fifo<Packet>;

}  // namespace nicsim
