// Connection tracking (net/netfilter/nf_conntrack_core.c, Linux 6.12): what it costs, and when its
// table is full. Omits the reuse of a closed connection's entry by a new one with the same ports,
// and the collector's sweeps of closed connections out of a full table.
#pragma once

#include <deque>

#include "cpu/cpu.hpp"

namespace nicsim {

class Conntrack {
 public:
  Conntrack(Machine& machine, const KernelConfig& kernel) : machine_(machine), kernel_(kernel) {}

  /// nf_conntrack_in. `hop` is the flow's first in this namespace. Returns whether the packet goes
  /// on; if not, it has been dropped.
  Task<bool> track(Cpu& cpu, Packet* packet, Hop& hop);

 private:
  bool full();
  /// Every CPU that makes or frees an entry writes to one count.
  Duration touch_count(Cpu& cpu) { return cpu.fetch_from(std::exchange(counted_by_, cpu.id())); }

  Machine& machine_;
  const KernelConfig& kernel_;
  std::int64_t open_ = 0;
  std::int64_t unassured_ = 0;  ///< Of those, the ones that have seen no reply.
  std::deque<Time> closed_;     ///< When each expires.
  int counted_by_ = -1;
};

}  // namespace nicsim
