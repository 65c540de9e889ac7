// What does interrupt coalescing do to TCP? Two flows share a 2 Gbit/s link between two routers.
//
// Coalescing saves interrupts, but holds data at the receiver and ACKs at the sender. That
// lengthens the round trip, and once the window no longer covers it, throughput falls.
#include <ns3/bulk-send-helper.h>
#include <ns3/command-line.h>
#include <ns3/config.h>
#include <ns3/internet-stack-helper.h>
#include <ns3/ipv4-address-helper.h>
#include <ns3/ipv4-global-routing-helper.h>
#include <ns3/packet-sink-helper.h>
#include <ns3/packet-sink.h>
#include <ns3/point-to-point-helper.h>
#include <ns3/simulator.h>
#include <ns3/string.h>
#include <ns3/uinteger.h>

#include <cstdio>
#include <nicsim/ns3.hpp>

using namespace ns3;

namespace {

constexpr unsigned kFlows = 2;
constexpr std::uint16_t kPort = 5001;

void simulate(int rx_usecs, const Time& duration) {
  NodeContainer senders;
  NodeContainer routers;
  NodeContainer receivers;
  senders.Create(kFlows);
  routers.Create(2);
  receivers.Create(kFlows);
  InternetStackHelper().InstallAll();

  const Time warmup = MilliSeconds(15);
  NicsimHelper model;
  model.Set("nic.rx_usecs", rx_usecs);
  model.Set("warmup", warmup.GetSeconds());
  model.Install({senders, receivers});

  PointToPointHelper link;
  link.SetChannelAttribute("Delay", StringValue("10us"));
  link.SetDeviceAttribute("DataRate", StringValue("2Gbps"));
  Ipv4AddressHelper addresses("10.0.0.0", "255.255.255.0");
  addresses.Assign(link.Install(routers));
  link.SetDeviceAttribute("DataRate", StringValue("10Gbps"));
  for (unsigned i = 0; i < kFlows; ++i) {
    addresses.NewNetwork();
    addresses.Assign(link.Install(senders.Get(i), routers.Get(0)));
    addresses.NewNetwork();
    const Ipv4Address to =
        addresses.Assign(link.Install(receivers.Get(i), routers.Get(1))).GetAddress(0);
    BulkSendHelper source("ns3::TcpSocketFactory", InetSocketAddress(to, kPort));
    source.SetAttribute("SendSize", UintegerValue(8 * 1448));
    source.Install(senders.Get(i));
  }
  Ipv4GlobalRoutingHelper::PopulateRoutingTables();
  const ApplicationContainer sinks =
      PacketSinkHelper("ns3::TcpSocketFactory", InetSocketAddress(Ipv4Address::GetAny(), kPort))
          .Install(receivers);

  const auto bytes_after = [&](const Time& time) {
    Simulator::Stop(time);
    Simulator::Run();
    double bytes = 0;
    for (unsigned i = 0; i < kFlows; ++i)
      bytes += DynamicCast<PacketSink>(sinks.Get(i))->GetTotalRx();
    return bytes;
  };
  const double before = bytes_after(warmup);
  const double bytes = bytes_after(duration) - before;
  const nicsim::Result receiver = receivers.Get(0)->GetObject<NicsimHost>()->GetResult();
  std::printf("%8d %8.2f %14.0f %10.1f %14.1f\n", rx_usecs, 8 * bytes / duration.GetSeconds() / 1e9,
              receiver.number("irqs_per_s"), receiver.number("cpu_busy_pct"),
              receiver.number("streams.rx.latency_us.mean"));
  Simulator::Destroy();
}

}  // namespace

int main(int argc, char** argv) try {
  Time::SetResolution(Time::PS);
  Config::SetDefault("ns3::TcpSocket::SegmentSize", UintegerValue(1448));
  Config::SetDefault("ns3::TcpSocket::RcvBufSize", UintegerValue(64 * 1024));
  Time duration = MilliSeconds(30);
  CommandLine options;
  options.AddValue("duration", "The time that is measured", duration);
  options.Parse(argc, argv);

  std::printf("rx_usecs   Gbit/s   interrupts/s      CPU %%   host delay us   (of one receiver)\n");
  for (const int rx_usecs : {0, 50, 200, 800}) simulate(rx_usecs, duration);
} catch (const nicsim::InputError& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
