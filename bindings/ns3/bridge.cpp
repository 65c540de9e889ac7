#include "bridge.hpp"

#include <ns3/arp-l3-protocol.h>
#include <ns3/channel.h>
#include <ns3/data-rate.h>
#include <ns3/ipv4-interface.h>
#include <ns3/ipv6-interface.h>
#include <ns3/loopback-net-device.h>
#include <ns3/queue-disc.h>

#include <iostream>

namespace ns3::nicsim_detail {
namespace {

/// What IP and ARP take for traffic control.
class Diversion final : public TrafficControlLayer {
 public:
  Diversion(Bridge& bridge, TrafficControlLayer& real) : bridge_(bridge), real_(real) {}

  void Send(Ptr<NetDevice> device, Ptr<QueueDiscItem> item) override { bridge_.send(device, item); }
  /// A packet to one of the node's own addresses.
  void Receive(Ptr<NetDevice> device, Ptr<const Packet> packet, std::uint16_t protocol,
               const Address& from, const Address& to, NetDevice::PacketType type) override {
    real_.Receive(device, packet, protocol, from, to, type);
  }

 private:
  Bridge& bridge_;
  TrafficControlLayer& real_;
};

/// By name, so that a program need not link a kind of device that it does not use.
bool is_a(const Object& object, const std::string& name) {
  TypeId type;
  const TypeId own = object.GetInstanceTypeId();
  return TypeId::LookupByNameFailSafe(name, &type) && (own == type || own.IsChildOf(type));
}

std::optional<nicsim::BitRate> speed_of(const NetDevice& device) {
  DataRateValue rate;
  if (is_a(device, "ns3::PointToPointNetDevice")) {
    device.GetAttribute("DataRate", rate);
  } else if (is_a(device, "ns3::CsmaNetDevice") && device.GetChannel()) {
    device.GetChannel()->GetAttribute("DataRate", rate);
  } else {
    return {};
  }
  return nicsim::BitRate{static_cast<double>(rate.Get().GetBitRate())};
}

std::uint16_t port_of(const Address& address) {
  if (InetSocketAddress::IsMatchingType(address)) {
    return InetSocketAddress::ConvertFrom(address).GetPort();
  }
  const bool ipv6 = Inet6SocketAddress::IsMatchingType(address);
  return ipv6 ? Inet6SocketAddress::ConvertFrom(address).GetPort() : 0;
}

}  // namespace

/// Scheduled again and again, so that a step of the host allocates no event.
class Bridge::Wake final : public EventImpl {
 public:
  explicit Wake(Bridge& bridge) : bridge_(bridge) {}

 private:
  void Notify() override { bridge_.advance(std::exchange(bridge_.wake_step_, INT64_MAX)); }

