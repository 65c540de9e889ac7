// Many senders answer one server at once. Where does the burst queue, and what is lost?
//
// The switch has room for all of it, so stock ns-3 loses nothing. A host reads more slowly than its
// link delivers, and its socket holds 92 datagrams unless the buffer is raised.
#include <ns3/command-line.h>
#include <ns3/internet-stack-helper.h>
#include <ns3/ipv4-address-helper.h>
#include <ns3/ipv4-global-routing-helper.h>
#include <ns3/packet-sink-helper.h>
#include <ns3/point-to-point-helper.h>
#include <ns3/simulator.h>
#include <ns3/string.h>
#include <ns3/udp-client-server-helper.h>
#include <ns3/uinteger.h>

#include <cstdio>
#include <nicsim/ns3.hpp>

using namespace ns3;

namespace {

constexpr std::uint16_t kPort = 5001;

void simulate(const char* name, const NicsimHelper* model, unsigned senders, unsigned datagrams) {
  const auto server = CreateObject<Node>();
  const auto hub = CreateObject<Node>();
  NodeContainer others;
  others.Create(senders);
  InternetStackHelper().InstallAll();
  const Ptr<NicsimHost> host = model != nullptr ? model->Install(server) : nullptr;

  PointToPointHelper link;
  link.SetDeviceAttribute("DataRate", StringValue("25Gbps"));
  link.SetChannelAttribute("Delay", StringValue("1us"));
  Ipv4AddressHelper addresses("10.0.0.0", "255.255.255.252");
  UdpClientHelper client(addresses.Assign(link.Install(server, hub)).GetAddress(0), kPort);
  for (unsigned i = 0; i < senders; ++i) {
    addresses.NewNetwork();
    addresses.Assign(link.Install(others.Get(i), hub));
  }
  Ipv4GlobalRoutingHelper::PopulateRoutingTables();

  const Time start = MilliSeconds(20);
  client.SetAttribute("MaxPackets", UintegerValue(datagrams));
  client.SetAttribute("PacketSize", UintegerValue(1400));
  client.SetAttribute("Interval", StringValue("500ns"));
  client.Install(others).Start(start);

  unsigned received = 0;
  Time last = start;
  PacketSinkHelper("ns3::UdpSocketFactory", InetSocketAddress(Ipv4Address::GetAny(), kPort))
      .Install(server)
      .Get(0)
      ->TraceConnectWithoutContext(
          "Rx", Callback<void, Ptr<const Packet>, const Address&>([&](auto&&... /*unused*/) {
            ++received;
            last = Simulator::Now();
          }));

  Simulator::Run();
  std::printf("%-22s %4u of %u datagrams, the last after %4.0f us\n", name, received,
              senders * datagrams, (last - start).GetSeconds() * 1e6);
  if (host) {
    const nicsim::Result result = host->GetResult();
    std::printf("%-22s %s\n", "", std::get<std::string>(result.at("bottleneck")).c_str());
  }
  Simulator::Destroy();
}

}  // namespace

int main(int argc, char** argv) try {
  Time::SetResolution(Time::PS);
  unsigned senders = 16;
  unsigned datagrams = 32;
  CommandLine options;
  options.AddValue("senders", "Nodes that send at once", senders);
  options.AddValue("datagrams", "From each", datagrams);
  options.Parse(argc, argv);

  simulate("stock ns-3", nullptr, senders, datagrams);
  NicsimHelper model;
  simulate("nicsim", &model, senders, datagrams);
  model.Set("kernel.rmem_default", "4MiB");
  simulate("nicsim, 4 MiB socket", &model, senders, datagrams);
} catch (const nicsim::InputError& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
