#pragma once

#include "nic/nic_transmitter.hpp"

namespace nicsim {

/// One port's hardware.
struct Nic {
  Nic(Machine& machine, const NicConfig& config, const Cable& cable)
      : pcie(config),
        hypervisor(config.has_hypervisor() ? std::make_unique<Hypervisor>(machine, config)
                                           : nullptr),
        rx(machine, config, cable, pcie, hypervisor.get()),
        tx(machine, config, rx, cable.out, pcie, hypervisor.get()) {}

  Pcie pcie;
  std::unique_ptr<Hypervisor> hypervisor;
  NicReceiver rx;
  NicTransmitter tx;
};

}  // namespace nicsim
