// DDIO: a NIC writes frames into a few ways of the last-level cache, where later ones push them
// out. A write hits if its buffer has stayed there since the last time round the ring.
#pragma once

#include <vector>

#include "cpu/cpu.hpp"
#include "nic/rings.hpp"

namespace nicsim {

class Ddio {
 public:
  explicit Ddio(const NicConfig& nic);

  /// Notes on the frame how likely its write was to miss.
  [[gnu::noinline]] void write(Packet& frame, RxRing& ring);
  /// How likely it is that later DMA has pushed this frame out again, from 0 to 1.
  [[nodiscard]] double eviction(const Packet& frame) const;

  [[nodiscard]] std::int64_t lines_written() const { return lines_written_; }
  [[nodiscard]] double lines_missed() const { return lines_missed_; }

 private:
  /// Of buffers that are written in turn, and that are so many times the cache's size in all.
  [[nodiscard]] double miss_ratio(double fill) const;

  const NicConfig& nic_;
  double cache_lines_;
  std::vector<double> miss_ratios_;  ///< At even steps of `fill`. Empty for a cache without sets.
  std::int64_t lines_taken_ = 0;
  std::int64_t lines_written_ = 0;
  double lines_missed_ = 0;
};

/// The extra time to send a frame on in the buffer that a NIC wrote it to.
inline Duration ddio_resend_time(Cpu& cpu, const Packet& frame) {
  if (frame.ddio_miss == 0) [[likely]]
    return 0s;
  return cpu.draw(Step::ddio_miss_tx, frame.ddio_miss);
}

}  // namespace nicsim
