#pragma once

#include "nic/nic_transmitter.hpp"

namespace nicsim {

/// The two directions of a cable.
struct Link {
  Link(Ledger& ledger, const NicConfig& nic, Duration delay)
      : to_host(ledger, nic, delay), to_peer(ledger, nic, delay) {}

  Wire to_host;
  Wire to_peer;
};

/// One port's hardware.
struct Nic {
  Nic(Machine& machine, const NicConfig& config, const LinkConfig& link_config, Link& link)
      : config(config),
        pcie(config),
        rx(machine, config, link_config, machine.side == Side::host ? link.to_host : link.to_peer,
           pcie),
        tx(machine, config, rx, machine.side == Side::host ? link.to_peer : link.to_host, pcie) {}

  const NicConfig& config;
  Pcie pcie;
  NicReceiver rx;
  NicTransmitter tx;
};

}  // namespace nicsim
