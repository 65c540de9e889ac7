#include "config/settle/qdisc_rules.hpp"
#include "config/settle/steps.hpp"

namespace nicsim {

void settle(Config& config) {
  const bool veth = config.host.on_veth();
  settle_routes(config);
  if (veth) prepare_veth(config);
  if (config.peer.model == PeerModel::mirror) settle_mirror(config);
  if (veth) settle_veth(config);
  settle_host(config.host, config);
  check_kernel_version(config.host, config.traffic);
  settle_qdisc(config.host, config.traffic, config.warnings);
  if (config.peer.model == PeerModel::mirror) {
    settle_host(config.mirror, config);
    check_kernel_version(config.mirror, {});
    std::vector<TrafficConfig> traffic = config.traffic;
    std::vector<std::string> repeats;
    settle_qdisc(config.mirror, traffic, repeats);
  }
  if (veth) leave_qdisc_to_sender(config);
  check_totals(config);
  warn_of_idle_settings(config);
}

}  // namespace nicsim
