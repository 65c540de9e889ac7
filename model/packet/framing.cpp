#include "packet/framing.hpp"

namespace nicsim {
namespace {

constexpr int kUdpMaxSegments = 128;

bool continues_datagrams(const Packet& packet, const Packet& next) {
  return !packet.push && next.payload > 0 && next.payload <= packet.payload / packet.segments;
}

[[gnu::noinline]] Packet* split_datagram(Ledger& ledger, Packet& packet) {
  Packet* first = ledger.clone(packet);
  Message* message = first->messages = packet.messages;
  packet.messages = std::exchange(message->next, nullptr);
  packet.payload -= message->payload;
  packet.length -= message->payload;
  --packet.segments;
  first->payload = message->payload;
  first->length -= packet.payload;
  first->segments = 1;
  return first;
}

}  // namespace

void gather_segments(Ledger& ledger, Packet& datagram, int mtu, PacketQueue& later) {
  bool open = datagram.payload <= max_datagram_for(mtu - datagram.flow->mtu_cut);
  for (int left = later.size(); left > 0; --left) {
    Packet* next = later.pop();
    if (next->flow == datagram.flow) {
      open = open && continues_datagrams(datagram, *next) && datagram.segments < kUdpMaxSegments &&
             datagram.payload + next->payload <= kMaxDatagram;
    }
    if (open && next->flow == datagram.flow) {
      merge(ledger, datagram, next);
    } else {
      later.push(next);
    }
  }
  datagram.push = false;
}

void fragment(Ledger& ledger, Packet* datagram, int mtu, PacketQueue& frames) {
  const int encapsulation = datagram->flow->encapsulation;
  mtu -= datagram->flow->mtu_cut;
  if (datagram->length - encapsulation > mtu + kEthernetHeader && datagram->segments == 1) {
    fragment_by(ledger, datagram, kIpHeaders + encapsulation, fragment_bytes(mtu), frames);
  } else {
    frames.push(datagram);
  }
}

void fragment_by(Ledger& ledger, Packet* datagram, int headers, int each, PacketQueue& frames) {
  datagram->fragment = true;
  while (datagram->length - headers > each) {
    Packet* piece = ledger.clone(*datagram);
    piece->more_fragments = true;
    piece->length = each + headers;
    piece->messages = datagram->messages;
    if (piece->messages != nullptr) ++piece->messages->holders;
    datagram->length -= each;
    frames.push(piece);
  }
  frames.push(datagram);
}

Packet* split_segment(Ledger& ledger, Packet& packet, int mss) {
  if (!packet.tcp) [[unlikely]]
    return split_datagram(ledger, packet);
  if (packet.flow->segments_are_messages) mss = packet.messages->payload;
  Packet* first = ledger.clone(packet);
  first->payload = mss;
  first->length = mss + kTcpHeaders + packet.flow->encapsulation;
  first->truesize = packet.truesize / packet.segments;
  first->segments = 1;
  first->push = false;
  packet.cwr = false;
  packet.seq += mss;
  packet.payload -= mss;
  packet.length -= mss;
  first->siblings = --packet.segments;

  Message** end = &first->messages;
  while (packet.messages != nullptr && packet.messages->end_seq <= packet.seq) {
    *end = std::exchange(packet.messages, packet.messages->next);
    end = &(*end)->next;
  }
  *end = nullptr;
  return first;
}

Packet* split_train(Ledger& ledger, Packet& packet, int mss, int frames) {
  Packet* train = split_segment(ledger, packet, mss);
  const int followers = frames - 1;
  train->followers = static_cast<std::int16_t>(followers);
  packet.seq += std::int64_t{followers} * mss;
  packet.payload -= followers * mss;
  packet.length -= followers * mss;
  packet.segments = static_cast<std::int16_t>(packet.segments - followers);
  return train;
}

Packet* pop_frames(Ledger& ledger, PacketQueue& queue, int frames, Duration frame_time) {
  Packet& train = *queue.front();
  if (train.followers < frames) return queue.pop();
  Packet* first = ledger.clone(train);
  first->followers = static_cast<std::int16_t>(frames - 1);
  train.skip_frames(frames, frame_time);
  return first;
}

bool can_merge(const Packet& packet, const Packet& next, int max_size) {
  return packet.tcp && packet.flow == next.flow && !packet.push && packet.payload > 0 &&
         next.payload > 0 && packet.seq + packet.payload == next.seq && packet.ack == next.ack &&
         packet.length + next.payload <= max_size && packet.tsval == next.tsval &&
         packet.tsecr == next.tsecr && packet.ecn == next.ecn && packet.ece == next.ece &&
         !next.cwr;
}

bool can_merge_udp(const Packet& packet, const Packet& next, int max_size) {
  return continues_datagrams(packet, next) && packet.length + next.payload <= max_size;
}

void add_messages(Packet& packet, Message* list) {
  for (Message** place = &packet.messages; list != nullptr; place = &(*place)->next) {
    if (*place == nullptr || (*place)->end_seq > list->end_seq) std::swap(*place, list);
  }
}

void extend(Packet& packet, const Packet& next, int frames) {
  packet.payload += frames * next.payload;
  packet.length += frames * next.payload;
  packet.truesize += frames * next.truesize;
  packet.segments = static_cast<std::int16_t>(packet.segments + (frames * next.segments));
  packet.descriptors = static_cast<std::int16_t>(packet.descriptors + (frames * next.descriptors));
  packet.window_end = next.window_end;
}

void merge(Ledger& ledger, Packet& packet, Packet* next) {
  // A short segment ends a merge, as PSH does.
  packet.push = next->push || next->payload / next->segments < packet.payload / packet.segments;
  extend(packet, *next, 1);
  Message** end = &packet.messages;
  while (*end != nullptr) end = &(*end)->next;
  *end = next->messages;
  ledger.free(next);
}

}  // namespace nicsim
