#include "ns3_flow.hpp"

#include <ns3/internet-stack-helper.h>
#include <ns3/ipv4-address-helper.h>
#include <ns3/point-to-point-helper.h>
#include <ns3/simulator.h>
#include <ns3/string.h>
#include <ns3/udp-client-server-helper.h>
#include <ns3/uinteger.h>

namespace nicsim::benchmark {

double run_ns3_flow(int packets) {
  constexpr std::uint16_t kPort = 5001;
  ns3::NodeContainer nodes;
  nodes.Create(2);
  ns3::InternetStackHelper().Install(nodes);

  ns3::PointToPointHelper link;
  link.SetDeviceAttribute("DataRate", ns3::StringValue("10Gbps"));
  link.SetChannelAttribute("Delay", ns3::StringValue("500ns"));
  const ns3::Ipv4InterfaceContainer interfaces =
      ns3::Ipv4AddressHelper("10.0.0.0", "255.255.255.0").Assign(link.Install(nodes));

  ns3::UdpServerHelper server(kPort);
  server.Install(nodes.Get(1));
  ns3::UdpClientHelper client(interfaces.GetAddress(1), kPort);
  client.SetAttribute("MaxPackets", ns3::UintegerValue(packets));
  client.SetAttribute("Interval", ns3::StringValue("1us"));
  client.SetAttribute("PacketSize", ns3::UintegerValue(18));
  client.Install(nodes.Get(0));

  ns3::Simulator::Run();
  const auto delivered = static_cast<double>(server.GetServer()->GetReceived());
  ns3::Simulator::Destroy();
  return delivered;
}

}  // namespace nicsim::benchmark
