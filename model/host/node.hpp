// One network namespace, put together: its devices with their hardware, and its apps.
#pragma once

#include <deque>
#include <optional>

#include "app/app.hpp"
#include "host/container.hpp"
#include "nic/nic.hpp"

namespace nicsim {

/// What a namespace is to do with a flow. Devices and apps are numbered as in its settings.
struct Route {
  int device = 0;  ///< That it comes in on.
  int out = 0;
  int app = -1;
  int queue = kAutoCount;
  Action action = Action::deliver;
  bool tcp = false;
  bool answered = false;
  bool reversed = false;     ///< It arrives with the two ends of its tuple swapped.
  bool established = false;  ///< Before the run, so that its socket knows what to busy poll.
  const TcpOptions* tcp_options = nullptr;
};

class Node {
 public:
  struct Plan {
    const HostConfig& config;
    Seeds seeds;
    std::vector<std::optional<Cable>> cables;  ///< By device. A veth has none.
    OnSent on_sent;
    bool only_taps = false;  ///< The other apps' sockets are another simulator's.
  };

  Node(Stack& stack, const Plan& plan);

  Netns netns;

  /// A device's hardware, or null.
  [[nodiscard]] Nic* nic(int device) const { return nics_[device].get(); }
  [[nodiscard]] const std::deque<App>& apps() const { return apps_; }

  /// By app. Null for one on the host's own network.
  [[nodiscard]] const auto& containers() const { return containers_; }
  /// The hop at which the flow's socket is, here or in a container.
  [[nodiscard]] Hop& socket_hop(Flow& flow) const {
    return apps_[netns.hop_of(flow).app].netns().hop_of(flow);
  }

  /// CPU time of the apps' threads so far.
  [[nodiscard]] Duration time_in_apps() const;

  /// Its settings have changed, and with `of_qdisc` also the qdisc's.
  void reconfigure(const HostConfig& before, bool of_qdisc);
  /// Works out a known flow's queue and CPU again.
  void steer_again(Flow& flow, Route route) const;

  /// Works out a new flow's thread, socket, queue and CPU.
  void adopt(Flow& flow, const Route& route);
  /// All but the first two of those, for a hop whose thread is known or that has none.
  void steer(const Flow& flow, Hop& hop, const Route& route, const Thread* reader) const;
  /// Hands a message to the thread that sends its flow.
  void send(Message* message);

 private:
  /// kAutoCount if RSS decides.
  [[nodiscard]] int queue_by_rule(const Flow& flow, const Hop& hop, const Route& route,
                                  const Thread* reader) const;

  std::vector<std::unique_ptr<Nic>> nics_;
  std::vector<std::unique_ptr<Container>> containers_;
  std::deque<App> apps_;
};

}  // namespace nicsim
