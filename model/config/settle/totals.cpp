// Parts that are each within their range may be too many together to fit in memory.
#include <cstdint>
#include <string>
#include <string_view>

#include "config/settle/steps.hpp"

namespace nicsim {
namespace {

constexpr std::int64_t kMostQueues = 4096;
constexpr std::int64_t kMostThreads = 4096;
constexpr std::int64_t kMostFlows = 2'000'000;
constexpr std::int64_t kMostRequests = 2'000'000;
constexpr std::int64_t kMostBuckets = 4'194'304;

void check_total(const Section& blamed, std::string_view key, std::int64_t total, std::int64_t most,
                 const std::string& things) {
  if (total <= most) return;
  blamed.refuse(key, "this brings the " + things + " to " + std::to_string(total) +
                         ", over the limit of " + std::to_string(most));
}

void check_host_totals(const HostConfig& host) {
  std::int64_t queues = 0;
  for (const NicConfig& nic : host.nics) {
    queues += nic.queues;
    check_total(nic, "queues", queues, kMostQueues, "queues of all NICs");
  }
  std::int64_t threads = 0;
  for (const AppConfig& app : host.apps) {
    threads += std::ssize(app.cpus);
    check_total(app, "cpus", threads, kMostThreads, "threads of all apps");
  }
  if (host.qdisc.kind == QdiscKind::fq_codel) {
    const std::int64_t qdiscs = host.qdisc.mq ? queues : std::ssize(host.nics);
    check_total(host.qdisc, "flows", qdiscs * host.qdisc.flows, kMostBuckets,
                "flows of fq_codel on all queues");
  }
}

}  // namespace

void check_totals(const Config& config) {
  check_host_totals(config.host);
  if (config.peer.model == PeerModel::mirror) check_host_totals(config.mirror);
  std::int64_t flows = 0;
  std::int64_t requests = 0;
  for (const TrafficConfig& traffic : config.traffic) {
    flows += traffic.flows;
    check_total(traffic, "flows", flows, kMostFlows, "flows of all streams");
    if (traffic.pattern != Pattern::closed_loop) continue;
    requests += std::int64_t{traffic.flows} * traffic.outstanding;
    check_total(traffic, "outstanding", requests, kMostRequests,
                "requests of all closed loops, flows times outstanding,");
  }
}

}  // namespace nicsim
