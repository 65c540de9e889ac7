// Runs the parts of a host that share nothing one after another, or on several threads, a stretch
// of time at once. A CPU that need not take turns with the others spends most costs inline, and its
// packets stay in the real CPU's cache. Every packet has the fate that it would otherwise have.
#pragma once

#include <deque>

#include "nic/nic_receiver.hpp"

namespace nicsim {

class Islands {
 public:
  /// There are none with no threads, or if the host cannot be divided.
  Islands(const Config& config, Ledger& ledger, int threads);

  [[nodiscard]] std::span<const Island> all() const { return islands_; }

  /// Afterwards the whole machine and its ledger have all the figures.
  void run_until(Time time, Machine& whole, NicReceiver& receiver);

 private:
  void run_stretch(Time until, const NicReceiver& receiver, bool in_parallel) const;

  std::deque<Engine> engines_;
  std::vector<Island> islands_;
  std::size_t threads_ = 1;
};

}  // namespace nicsim
