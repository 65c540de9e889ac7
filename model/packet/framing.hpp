// Cutting packets into frames, and merging them again.
#pragma once

#include "packet/ledger.hpp"

namespace nicsim {

/// Appends the datagram to `frames`, in IP fragments if it does not fit.
void fragment(Ledger& ledger, Packet* datagram, int mtu, PacketQueue& frames);
/// The same, into fragments that hold `each` bytes after their `headers`.
void fragment_by(Ledger& ledger, Packet* datagram, int headers, int each, PacketQueue& frames);

/// UDP_SEGMENT: the datagram takes in those of `later` that can be cut from one packet with it.
void gather_segments(Ledger& ledger, Packet& datagram, int mtu, PacketQueue& later);

/// Takes the first segment off a packet that has several, with the messages that end in it.
Packet* split_segment(Ledger& ledger, Packet& packet, int mss);

/// The same for so many segments in which no message ends, as a train.
Packet* split_train(Ledger& ledger, Packet& packet, int mss, int frames);
/// Takes so many frames off the first packet, or all of it if it has no more.
Packet* pop_frames(Ledger& ledger, PacketQueue& queue, int frames, Duration frame_time);

/// Whether `next` continues `packet`, as GRO and LRO require.
bool can_merge(const Packet& packet, const Packet& next, int max_size = kMaxMerged);
/// The same for datagrams (udp_gro_receive_segment).
bool can_merge_udp(const Packet& packet, const Packet& next, int max_size);
/// Sorts a list of messages, which is in order itself, in among the packet's own.
void add_messages(Packet& packet, Message* list);
/// Adds so many frames like `next`, which are as large as those before them.
void extend(Packet& packet, const Packet& next, int frames);
/// Frees `next`.
void merge(Ledger& ledger, Packet& packet, Packet* next);

}  // namespace nicsim
