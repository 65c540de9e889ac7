// UDP sockets that have joined one group (__udp4_lib_mcast_deliver, Linux 6.12). The softirq gives
// each a clone. A message is delivered once all have read it, and is lost if any has lost it.
#pragma once

#include <memory>
#include <vector>

#include "kernel/socket.hpp"

namespace nicsim {

class MulticastGroup final : public Socket {
 public:
  MulticastGroup(Machine& machine, const std::vector<std::unique_ptr<Socket>>& members)
      : Socket(machine, false), members_(members) {}

  Duration admit(Cpu& cpu, const Packet& packet) override {
    Duration time{};
    for (const auto& member : members_) time += member->admit(cpu, packet);
    return time + cpu.time_for(Step::skb_alloc, std::ssize(members_) - 1);
  }

  Duration enqueue(Cpu& cpu, Packet* packet) override {
    if (packet->messages != nullptr) packet->messages->holders += std::ssize(members_) - 1;
    Duration time{};
    for (const auto& member : members_) {
      Packet* copy = member == members_.back() ? packet : machine_.ledger.clone(*packet);
      copy->messages = packet->messages;
      member->note_napi(*napi());
      time += member->enqueue(cpu, copy);
    }
    return time;
  }

  /// Threads read the members.
  Duration read(Cpu& /*cpu*/, int /*batch*/, PacketQueue& /*out*/) override { return 0s; }
  [[nodiscard]] int queued() const override { return 0; }

 private:
  const std::vector<std::unique_ptr<Socket>>& members_;
};

}  // namespace nicsim
