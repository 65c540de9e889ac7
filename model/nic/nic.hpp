#pragma once

#include "nic/nic_transmitter.hpp"

namespace nicsim {

/// One port's hardware.
struct Nic {
  Nic(Machine& machine, const NicConfig& config, const Cable& cable)
      : pcie(config), rx(machine, config, cable, pcie), tx(machine, config, rx, cable.out, pcie) {}

  Pcie pcie;
  NicReceiver rx;
  NicTransmitter tx;
};

}  // namespace nicsim
