// Small ns-3 networks with stock applications, for the adapter's tests and its benchmark.
#pragma once

#include <ns3/bulk-send-helper.h>
#include <ns3/config.h>
#include <ns3/internet-stack-helper.h>
#include <ns3/ipv4-address-helper.h>
#include <ns3/ipv4-global-routing-helper.h>
#include <ns3/packet-sink-helper.h>
#include <ns3/packet-sink.h>
#include <ns3/point-to-point-helper.h>
#include <ns3/simulator.h>
#include <ns3/string.h>
#include <ns3/udp-client-server-helper.h>
#include <ns3/uinteger.h>

#include "nicsim/ns3.hpp"

namespace ns3::test {

inline constexpr std::uint16_t kPort = 5001;
inline constexpr const char* kTcp = "ns3::TcpSocketFactory";
inline constexpr const char* kUdp = "ns3::UdpSocketFactory";

/// Nodes in a row. Its end is the end of the simulation.
struct Chain {
  explicit Chain(unsigned length) {
    nodes.Create(length);
    InternetStackHelper stack;
    stack.Install(nodes);
    stack.AssignStreams(nodes, 100);
  }
  /// With a point-to-point link of each rate.
  explicit Chain(const std::vector<std::string>& rates, const std::string& delay = "500ns")
      : Chain(rates.size() + 1) {
    PointToPointHelper link;
    link.SetChannelAttribute("Delay", StringValue(delay));
    for (unsigned i = 0; i < rates.size(); ++i) {
      link.SetDeviceAttribute("DataRate", StringValue(rates[i]));
      join(link.Install(nodes.Get(i), nodes.Get(i + 1)));
    }
    Ipv4GlobalRoutingHelper::PopulateRoutingTables();
  }
  Chain(const Chain&) = delete;
  Chain& operator=(const Chain&) = delete;
  ~Chain() { Simulator::Destroy(); }

  void join(const NetDeviceContainer& link) {
    devices.Add(link);
    far_address = addresses.Assign(link).GetAddress(link.GetN() - 1);
    addresses.NewNetwork();
  }

  [[nodiscard]] Ptr<Node> near() const { return nodes.Get(0); }
  [[nodiscard]] Ptr<Node> far() const { return nodes.Get(nodes.GetN() - 1); }

  /// Puts a host on every node.
  void model(const std::string& settings) const { helper(settings).Install(nodes); }
  static NicsimHelper helper(const std::string& settings) {
    NicsimHelper helper;
    helper.SetAttribute("Settings", StringValue("warmup=0;" + settings));
    return helper;
  }

  Ptr<PacketSink> add_sink(const char* factory, std::uint16_t port = kPort) const {
    PacketSinkHelper sink(factory, InetSocketAddress(Ipv4Address::GetAny(), port));
    return DynamicCast<PacketSink>(sink.Install(far()).Get(0));
  }

  /// `bytes` in all, or without end if that is zero.
  void add_bulk_send(unsigned bytes, unsigned each_write) const {
    BulkSendHelper source(kTcp, InetSocketAddress(far_address, kPort));
    source.SetAttribute("MaxBytes", UintegerValue(bytes));
    source.SetAttribute("SendSize", UintegerValue(each_write));
    source.Install(near());
  }

  void add_udp_client(const Address& to, unsigned datagrams, unsigned bytes, const char* gap,
                      const Time& start = Time()) const {
    UdpClientHelper client(to, kPort);
    client.SetAttribute("MaxPackets", UintegerValue(datagrams));
    client.SetAttribute("PacketSize", UintegerValue(bytes));
    client.SetAttribute("Interval", StringValue(gap));
    client.Install(near()).Start(start);
  }

  NodeContainer nodes;
  NetDeviceContainer devices;
  Ipv4AddressHelper addresses{"10.1.0.0", "255.255.255.0"};
  Ipv4Address far_address;
};

inline void run_for(const Time& time) {
  Simulator::Stop(time);
  Simulator::Run();
}

inline double figure(const Ptr<Node>& node, std::string_view key) {
  return node->GetObject<NicsimHost>()->GetResult().number(key);
}

}  // namespace ns3::test
