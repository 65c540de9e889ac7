#include "kernel/netns.hpp"

#include "kernel/stack.hpp"

namespace nicsim {

Netns::Netns(Stack& stack, const HostConfig& config, Seeds seeds)
    : stack(stack), machine(stack.machine), config(config), random(std::move(seeds)) {}

NetDevice& Netns::add_device(const NicConfig& nic, const NetDevice::MakeQueue& make_queue) {
  return *devices_.emplace_back(std::make_unique<NetDevice>(*this, nic, make_queue));
}

Hop& Netns::add_hop(Flow& flow, NetDevice& device) {
  Hop* hop = &flow.first_hop;
  if (hop->device != nullptr) {
    while (hop->next != nullptr) hop = hop->next;
    hop = hop->next = &later_hops_.emplace_back();
  }
  hop->device = &device;
  return *hop;
}

}  // namespace nicsim
