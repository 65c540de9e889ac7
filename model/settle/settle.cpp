#include "settle/qdisc_rules.hpp"
#include "settle/steps.hpp"

namespace nicsim {

void settle(Config& config) {
  settle_routes(config);
  if (config.peer.model == PeerModel::mirror) settle_mirror(config);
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
  warn_of_idle_settings(config);
}

}  // namespace nicsim
