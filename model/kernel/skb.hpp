// What it costs to allocate and free an sk_buff.
#pragma once

#include "cpu/cpu.hpp"

namespace nicsim {

inline Duration alloc_skb(Cpu& cpu, Packet& packet, bool recycled = false) {
  packet.cpu = cpu.id();
  if (recycled) [[unlikely]] {
    packet.alloc_cpu = -1;
    return cpu.draw(Step::skb_recycle);
  }
  packet.alloc_cpu = cpu.id();
  return cpu.draw(Step::skb_alloc);
}

/// Ends its charge to a socket. Returns the time of any wake-up.
inline Duration orphan_skb(Cpu& cpu, Packet& packet) {
  PacketOwner* owner = std::exchange(packet.owner, nullptr);
  return owner == nullptr ? 0s : owner->on_freed(cpu, packet.truesize);
}

/// Gives up the buffer and that charge. The record stays.
inline Duration release_skb(Cpu& cpu, Packet& packet) {
  Duration time = orphan_skb(cpu, packet);
  const int allocator = std::exchange(packet.alloc_cpu, -1);
  if (allocator < 0) return time;
  Machine& machine = cpu.machine();
  time += cpu.draw(Step::skb_free);
  if (allocator == cpu.id()) return time;
  ++machine.counters[Counter::skb_freed_remotely];
  return time + cpu.draw(Step::skb_free_remote);
}

/// For a packet whose messages have gone on, or reached their end.
inline Duration consume_skb(Cpu& cpu, Packet* packet) {
  const Duration time = release_skb(cpu, *packet);
  cpu.machine().ledger.free(packet);
  return time;
}

[[gnu::noinline]] inline Duration drop_skb(Cpu& cpu, Packet* packet, Place place, Counter counter) {
  const Duration time = release_skb(cpu, *packet);
  cpu.machine().drop(packet, place, counter);
  return time;
}

}  // namespace nicsim
