#pragma once

#include "app/app.hpp"
#include "kernel/veth.hpp"

namespace nicsim {

/// One machine, put together: the host under study, or its mirror.
class Host {
 public:
  /// With `beside` it is the other end of that host's veth pairs.
  Host(Engine& engine, Ledger& ledger, const Config& config, Side side, std::deque<Link>& links,
       const std::function<void(const Message&)>& on_sent, Host* beside = nullptr);

  Machine machine;
  Stack stack;

  [[nodiscard]] const std::deque<App>& apps() const { return apps_; }

  /// Works out a new flow's thread, socket, queue and CPU.
  void adopt(Flow& flow);
  /// The last two of those, for a flow whose thread is known or that has none.
  void steer(Flow& flow, const Worker* reader) const;
  /// Hands a message to the thread that sends its flow.
  void send(Message* message);
  /// Works through the arrivals that nothing has looked at.
  void catch_up() const;

 private:
  void pair_with(Host& other);
  [[nodiscard]] int queue_for(const Flow& flow, const Worker* reader, bool fragment) const;

  std::deque<Veth> veths_;
  std::deque<App> apps_;
  std::deque<CpuStall> stalls_;
};

}  // namespace nicsim
