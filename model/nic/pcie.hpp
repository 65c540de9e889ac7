// The NIC's PCIe link: bandwidth in each direction, and a DMA engine that both directions share.
// Assumes 256-byte payloads with 24 bytes of overhead each, and a 16-byte descriptor for each
// frame.
#pragma once

#include <algorithm>

#include "config/frames.hpp"
#include "config/nic.hpp"

namespace nicsim {

class Pcie {
 public:
  explicit Pcie(const NicConfig& nic)
      : speed_(nic.pcie_speed),
        write_time_(nic.pcie_transaction),
        read_time_(nic.pcie_tx_transaction),
        limits_(can_limit(nic)) {}

  [[nodiscard]] bool limits() const { return limits_; }
  [[nodiscard]] bool writing(Time now) const { return std::max(engine_free_, write_free_) > now; }
  [[nodiscard]] bool reading(Time now) const { return std::max(engine_free_, read_free_) > now; }

  /// These book a frame's DMA and return when it ends.
  Time write(Time now, int length) { return transfer(write_free_, write_time_, now, length); }
  Time read(Time now, int length) { return transfer(read_free_, read_time_, now, length); }

 private:
  static constexpr int kMaxPayload = 256;
  static constexpr int kTlpOverhead = 24;
  static constexpr int kDescriptor = 16;

  /// A profile's link that keeps up with the smallest frames both ways is left out, which is
  /// faster.
  static bool can_limit(const NicConfig& nic) {
    constexpr int kSmallest = 60;
    const bool asked =
        nic.sets("pcie_speed") || nic.sets("pcie_transaction") || nic.sets("pcie_tx_transaction");
    const Duration gap = asked ? 0s : nic.speed.time_for(wire_bytes(kSmallest));
    return nic.pcie_transaction + nic.pcie_tx_transaction > gap ||
           (nic.pcie_speed.bits_per_s > 0 &&
            nic.pcie_speed.time_for(kSmallest + kTlpOverhead + kDescriptor) > gap);
  }

  Time transfer(Time& link_free, Duration transaction, Time now, int length) {
    engine_free_ = std::max(engine_free_, now) + transaction;
    if (speed_.bits_per_s > 0) {
      const int tlps = (length + kMaxPayload - 1) / kMaxPayload;
      link_free =
          std::max(link_free, now) + speed_.time_for(length + (tlps * kTlpOverhead) + kDescriptor);
    }
    return std::max(engine_free_, link_free);
  }

  BitRate speed_;
  Duration write_time_;
  Duration read_time_;
  bool limits_;
  Time engine_free_{};
  Time write_free_{};
  Time read_free_{};
};

}  // namespace nicsim
