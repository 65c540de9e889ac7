#include "ns3_flow.hpp"

#include "../ns3/network.hpp"

namespace nicsim::benchmark {

double run_ns3_flow(int packets) {
  const ns3::test::Chain chain({"10Gbps"});
  ns3::UdpServerHelper server(ns3::test::kPort);
  server.Install(chain.far());
  chain.add_udp_client(chain.far_address, packets, 18, "1us");
  ns3::Simulator::Run();
  return static_cast<double>(server.GetServer()->GetReceived());
}

double run_ns3_load(Ns3Load load, int hosts) {
  constexpr unsigned kPackets = 20'000;
  constexpr unsigned kSegment = 1448;
  ns3::Config::SetDefault("ns3::TcpSocket::SegmentSize", ns3::UintegerValue(kSegment));
  const bool tcp = load == Ns3Load::tcp;
  const ns3::test::Chain chain({"10Gbps"}, "10us");
  const ns3::NicsimHelper model = ns3::test::Chain::helper("kernel.rmem_default=4MiB");
  if (hosts > 0) model.Install(chain.far());
  if (hosts > 1) model.Install(chain.near());
  const auto sink = chain.add_sink(tcp ? ns3::test::kTcp : ns3::test::kUdp);
  if (tcp) {
    chain.add_bulk_send(kPackets * kSegment, 8 * kSegment);
  } else {
    chain.add_udp_client(chain.far_address, kPackets, kSegment,
                         load == Ns3Load::udp ? "3us" : "50us");
  }
  ns3::Simulator::Run();
  if (sink->GetTotalRx() != std::uint64_t{kPackets} * kSegment) {
    throw std::runtime_error("a flow in ns-3 lost data");
  }
  return kPackets;
}

}  // namespace nicsim::benchmark
