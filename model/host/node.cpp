#include "host/node.hpp"

#include "kernel/nic_driver.hpp"
#include "kernel/veth.hpp"
#include "nic/rss.hpp"

namespace nicsim {
namespace {

/// A tunnel is UDP between two hosts. VXLAN takes its source port from the inner flow's hash
/// (udp_flow_src_port), and a VPN has just one.
Tuple outer_tuple(const Flow& flow) {
  const std::uint32_t port = flow.opaque ? 0 : flow.hash;
  return {.bytes = {192, 0, 2, 1, 192, 0, 2, 2, static_cast<std::uint8_t>((port >> 8U) | 0x80U),
                    static_cast<std::uint8_t>(port), 0x12, 0xb5}};
}

}  // namespace

Node::Node(Stack& stack, const Plan& plan) : netns(stack, plan.config, plan.seeds) {
  if (plan.config.kernel.conntrack) netns.track_connections();
  for (const NicConfig& config : plan.config.nics) {
    const std::optional<Cable>& cable = plan.cables[nics_.size()];
    Nic* nic =
        nics_.emplace_back(cable ? std::make_unique<Nic>(stack.machine, config, *cable) : nullptr)
            .get();
    netns.add_device(config, [nic](NetDevice& device, int index) -> std::unique_ptr<QueueDriver> {
      if (nic == nullptr) return std::make_unique<Veth>(device, index);
      return std::make_unique<NicDriver>(device, index, *nic);
    });
  }
  for (int i = 0; i < std::ssize(plan.config.apps); ++i) {
    const AppConfig& app = plan.config.apps[i];
    if (plan.only_taps && !app.is_packet() && app.kind != AppKind::compute) continue;
    auto& container = containers_.emplace_back();
    if (app.network != Network::host && app.kind != AppKind::compute) {
      container = std::make_unique<Container>(netns, app);
    }
    apps_.emplace_back(container ? container->netns : netns, i, plan.on_sent);
  }
}

int Node::queue_for(const Flow& flow, const Hop& hop, const Route& route, const Thread* reader,
                    bool fragment) const {
  // Without RSS, a packet arrives on the queue that its sender picked.
  if (nic(route.device) == nullptr) return hop.device->pick_tx_queue(0, flow);
  if (route.queue != kAutoCount) return route.queue;
  const NicConfig& config = hop.device->config;
  if (config.steering == Steering::flow) return flow.index % config.queues;
  if (config.steering == Steering::app && reader != nullptr) {
    return netns.config.apps[route.app].binds_queues() ? hop.thread
                                                       : queue_near(config, reader->cpu().id());
  }
  const Tuple tuple = flow.encapsulation > 0 ? outer_tuple(flow) : flow.tuple;
  return rss_queue(config, route.reversed ? tuple.reversed() : tuple,
                   fragment && flow.encapsulation == 0);
}

void Node::adopt(Flow& flow, const Route& route) {
  Hop& hop = netns.add_hop(flow, netns.device(route.device));
  hop.out = &netns.device(route.out);
  if (route.app < 0) {
    steer(flow, hop, route, nullptr);
    return;
  }
  Hop& inner = containers_[route.app] ? containers_[route.app]->attach(flow, hop) : hop;
  const Thread& reader = apps_[route.app].adopt(flow, inner, route.tcp_options).thread();
  hop.thread = inner.thread;
  steer(flow, hop, route, &reader);
  inner.app = hop.app;
  inner.answered = hop.answered;
}

void Node::steer(const Flow& flow, Hop& hop, const Route& route, const Thread* reader) const {
  hop.app = static_cast<std::int16_t>(route.app);
  hop.action = route.action;
  hop.answered = route.answered;
  hop.queue = static_cast<std::int16_t>(queue_for(flow, hop, route, reader, false));
  hop.fragment_queue = static_cast<std::int16_t>(queue_for(flow, hop, route, reader, true));
  if (hop.socket != nullptr && route.established)
    hop.socket->note_napi(hop.device->queue(hop.queue).napi);

  const KernelConfig& kernel = netns.config.kernel;
  if (kernel.rfs && reader != nullptr && (route.tcp || netns.config.apps[route.app].connected)) {
    hop.steer_cpu = reader->cpu().id();
  } else if (const std::vector<int>& cpus = kernel.rps_cpus; !cpus.empty()) {
    hop.steer_cpu = static_cast<std::int16_t>(cpus[scale_hash(flow.hash, cpus.size())]);
  }
}

Duration Node::time_in_apps() const {
  Duration time{};
  for (const App& app : apps_) {
    for (int i = 0; i < app.threads(); ++i) time += app.worker(i).thread().cpu_time();
  }
  return time;
}

void Node::send(Message* message) {
  const Hop& hop = netns.hop_of(*message->flow);
  apps_[hop.app].worker(hop.thread).post(message);
}

}  // namespace nicsim
