#include "host/node.hpp"

#include "kernel/nic_driver.hpp"
#include "kernel/poll_mode_driver.hpp"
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
      if (device.config.polled_by >= 0)
        return std::make_unique<PollModeDriver>(device, index, *nic);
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

void Node::reconfigure(const HostConfig& before, bool of_qdisc) {
  for (int i = 0; i < std::ssize(nics_); ++i) {
    if (nics_[i]) nics_[i]->rx.reconfigure(before.nics[i]);
    netns.device(i).reconfigure(before, of_qdisc);
  }
  for (App& app : apps_) app.reconfigure();
}

int Node::queue_by_rule(const Flow& flow, const Hop& hop, const Route& route,
                        const Thread* reader) const {
  // Without RSS, a packet arrives on the queue that its sender picked.
  if (nic(route.device) == nullptr) return hop.device->pick_tx_queue(0, flow);
  if (route.queue != kAutoCount) return route.queue;
  const NicConfig& config = hop.device->config;
  if (config.steering == Steering::flow) return flow.index % config.queues;
  if (config.steering == Steering::app && reader != nullptr) {
    return netns.config.apps[route.app].binds_queues() ? hop.thread
                                                       : queue_near(config, reader->cpu().id());
  }
  return config.queues == 1 ? 0 : kAutoCount;
}

void Node::steer_again(Flow& flow, Route route) const {
  Hop& hop = netns.hop_of(flow);
  route.established = false;
  steer(flow, hop, route, route.app < 0 ? nullptr : &apps_[route.app].worker(hop.thread).thread());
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
  hop.queue = hop.fragment_queue =
      static_cast<std::int16_t>(queue_by_rule(flow, hop, route, reader));
  hop.bucket = 0;
  if (hop.queue == kAutoCount) {
    const NicConfig& nic = hop.device->config;
    const Tuple sent = flow.encapsulation > 0 ? outer_tuple(flow) : flow.tuple;
    const Tuple tuple = route.reversed ? sent.reversed() : sent;
    const std::size_t bucket = rss_bucket(nic, tuple, false);
    hop.bucket = static_cast<std::uint16_t>(bucket + 1);
    hop.queue = static_cast<std::int16_t>(nic.rss_table[bucket]);
    hop.fragment_queue = static_cast<std::int16_t>(rss_queue(nic, tuple, flow.encapsulation == 0));
  }
  if (hop.socket != nullptr && route.established)
    hop.socket->note_napi(hop.device->queue(hop.queue).napi);

  const KernelConfig& kernel = netns.config.kernel;
  hop.steer_cpu = -1;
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
    for (const auto& ring : app.rings()) time += ring->thread().cpu_time();
  }
  return time;
}

void Node::send(Message* message) {
  const Hop& hop = netns.hop_of(*message->flow);
  apps_[hop.app].worker(hop.thread).post(message);
}

}  // namespace nicsim
