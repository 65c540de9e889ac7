// A scenario with every layer applied and every value parsed.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "config/app.hpp"
#include "config/control.hpp"
#include "config/costs.hpp"
#include "config/cpu.hpp"
#include "config/kernel.hpp"
#include "config/nic.hpp"
#include "config/path.hpp"
#include "config/qdisc.hpp"
#include "config/traffic.hpp"

namespace nicsim {

struct RunConfig : Section {
  /// For where the run cannot choose its own end. Throws InputError.
  void require_fixed_duration() const;

  Duration duration{};  ///< With `automatic`, the longest that it could be.
  Duration warmup{};
  std::int64_t seed = 0;
  bool automatic = false;  ///< The run finds its own duration.
  double precision = 0;
};

struct HostConfig {
  CpuConfig cpu;
  KernelConfig kernel;
  QdiscConfig qdisc;
  CostConfig costs;
  std::vector<NicConfig> nics;
  std::vector<AppConfig> apps;
  std::vector<HtbClassConfig> htb_classes;

  /// Its peer is then a mirror that runs on the same CPUs.
  [[nodiscard]] bool on_veth() const {
    return std::ranges::any_of(nics, [](const auto& nic) { return nic.driver == Driver::veth; });
  }
};

struct Config {
  /// For an adapter, which has no scenario to change. Throws InputError.
  void require_unsteered() const;

  RunConfig run;
  LinkConfig link;
  PathConfig path;
  PeerConfig peer;
  ControlConfig control;
  std::vector<TrafficConfig> traffic;
  HostConfig host;
  HostConfig mirror;  ///< Used if peer.model is mirror.
  std::vector<std::string> warnings;
  bool steered = false;   ///< It has events or a controller, or has been changed in the run.
  bool embedded = false;  ///< Another simulator supplies the traffic and opens the IP sockets.
  /// Called now and then in long work that passes no simulated time. It may throw, to stop that.
  std::function<void()> check_in = [] {};
};

void declare(Schema& schema, RunConfig& run);

/// Works out the automatic values, refuses what Linux or the driver would refuse, and warns of
/// settings that have no effect. Throws InputError.
void settle(Config& config);

}  // namespace nicsim
