// DDIO: a NIC writes frames into a share of the last-level cache, where later ones push them out.
#pragma once

#include "cpu/cpu.hpp"

namespace nicsim {

inline std::int64_t cache_bytes(const Packet& frame) { return (frame.length + 63) & -64; }

/// How likely it is that a frame has left the cache after so many more bytes of DMA, from 0 to 1.
inline double ddio_overflow(const NicConfig& nic, std::int64_t bytes) {
  if (nic.ddio_cache == 0 || bytes <= nic.ddio_cache) return 0;
  return 1 - (static_cast<double>(nic.ddio_cache) / static_cast<double>(bytes));
}

/// The extra time to send a frame on in the buffer that this NIC wrote it to, which has been round
/// the ring since it was last used. The rings are taken to be evenly loaded.
inline Duration ddio_resend_time(Cpu& cpu, const NicConfig& nic, const Packet& frame) {
  if (nic.ddio_cache == 0) [[likely]]
    return 0s;
  return scaled(cpu.draw(Step::ddio_miss_tx),
                ddio_overflow(nic, cache_bytes(frame) * nic.rx_ring * nic.queues));
}

}  // namespace nicsim
