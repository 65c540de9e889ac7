#include <algorithm>

#include "config/settle/qdisc_rules.hpp"
#include "config/settle/steps.hpp"

namespace nicsim {

namespace {

void check_automatic_duration(const Config& config) {
  if (config.run.automatic && config.traffic.empty()) {
    config.run.refuse("duration", R"("auto" needs traffic to measure; give a time)");
  }
  for (const TrafficConfig& traffic : config.traffic) {
    if (traffic.pattern == Pattern::injected) config.run.require_fixed_duration();
  }
}

}  // namespace

void settle(Config& config) {
  check_automatic_duration(config);
  const bool veth = config.host.on_veth();
  settle_routes(config);
  if (veth) prepare_veth(config);
  if (config.peer.model == PeerModel::mirror) settle_mirror(config);
  if (veth) settle_veth(config);
  settle_networks(config);
  settle_host(config.host, config, config.warnings);
  check_kernel_version(config.host, config.traffic, config.warnings);
  settle_qdisc(config.host, config.traffic, config.warnings);
  if (config.peer.model == PeerModel::mirror) {
    Warnings peers;
    settle_host(config.mirror, config, peers);
    check_kernel_version(config.mirror, {}, peers);
    for (const std::string& warning : peers) {
      const std::string inherited = warning.substr(std::string_view("peer.").size());
      if (std::ranges::count(config.warnings, inherited) == 0) config.warnings.push_back(warning);
    }
    std::vector<TrafficConfig> traffic = config.traffic;
    std::vector<std::string> repeats;
    settle_qdisc(config.mirror, traffic, repeats);
  }
  if (veth) leave_qdisc_to_sender(config);
  settle_path(config);
  check_totals(config);
  warn_of_missing_cards(config);
  warn_of_idle_settings(config);
}

}  // namespace nicsim
