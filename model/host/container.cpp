#include "host/container.hpp"

namespace nicsim {
namespace {

NicConfig virtual_device(const Netns& outside, const AppConfig& app) {
  NicConfig config;
  config.name = app.name;
  config.irq_cpus = {0};
  config.mtu = outside.config.nics[app.nic_index].mtu;
  config.gro_max_size = kMaxMerged;
  config.tso = app.network != Network::tun;
  config.is_virtual = true;
  return config;
}

Duration draw_all(Cpu& cpu, std::initializer_list<Step> steps) {
  Duration time{};
  for (const Step step : steps) time += cpu.draw(step);
  return time;
}

}  // namespace

Container::Container(Netns& outside, const AppConfig& app)
    : netns(outside.stack, outside.config, outside.random),
      outside_(outside),
      app_(app),
      device_config_(virtual_device(outside, app)),
      inner_(add_device(netns, [this](Cpu& cpu, Packet* packet) { return xmit(cpu, packet); })),
      veth_(add_device(outside, {})),
      tunnel_(add_device(outside, {})) {
  if (app.network == Network::tun) relay_.emplace(outside, app, inner_);
}

NetDevice& Container::add_device(Netns& to, VirtualQueue::Xmit xmit) {
  return *devices_.emplace_back(
      std::make_unique<NetDevice>(to, device_config_, [&](NetDevice& device, int /*index*/) {
        return std::make_unique<VirtualQueue>(device, std::move(xmit));
      }));
}

Hop& Container::attach(Flow& flow, Hop& outer) {
  if (relay_) {
    outer.socket = &relay_->socket();
  } else {
    outer.handler = this;
  }
  Hop& inner = netns.add_hop(flow, inner_);
  inner.out = &inner_;
  if (app_.network == Network::vxlan) outside_.add_hop(flow, tunnel_).handler = this;
  if (app_.network == Network::vxlan || app_.network == Network::bridge) {
    outside_.add_hop(flow, veth_).handler = this;
  }
  return inner;
}

Task<> Container::receive(Cpu& cpu, Packet* packet) {
  if (packet->device == &veth_) return from_container(cpu, packet);
  if (packet->device != &tunnel_) return from_nic(cpu, packet);
  return pass_to(cpu, packet, inner_, draw_all(cpu, {Step::bridge, Step::veth}));
}

Task<> Container::from_nic(Cpu& cpu, Packet* packet) {
  if (app_.network == Network::macvlan) {  // macvlan_handle_frame
    co_await cpu.spend(Step::macvlan);
    packet->enter(&inner_);
    packet->queue = 0;
    PacketQueue packets;
    packets.push(packet);
    co_await outside_.stack.process(cpu, packets, Stage::container);
    co_return;
  }
  Duration time = ip_receive_time(cpu, *packet);
  if (app_.network == Network::vxlan) {
    time += draw_all(cpu, {Step::udp_rx, Step::tunnel});
    co_await pass_to(cpu, packet, tunnel_, time);
    co_return;
  }
  netns.machine.counters[Counter::forw_datagrams] += packet->segments;
  time += draw_all(cpu, {nat(), Step::ip_forward, Step::netfilter, Step::bridge, Step::veth});
  co_await pass_to(cpu, packet, inner_, time);
}

Task<> Container::xmit(Cpu& cpu, Packet* packet) {
  if (relay_) return relay_->xmit(cpu, packet);
  if (app_.network == Network::macvlan) return send_by_nic(cpu, packet);
  return pass_to(cpu, packet, veth_, cpu.draw(Step::veth));
}

// veth leaves the socket's charge alone. ip_rcv_core ends it, or br_nf_pre_routing does on a
// bridge, so the NIC's queue holds back no sender in the container.
Task<> Container::from_container(Cpu& cpu, Packet* packet) {
  const Duration bridging = cpu.draw(Step::bridge);
  co_await cpu.spend(bridging + orphan_skb(cpu, *packet));
  packet->forwarded = true;
  if (Conntrack* conntrack = outside_.conntrack.get()) {
    const bool goes_on = co_await conntrack->track(cpu, packet, outside_.hop_of(*packet->flow));
    if (!goes_on) co_return;
  }
  Duration time{};
  if (app_.network == Network::vxlan) {
    time = draw_all(cpu, {Step::tunnel, Step::route, Step::udp_tx, Step::netfilter});
  } else {
    netns.machine.counters[Counter::forw_datagrams] += packet->segments;
    time = ip_receive_time(cpu, *packet);
    time += draw_all(cpu, {nat(), Step::ip_forward, Step::netfilter});
  }
  co_await cpu.spend(time);
  co_await send_by_nic(cpu, packet);
}

// veth_xmit, or gro_cells_receive.
Task<> Container::pass_to(Cpu& cpu, Packet* packet, NetDevice& device, Duration time) {
  co_await cpu.spend(time + cpu.draw(Step::backlog));
  netns.machine.stamp(*packet, Stage::container);
  packet->enter(&device);
  packet->queue = 0;
  packet->cpu = cpu.id();
  PacketQueue packets;
  packets.push(packet);
  co_await outside_.stack.netif_rx(cpu, packets);
}

Task<> Container::send_by_nic(Cpu& cpu, Packet* packet) {
  if (app_.network == Network::macvlan) co_await cpu.spend(Step::macvlan);
  netns.machine.stamp(*packet, Stage::container);
  NetDevice& nic = *outside_.hop_of(*packet->flow).device;
  packet->queue = nic.pick_tx_queue(cpu.id(), *packet->flow);
  co_await nic.queue_xmit(cpu, packet);
}

}  // namespace nicsim