  Bridge& bridge_;
};

void Bridge::start() {
  if (started()) return;
  if (!node_) throw nicsim::InputError("this nicsim host ended with Simulator::Destroy()");
  const std::string where = "node " + std::to_string(node_->GetId());
  const Time::Unit unit = Time::GetResolution();
  if (unit != Time::NS && unit != Time::PS && unit != Time::FS) {
    throw nicsim::InputError(
        "nicsim needs a time resolution of nanoseconds or finer: Time::SetResolution(Time::PS)");
  }
  ps_per_step_ = unit == Time::NS ? 1000 : 1;
  steps_per_ps_ = unit == Time::FS ? 1000 : 1;

  traffic_control_ = node_->GetObject<TrafficControlLayer>();
  ipv4_ = node_->GetObject<Ipv4L3Protocol>();
  ipv6_ = node_->GetObject<Ipv6L3Protocol>();
  ports_.clear();
  std::vector<nicsim::EmbeddedHost::Port> ports;
  for (std::uint32_t i = 0; i < node_->GetNDevices(); ++i) {
    const Ptr<NetDevice> device = node_->GetDevice(i);
    const auto speed = speed_of(*device);
    if (!speed || protocols_on(device).empty()) continue;
    ports_.push_back({this, static_cast<int>(ports.size()), device,
                      ipv4_ ? ipv4_->GetInterfaceForDevice(device) : -1});
    ports.push_back({*speed, device->GetMtu()});
  }
  if (ports.empty()) {
    throw nicsim::InputError(where + " has no point-to-point or CSMA device with an IP interface");
  }
  try {
    host_.emplace(owner_.GetScenario(), ports, static_cast<Outside&>(*this));
  } catch (const nicsim::InputError& error) {
    throw nicsim::InputError(where + ": " + error.what());
  }
  // Few programs ask for the result, which has these too.
  for (const std::string& warning : host_->warnings()) {
    std::clog << "nicsim: " << where << ": warning: " << warning << '\n';
  }
  wake_ = Create<Wake>(*this);
  take_devices();
}

std::vector<std::uint16_t> Bridge::protocols_on(const Ptr<NetDevice>& device) const {
  std::vector<std::uint16_t> protocols;
  if (DynamicCast<LoopbackNetDevice>(device)) return protocols;
  if (ipv4_ && ipv4_->GetInterfaceForDevice(device) >= 0) protocols = {kIpv4, kArp};
  if (ipv6_ && ipv6_->GetInterfaceForDevice(device) >= 0) protocols.push_back(kIpv6);
  return protocols;
}

// A node cannot be told which device's handler to remove, so all go and some come back.
void Bridge::take_devices() {
  const Node::ProtocolHandler stock = MakeCallback(&TrafficControlLayer::Receive, traffic_control_);
  for (std::uint32_t i = 0; i < 3 * node_->GetNDevices(); ++i) {
    node_->UnregisterProtocolHandler(stock);
  }
  const Ptr<TrafficControlLayer> layer = CreateObject<Diversion>(*this, *traffic_control_);
  for (std::uint32_t i = 0; i < node_->GetNDevices(); ++i) {
    const Ptr<NetDevice> device = node_->GetDevice(i);
    const auto port = std::ranges::find(ports_, device, &Port::device);
    for (const std::uint16_t protocol : protocols_on(device)) {
      node_->RegisterProtocolHandler(
          port == ports_.end() ? stock : MakeCallback(&Port::receive, &*port), protocol, device);
    }
    if (port != ports_.end()) take_device(*port, layer);
  }
  if (const auto arp = node_->GetObject<ArpL3Protocol>()) arp->SetTrafficControl(layer);
}

void Bridge::take_device(Port& port, const Ptr<TrafficControlLayer>& layer) {
  if (const Ptr<QueueDisc> qdisc = traffic_control_->GetRootQueueDiscOnDevice(port.device)) {
    traffic_control_->DeleteRootQueueDiscOnDevice(port.device);
    qdisc->Dispose();
  }
  if (port.ipv4_interface >= 0) ipv4_->GetInterface(port.ipv4_interface)->SetTrafficControl(layer);
  if (const std::int32_t i = ipv6_ ? ipv6_->GetInterfaceForDevice(port.device) : -1; i >= 0) {
    ipv6_->GetInterface(i)->SetTrafficControl(layer);
  }
  for (const char* trace : {"PhyTxEnd", "PhyTxDrop"}) {
    port.device->TraceConnectWithoutContext(trace, MakeCallback(&Port::on_tx_end, &port));
  }
}

void Bridge::dispose() {
  for (const Ptr<Socket>& socket : std::exchange(kept_, {})) socket->Dispose();
  host_.reset();
  items_.clear();
  ports_.clear();
  traffic_control_ = nullptr;
  ipv4_ = nullptr;
  ipv6_ = nullptr;
  node_ = nullptr;
}

nicsim::Result Bridge::result() {
  start();
  if (!advancing_) advance(now());
  return host_->result();
}

nicsim::Time Bridge::to_model(std::int64_t time) const {
  return nicsim::Time{nicsim::Duration{steps_per_ps_ == 1 ? time * ps_per_step_ : time / 1000}};
}

void Bridge::advance(std::int64_t present) {
  advancing_ = true;
  host_->advance_to(to_model(present));
  advancing_ = false;
  rearm(present);
}

// A wake-up that has become too early is left alone, and finds nothing to do.
void Bridge::rearm(std::int64_t present) {
  if (advancing_) return;
  const nicsim::Time deadline = host_->next_deadline();
  if (deadline == nicsim::kNever) return;
  const std::int64_t ps = deadline.time_since_epoch().count();
  const std::int64_t step = ps_per_step_ == 1
                                ? std::min(ps, INT64_MAX / steps_per_ps_) * steps_per_ps_
                                : (ps + 999) / 1000;
  if (std::max(step, present) >= wake_step_) return;
  if (wake_step_ != INT64_MAX) {
    Simulator::Remove(pending_);  // This cancels the object for good.
    wake_ = Create<Wake>(*this);
  }
  wake_step_ = std::max(step, present);
  pending_ = Simulator::Schedule(TimeStep(wake_step_ - present), wake_);
}

Bridge::Item& Bridge::store(const Ptr<Packet>& packet, Port* port, SocketEnd* end) {
  if (free_.empty()) {
    free_.push_back(items_.size());
    items_.emplace_back().token = free_.back();
  }
  Item& item = items_[free_.back()];
  free_.pop_back();
  item.packet = packet;
  item.port = port;
  item.end = end;
  if (end != nullptr) item.keep_alive = &end->socket();
  return item;
}

void Bridge::release(Item& item) {
  item.packet = nullptr;
  item.keep_alive = nullptr;
  free_.push_back(item.token);
}

bool Bridge::is_for_another(const Frame& frame, Port& port) const {
  const std::pair address(frame.ipv6, frame.destination);
  if (address == port.last_local) return false;
  if (frame.ipv6) {
    const Ipv6Address to = Ipv6Address::Deserialize(frame.destination.data());
    if (!to.IsMulticast() && ipv6_->GetInterfaceForAddress(to) < 0) return true;
  } else {
    const Ipv4Address to = Ipv4Address::Deserialize(frame.destination.data());
    if (!ipv4_->IsDestinationAddress(to, port.ipv4_interface)) return true;
  }
  port.last_local = address;
  return false;
}

// NOLINTBEGIN(performance-unnecessary-value-param): ns-3 fixes these signatures.
void Bridge::Port::receive(Ptr<NetDevice> /*from_device*/, Ptr<const Packet> packet,
                           std::uint16_t protocol, const Address& from, const Address& to,
                           NetDevice::PacketType type) {
  bridge->owner_.port_rx_(packet);
  Item& item = bridge->store(ConstCast<Packet>(packet), this, nullptr);
  item.from = from;
  item.to = to;
  item.protocol = protocol;
  item.type = type;
  Frame frame = Headers(*packet, protocol).frame;
  frame.token = item.token;
  frame.port = index;
  frame.transit = protocol != kArp && bridge->is_for_another(frame, *this);
  const std::int64_t present = now();
  bridge->host_->arrive(bridge->to_model(present), frame);
  bridge->rearm(present);
}

void Bridge::Port::on_tx_end(Ptr<const Packet> packet) {
  if (packet != on_wire) return;
  on_wire = nullptr;
  const std::int64_t present = now();
  bridge->host_->transmitted(bridge->to_model(present), index);
  bridge->rearm(present);
}
// NOLINTEND(performance-unnecessary-value-param)

void Bridge::on_protocol(Token frame) {
  Item& item = items_[frame];
  owner_.protocol_rx_(item.packet);
  in_protocol_ = true;
  traffic_control_->Receive(item.port->device, item.packet, item.protocol, item.from, item.to,
                            item.type);
  in_protocol_ = false;
  release(item);
}

void Bridge::send(const Ptr<NetDevice>& device, const Ptr<QueueDiscItem>& outgoing) {
  if (!node_) return;  // Applications and routing protocols close sockets as they are disposed of.
  const auto port = std::ranges::find(ports_, device, &Port::device);
  if (port == ports_.end()) {
    traffic_control_->Send(device, outgoing);
    return;
  }
  outgoing->AddHeader();
  const Ptr<Packet> packet = outgoing->GetPacket();
  const std::uint16_t protocol = outgoing->GetProtocol();
  Frame frame = Headers(*packet, protocol).frame;
  Item& item = store(packet, &*port, frame.protocol == Protocol::udp ? sender_ : nullptr);
  item.to = outgoing->GetAddress();
  item.protocol = protocol;
  frame.token = item.token;
  frame.port = port->index;
  if (SocketPriorityTag tag; packet->RemovePacketTag(tag)) frame.priority = tag.GetPriority() % 16;
  const std::int64_t present = now();
  if (item.end == nullptr) {
    host_->send(to_model(present), frame);
  } else {
    ++item.end->frames_waiting;
    host_->send_datagram(to_model(present), id_of(*item.end), frame);
  }
  rearm(present);
}

// The device gets one frame at a time, so it does the serialising and its queue stays empty.
void Bridge::on_transmit(Token frame) {
  Item& item = items_[frame];
  owner_.port_tx_(item.packet);
  Port& port = *item.port;
  port.on_wire = item.packet;
  if (!port.device->Send(item.packet, item.to, item.protocol)) port.on_tx_end(item.packet);
  frame_gone(item);
}

void Bridge::on_drop(Token token, std::string_view place) {
  Item& item = items_[token];
  owner_.drop_(item.packet, std::string(place));
  frame_gone(item);
}

void Bridge::frame_gone(Item& item) {
  if (item.port != nullptr && item.end != nullptr) {
    --item.end->frames_waiting;
    item.end->on_sent(item.packet);
  }
  release(item);
}

int Bridge::id_of(SocketEnd& end) {
  if (end.id >= 0) return end.id;
  start();
  const Socket& socket = end.socket();
  Address local;
  Address remote;
  socket.GetSockName(local);
  socket.GetPeerName(remote);
  const auto& apps = owner_.recipe_.apps;
  auto app = apps.find(port_of(local));
  if (app == apps.end()) app = apps.find(port_of(remote));
  const bool tcp = socket.GetSocketType() == Socket::NS3_SOCK_STREAM;
  return end.id =
             host_->open(tcp ? Protocol::tcp : Protocol::udp, app == apps.end() ? "" : app->second);
}

void Bridge::bind(SocketEnd& end, bool open) {
  if (!node_ || (!open && end.id < 0)) return;
  Address local;
  if (open) end.socket().GetSockName(local);
  const int socket = id_of(end);
  host_->bind(socket, port_of(local), Inet6SocketAddress::IsMatchingType(local));
}

void Bridge::deliver(SocketEnd& end, const Ptr<Packet>& data, const Address& from) {
  Item& item = store(data, nullptr, &end);
  item.from = from;
  if (in_protocol_) {
    host_->deliver(id_of(end), static_cast<int>(data->GetSize()), item.token);
  } else {  // It came by loopback, or by a device that is not modelled.
    Simulator::ScheduleNow(&Bridge::on_read, this, item.token);
  }
}

void Bridge::on_read(Token data) {
  Item& item = items_[data];
  owner_.socket_rx_(item.packet);
  item.end->on_read(item.packet, item.from);
  release(item);
}

void Bridge::write(SocketEnd& end, const Ptr<Packet>& data) {
  const int socket = id_of(end);
  const std::int64_t present = now();
  host_->write(to_model(present), socket, static_cast<int>(data->GetSize()),
               store(data, nullptr, &end).token);
  rearm(present);
}

void Bridge::on_written(Token data) {
  Item& item = items_[data];
  item.end->on_sent(item.packet);
  release(item);
}

}  // namespace ns3::nicsim_detail
