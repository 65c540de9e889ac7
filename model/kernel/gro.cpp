#include "kernel/gro.hpp"

#include "kernel/socket.hpp"
#include "packet/framing.hpp"

namespace nicsim {

// udp_gro_receive
void Gro::receive_datagram(Packet* packet) {
  const Socket* socket = packet->hop().socket;
  if (packet->tcp || packet->fragment || socket == nullptr || !socket->takes_merged_datagrams()) {
    emit(packet);
  } else {
    hold_or_merge(packet);
  }
}

void Gro::hold_or_merge(Packet* packet) {
  std::vector<Held>& bucket = buckets_[packet->flow->hash % kBuckets];
  const auto release = [&](std::vector<Held>::iterator entry) {
    emit(entry->packet);
    bucket.erase(entry);
    --held_;
  };

  const auto same_flow =
      std::ranges::find(bucket, packet->flow, [](const Held& held) { return held.packet->flow; });
  if (same_flow != bucket.end()) {
    Packet& head = *same_flow->packet;
    const bool merged =
        packet->tcp ? can_merge(head, *packet, max_size_) : can_merge_udp(head, *packet, max_size_);
    if (merged) {
      ++machine_.counters[Counter::gro_merged];
      merge(machine_.ledger, head, packet);
    }
    if (!merged || head.push || (!head.tcp && head.segments >= kUdpGroCountMax)) release(same_flow);
    if (merged) return;
  }
  if (packet->push || packet->payload == 0 || packet->cwr) {
    emit(packet);
    return;
  }
  if (bucket.size() == kFlowsPerBucket) release(bucket.begin());
  bucket.push_back({packet, machine_.jiffies()});
  ++held_;
}

std::pair<int, Packet*> Gro::room_for(const Packet& train) const {
  for (const Held& held : buckets_[train.flow->hash % kBuckets]) {
    if (!can_merge(*held.packet, train, max_size_)) continue;
    return {(max_size_ - held.packet->length) / train.payload, held.packet};
  }
  return {};
}

void Gro::flush_held(bool only_from_earlier_ticks) {
  for (std::vector<Held>& bucket : buckets_) {
    auto entry = bucket.begin();
    for (; entry != bucket.end(); ++entry, --held_) {
      if (only_from_earlier_ticks && entry->since_jiffies == machine_.jiffies()) break;
      emit(entry->packet);
    }
    bucket.erase(bucket.begin(), entry);
  }
}

}  // namespace nicsim
