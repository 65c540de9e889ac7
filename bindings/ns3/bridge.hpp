// Joins an EmbeddedHost to a node. It stands between IP and the devices in both directions, keeps
// the packets whose tokens the host holds, and has at most one event in ns-3's queue.
#pragma once

#include <ns3/ipv4-l3-protocol.h>
#include <ns3/ipv6-l3-protocol.h>
#include <ns3/simulator.h>
#include <ns3/socket.h>
#include <ns3/traffic-control-layer.h>

#include <deque>

#include "headers.hpp"
#include "nicsim/ns3.hpp"

namespace ns3::nicsim_detail {

/// What the bridge knows of one of its sockets.
class SocketEnd {
 public:
  /// The thread's receive call has returned something that was delivered.
  virtual void on_read(const Ptr<Packet>& data, const Address& from) = 0;
  /// Written data is the protocol's now, or a datagram's frame has left or been dropped.
  virtual void on_sent(const Ptr<Packet>& data) = 0;
  virtual Socket& socket() = 0;

  int id = -1;  ///< The host's, once it has been opened there.
  std::uint32_t frames_waiting = 0;

 protected:
  ~SocketEnd() = default;
};

class Bridge final : nicsim::EmbeddedHost::Outside {
 public:
  Bridge(NicsimHost& owner, const Ptr<Node>& node) : owner_(owner), node_(node) {}

  /// Takes over the devices, unless it has.
  void start();
  [[nodiscard]] bool started() const { return host_.has_value(); }
  /// Lets go of everything that refers to the node.
  void dispose();
  [[nodiscard]] nicsim::Result result();

  /// From IP and ARP, in place of traffic control.
  void send(const Ptr<NetDevice>& device, const Ptr<QueueDiscItem>& outgoing);

  // For sockets.

  [[nodiscard]] const Ptr<Node>& node() const { return node_; }
  /// The socket lives as long as the node, as ns-3's own do.
  void keep(const Ptr<Socket>& socket) { kept_.push_back(socket); }
  /// Tells the host of a UDP socket's port, or that it no longer has one.
  void bind(SocketEnd& end, bool open);
  void deliver(SocketEnd& end, const Ptr<Packet>& data, const Address& from);
  void write(SocketEnd& end, const Ptr<Packet>& data);
  [[nodiscard]] bool more_merged() const { return in_protocol_ && host_->more_merged(); }
  /// The datagrams that IP sends meanwhile are this socket's. Null: nobody's.
  void set_sender(SocketEnd* end) { sender_ = end; }
  [[nodiscard]] std::uint32_t max_datagrams() const { return owner_.max_datagrams_; }

 private:
  using Token = nicsim::EmbeddedHost::Token;
  class Wake;

  struct Port {
    Bridge* bridge;
    int index;
    Ptr<NetDevice> device;
    std::int32_t ipv4_interface;
    Ptr<const Packet> on_wire;
    std::optional<std::pair<bool, decltype(Frame::destination)>> last_local;

    void receive(Ptr<NetDevice> from_device, Ptr<const Packet> packet, std::uint16_t protocol,
                 const Address& from, const Address& to, NetDevice::PacketType type);
    void on_tx_end(Ptr<const Packet> packet);
  };

  /// What a token stands for.
  struct Item {
    Token token = 0;
    Ptr<Packet> packet;
    Address from;
    Address to;
    std::uint16_t protocol = 0;
    NetDevice::PacketType type = NetDevice::PACKET_HOST;
    Port* port = nullptr;
    SocketEnd* end = nullptr;
    Ptr<Socket> keep_alive;
  };

  void on_protocol(Token frame) override;
  void on_read(Token data) override;
  void on_written(Token data) override;
  void on_transmit(Token frame) override;
  void on_drop(Token token, std::string_view place) override;

  void take_devices();
  void take_device(Port& port, const Ptr<TrafficControlLayer>& layer);
  [[nodiscard]] std::vector<std::uint16_t> protocols_on(const Ptr<NetDevice>& device) const;
  [[nodiscard]] bool is_for_another(const Frame& frame, Port& port) const;
  int id_of(SocketEnd& end);
  /// Fills in only these, since ns-3's addresses are slow to copy.
  Item& store(const Ptr<Packet>& packet, Port* port, SocketEnd* end);
  void release(Item& item);
  void frame_gone(Item& item);

  /// In ns-3's own steps, as are the arguments of these three.
  [[nodiscard]] static std::int64_t now() { return Simulator::Now().GetTimeStep(); }
  [[nodiscard]] nicsim::Time to_model(std::int64_t time) const;
  void advance(std::int64_t present);
  void rearm(std::int64_t present);

  NicsimHost& owner_;
  Ptr<Node> node_;
  Ptr<TrafficControlLayer> traffic_control_;
  Ptr<Ipv4L3Protocol> ipv4_;
  Ptr<Ipv6L3Protocol> ipv6_;
  std::vector<Port> ports_;
  std::vector<Ptr<Socket>> kept_;
  std::optional<nicsim::EmbeddedHost> host_;

  std::deque<Item> items_;
  std::vector<Token> free_;
  SocketEnd* sender_ = nullptr;
  bool in_protocol_ = false;

  std::int64_t ps_per_step_ = 1;
  std::int64_t steps_per_ps_ = 1;
  bool advancing_ = false;
  Ptr<EventImpl> wake_;
  EventId pending_;
  std::int64_t wake_step_ = INT64_MAX;
};

/// Makes the node's UDP and TCP socket factories give sockets that go through the bridge.
void replace_socket_factories(Bridge& bridge);

}  // namespace ns3::nicsim_detail
