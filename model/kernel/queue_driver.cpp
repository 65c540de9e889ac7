#include "kernel/queue_driver.hpp"

#include "kernel/netns.hpp"

namespace nicsim {

QueueDriver::QueueDriver(NetDevice& device, int index, bool bql)
    : device(device),
      index(index),
      tx(device.machine_of(index), bql),
      napi(*this, device, index),
      xdp(index),
      machine_(device.machine_of(index)),
      config_(device.config),
      native_xdp_(config_.xdp && config_.xdp_mode == XdpMode::native) {}

}  // namespace nicsim
