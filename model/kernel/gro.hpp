// Generic receive offload (net/core/gro.c, Linux 6.12): merges the TCP segments of one flow, or its
// datagrams if the socket asks for that, and gathers all output into batches.
#pragma once

#include <array>
#include <vector>

#include "cpu/machine.hpp"

namespace nicsim {

class Gro {
 public:
  explicit Gro(Machine& machine) : machine_(machine) {}

  /// Its output waits for `batch` segments.
  void configure(bool merges, bool udp_too, int max_size, int batch) {
    merges_ = merges;
    merges_udp_ = merges && udp_too;
    max_size_ = max_size;
    batch_ = batch;
  }
  [[nodiscard]] bool merges() const { return merges_; }

  /// What is ready for the stack.
  PacketQueue output;

  void receive(Packet* packet) {
    if (packet->tcp && merges_ && !packet->flow->opaque) {
      hold_or_merge(packet);
    } else if (merges_udp_) [[unlikely]] {
      receive_datagram(packet);
    } else {
      emit(packet);
    }
  }

  /// How many of a train's frames a held packet would take without ending, and that packet.
  [[nodiscard]] std::pair<int, Packet*> room_for(const Packet& train) const;

  /// If so, the caller must empty `output`.
  bool take_full_batch() {
    if (segments_ < batch_) return false;
    segments_ = 0;
    return true;
  }

  [[nodiscard]] bool holds_packets() const { return held_ > 0; }

  /// Moves held packets to `output`, which the caller must then empty.
  void flush(bool only_from_earlier_ticks) {
    if (held_ > 0) flush_held(only_from_earlier_ticks);
    segments_ = 0;
  }

 private:
  static constexpr int kUdpGroCountMax = 64;
  static constexpr std::size_t kBuckets = 8;
  static constexpr std::size_t kFlowsPerBucket = 8;

  struct Held {
    Packet* packet;
    std::int64_t since_jiffies;
  };

  void emit(Packet* packet) {
    segments_ += packet->segments;
    output.push(packet);
  }
  [[gnu::flatten]] void hold_or_merge(Packet* packet);
  [[gnu::noinline]] void receive_datagram(Packet* packet);
  void flush_held(bool only_from_earlier_ticks);

  Machine& machine_;
  bool merges_ = false;
  bool merges_udp_ = false;
  int max_size_ = 0;
  int batch_ = 1;
  int segments_ = 0;
  int held_ = 0;
  std::array<std::vector<Held>, kBuckets> buckets_;  ///< Oldest first.
};

}  // namespace nicsim
