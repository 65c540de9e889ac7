// The adapter. ns-3 fixes its time resolution once in a process, so ctest runs this twice: in
// picoseconds, and with NICSIM_TEST_NANOSECONDS set.
#include <ns3/csma-helper.h>
#include <ns3/double.h>
#include <ns3/error-model.h>
#include <ns3/ipv4-static-routing-helper.h>
#include <ns3/ipv6-address-helper.h>
#include <ns3/on-off-helper.h>
#include <ns3/pointer.h>
#include <ns3/queue-disc.h>
#include <ns3/rng-seed-manager.h>
#include <ns3/traffic-control-layer.h>
#include <ns3/udp-echo-helper.h>

#include <catch2/catch.hpp>
#include <numeric>
#include <set>

#include "network.hpp"
#include "nicsim/simulation.hpp"

namespace ns3::test {
namespace {

using Catch::Contains;
using PacketTrace = Callback<void, Ptr<const Packet>>;
using SocketCallback = Callback<void, Ptr<Socket>>;

const bool kNanoseconds = std::getenv("NICSIM_TEST_NANOSECONDS") != nullptr;

struct Fresh {
  Fresh() {
    if (!kNanoseconds && Time::GetResolution() != Time::PS) Time::SetResolution(Time::PS);
    Config::SetDefault("ns3::TcpSocket::SegmentSize", UintegerValue(1448));
    for (const char* buffer : {"ns3::TcpSocket::SndBufSize", "ns3::TcpSocket::RcvBufSize"}) {
      Config::SetDefault(buffer, UintegerValue(131072));
    }
  }
};

std::int64_t ps(nicsim::Time time) { return time.time_since_epoch().count(); }

std::vector<nicsim::Fate> standalone(const nicsim::Scenario& scenario) {
  std::vector<nicsim::Fate> fates;
  nicsim::Simulation simulation(scenario);
  simulation.on_output([&](const nicsim::Fate& fate) { fates.push_back(fate); });
  simulation.advance_to(simulation.end());
  std::ranges::sort(fates, {}, &nicsim::Fate::sequence);
  return fates;
}

void give_address(const Ptr<NetDevice>& device, const char* address) {
  const auto ip = device->GetNode()->GetObject<Ipv4>();
  const std::uint32_t interface = ip->AddInterface(device);
  ip->AddAddress(interface, {address, "255.255.255.0"});
  ip->SetUp(interface);
  Ipv4StaticRoutingHelper().GetStaticRouting(ip)->SetDefaultRoute(Ipv4Address::GetAny(), interface);
}

/// A stock node sends a scenario's datagrams so that they reach a modelled one when they do
/// standalone. Returns the number that were dropped.
int compare_with_standalone(const std::string& settings, bool echo) {
  constexpr int kCount = 1500;
  constexpr int kPayload = 100;
  Chain chain(2);
  const auto host = Chain::helper(
                        "link.speed=8Gbps; traffic.start=1ms; duration=1s; "
                        "traffic.count=1500; traffic.payload=100; traffic.flows=8; "
                        "traffic.sources=1;" +
                        settings)
                        .Install(chain.far());
  const nicsim::Scenario scenario = host->GetScenario();
  const std::vector<nicsim::Fate> arrivals = standalone(scenario);
  const auto fates = echo ? standalone(scenario.with("app.kind", "echo")) : arrivals;
  REQUIRE(fates.size() == kCount);

  // The gap makes up for what PPP's frame is shorter than Ethernet's.
  const Time frame = DataRate("8Gbps").CalculateBytesTxTime(kPayload + 30);
  const Time gap = NanoSeconds(kPayload + 66) - frame;
  const Time delay = NanoSeconds(500);
  PointToPointHelper link;
  link.SetDeviceAttribute("DataRate", StringValue("8Gbps"));
  link.SetDeviceAttribute("InterframeGap", TimeValue(gap));
  link.SetChannelAttribute("Delay", TimeValue(delay));
  const NetDeviceContainer devices = link.Install(chain.nodes);
  give_address(devices.Get(0), "10.0.0.1");
  give_address(devices.Get(1), "198.18.0.1");

  std::map<std::uint64_t, std::pair<std::int64_t, std::string>> seen;  // By the packet's uid.
  const auto note = [&](const Ptr<const Packet>& packet, const Time& time,
                        const std::string& place) {
    CHECK(seen.try_emplace(packet->GetUid(), time.GetPicoSeconds(), place).second);
  };
  host->TraceConnectWithoutContext(
      "Drop", Callback<void, Ptr<const Packet>, const std::string&>(
                  [&](const auto& packet, const auto& place) { note(packet, Now(), place); }));
  if (echo) {
    UdpEchoServerHelper(kPort).Install(chain.far());
  } else {
    chain.add_sink(kUdp)->TraceConnectWithoutContext(
        "Rx", Callback<void, Ptr<const Packet>, const Address&>(
                  [&](const auto& packet, const auto& /*from*/) { note(packet, Now(), ""); }));
  }

  std::vector<Ptr<Socket>> flows;
  for (int flow = 0; flow < 8; ++flow) {
    const auto& socket =
        flows.emplace_back(Socket::CreateSocket(chain.near(), TypeId::LookupByName(kUdp)));
    socket->Bind(InetSocketAddress(Ipv4Address::GetAny(), 32768 + (flow * 7919 % 28232)));
    socket->Connect(InetSocketAddress("198.18.0.1", kPort));
    socket->SetRecvCallback(
        SocketCallback([&](const auto& self) { note(self->Recv(), Now() + gap, ""); }));
  }
  std::vector<std::uint64_t> uids;
  for (const nicsim::Fate& arrival : arrivals) {
    const auto packet = Create<Packet>(kPayload);
    uids.push_back(packet->GetUid());
    Simulator::Schedule(PicoSeconds(ps(arrival.start)) - delay - frame,
                        [packet, socket = flows[arrival.flow]] { socket->Send(packet); });
  }
  Simulator::Run();

  const std::int64_t step = kNanoseconds ? 1000 : 1;
  int same = 0;
  for (int i = 0; i < kCount; ++i) {
    const auto& [time, place] = seen[uids[i]];
    same += static_cast<int>(time == (ps(fates[i].end) + step - 1) / step * step &&
                             place == fates[i].dropped_at);
  }
  CHECK(same == kCount);
  if (!echo) CHECK(host->GetResult().at("fingerprint") == nicsim::run(scenario).at("fingerprint"));
  return static_cast<int>(figure(chain.far(), "packets.dropped"));
}

struct TcpCase {
  const char* name;
  std::vector<std::string> rates;
  const char* delay;
  double loss;
  const char* duration;
};

double tcp_bytes(const TcpCase& path, bool modelled) {
  const Chain chain(path.rates, path.delay);
  if (modelled) Chain::helper("profile=ideal").Install({chain.near(), chain.far()});
  if (path.loss > 0) {
    const auto errors = CreateObjectWithAttributes<RateErrorModel>(
        "ErrorRate", DoubleValue(path.loss), "ErrorUnit", StringValue("ERROR_UNIT_PACKET"));
    errors->AssignStreams(1);
    chain.devices.Get(3)->SetAttribute("ReceiveErrorModel", PointerValue(errors));
  }
  const auto sink = chain.add_sink(kTcp);
  chain.add_bulk_send(0, 512);
  run_for(Time(path.duration));
  if (modelled) CHECK(figure(chain.far(), "streams.rx.packets.delivered") > 2000);
  return static_cast<double>(sink->GetTotalRx());
}

}  // namespace

TEST_CASE_METHOD(Fresh, "each datagram has the fate under ns-3 that it has standalone") {
  const std::string pattern = kNanoseconds ? "" : "traffic.pattern=poisson;";
  const bool echo = !kNanoseconds && GENERATE(false, true);
  CAPTURE(echo);
  const auto dropped = [&](const std::string& settings) {
    CAPTURE(settings);
    return compare_with_standalone(pattern + settings, echo);
  };
  CHECK(dropped("traffic.rate=20kpps") == 0);
  CHECK(dropped("traffic.rate=200kpps; nic.rx_usecs=50; app.batch=8") == 0);
  CHECK(dropped("traffic.rate=500kpps; app.work=5us") > 500);
  CHECK(dropped("traffic.rate=5Mpps; nic.rx_ring=128") > 500);
  dropped("traffic.rate=1Mpps; nic.queues=4; cpu.cores=6; app.cpus=[4,5]; app.reuseport=true");
  dropped("traffic.rate=250kpps; nic.driver=ixgbe; nic.adaptive_rx=true; app.wait=epoll");
}

TEST_CASE_METHOD(Fresh, "with the ideal profile, TCP's throughput is stock ns-3's",
                 "[throughput]") {
  const TcpCase path =
      GENERATE(TcpCase{"its own link is full", {"100Mbps"}, "1ms", 0, "500ms"},
               TcpCase{"the window is the limit", {"1Gbps"}, "5ms", 0, "500ms"},
               TcpCase{"a bottleneck drops", {"1Gbps", "10Mbps", "1Gbps"}, "2ms", 0, "5s"},
               TcpCase{"a lossy bottleneck", {"1Gbps", "50Mbps", "1Gbps"}, "2ms", 0.005, "5s"});
  const double stock = tcp_bytes(path, false);
  const double modelled = tcp_bytes(path, true);
  CAPTURE(path.name, stock, modelled);
  CHECK(modelled == Approx(stock).epsilon(0.01));
}

TEST_CASE_METHOD(Fresh, "one bulk flow moves what it does standalone", "[throughput]") {
  const double alone = nicsim::run(nicsim::Scenario::parse(R"(
      duration = "8ms"
      warmup = "8ms"
      link.speed = "100Gbit/s"
      peer.model = "mirror"
      app = { kind = "source", socket = "tcp" }
      traffic = { rate = "line", payload = "128KiB" })"))
                           .number("delivered_gbps");
  Config::SetDefault("ns3::TcpSocket::SndBufSize", UintegerValue(1 << 20));
  Config::SetDefault("ns3::TcpSocket::RcvBufSize", UintegerValue(1 << 20));
  const Chain chain({"100Gbps"});
  chain.model("");
  const auto sink = chain.add_sink(kTcp);
  chain.add_bulk_send(0, 128 * 1024);
  run_for(MilliSeconds(4));
  const auto before = sink->GetTotalRx();
  run_for(MilliSeconds(4));
  const double gbps = static_cast<double>(sink->GetTotalRx() - before) * 8 / 4e6;
  const double acks = figure(chain.far(), "streams.tx.packets.delivered");
  CAPTURE(acks);
  CHECK(acks < figure(chain.far(), "streams.rx.packets.delivered") / 8);
  CHECK(gbps == Approx(alone).epsilon(0.15));
}

TEST_CASE_METHOD(Fresh, "a host says that its pause frames reach nobody") {
  const Chain chain({"10Gbps"});
  chain.model("nic.flow_control=true");
  run_for(MilliSeconds(1));
  const nicsim::Result result = chain.far()->GetObject<NicsimHost>()->GetResult();
  CHECK_THAT(std::get<std::string>(std::get<nicsim::ValueList>(result.at("warnings")).at(0)),
             Contains("pause frames do not leave"));
}

TEST_CASE_METHOD(
    Fresh, "TCP recovers from the host's drops, and its bytes and its close arrive in order") {
  const Chain chain({"10Gbps"});
  Chain::helper("").Install(chain.near());
  Chain::helper("nic.rx_ring=64; nic.rx_usecs=300").Install(chain.far());
  std::vector<std::uint8_t> sent(1'000'000);
  for (std::size_t i = 0; i < sent.size(); ++i) sent[i] = i % 251;
  std::vector<std::uint8_t> received;
  std::size_t at_close = 0;

  const auto listener = Socket::CreateSocket(chain.far(), TypeId::LookupByName(kTcp));
  listener->SetAttribute("RcvBufSize", UintegerValue(sent.size()));
  listener->Bind(InetSocketAddress(Ipv4Address::GetAny(), kPort));
  listener->Listen();
  const SocketCallback read([&](const auto& socket) {
    std::array<std::uint8_t, 1000> buffer{};
    while (const int bytes = socket->Recv(buffer.data(), buffer.size(), 0)) {
      received.insert(received.end(), buffer.begin(), buffer.begin() + bytes);
    }
  });
  listener->SetAcceptCallback(
      {},
      Callback<void, Ptr<Socket>, const Address&>([&](const auto& socket, const auto& /*from*/) {
        socket->SetRecvCallback(read);
        socket->SetCloseCallbacks(SocketCallback([&](auto&&) { at_close = received.size(); }), {});
      }));

  const auto writer = Socket::CreateSocket(chain.near(), TypeId::LookupByName(kTcp));
  writer->SetAttribute("SndBufSize", UintegerValue(sent.size()));
  writer->SetAttribute("InitialCwnd", UintegerValue(200));
  int cuts = 0;
  Config::ConnectWithoutContext(
      "/NodeList/0/$ns3::TcpL4Protocol/SocketList/0/CongestionWindow",
      Callback<void, std::uint32_t, std::uint32_t>(
          [&](auto before, auto after) { cuts += static_cast<int>(after < before); }));
  writer->SetConnectCallback(SocketCallback([&](const auto& socket) {
                               for (std::size_t at = 0; at < sent.size(); at += 10'000)
                                 socket->Send(&sent[at], 10'000, 0);
                               CHECK(socket->GetTxAvailable() == 0);
                               socket->Close();
                             }),
                             {});
  Simulator::Schedule(MilliSeconds(1),
                      [&] { writer->Connect(InetSocketAddress(chain.far_address, kPort)); });
  run_for(Seconds(20));

  CHECK((received == sent));
  CHECK(at_close == sent.size());
  CHECK(cuts > 0);
  CHECK(figure(chain.far(), "drops.nic") > 0);
  CHECK(figure(chain.far(), "counters.gro_merged") > 100);
  CHECK(figure(chain.near(), "counters.tx_doorbells") <
        figure(chain.near(), "counters.tx_packets"));
}

TEST_CASE_METHOD(Fresh, "a slow reader closes TCP's window, and opens it again") {
  const Chain chain({"10Gbps"});
  Chain::helper("profile=ideal; app.work=100us").Install(chain.far());
  const auto sink = chain.add_sink(kTcp);
  chain.add_bulk_send(0, 1448);
  run_for(MilliSeconds(200));
  // A segment every 100 us, with up to a window read ahead of its work.
  CHECK(sink->GetTotalRx() == Approx(2000 * 1448).margin(140'000));
  CHECK(figure(chain.far(), "packets.in_flight") < 100);
}

TEST_CASE_METHOD(Fresh, "a writer is held to what its CPU can copy") {
  const Chain chain({"10Gbps"});
  Chain::helper("profile=ideal; costs.copy=10ns").Install(chain.near());
  const auto sink = chain.add_sink(kTcp);
  chain.add_bulk_send(0, 4000);
  run_for(MilliSeconds(20));
  CHECK(sink->GetTotalRx() == Approx(2e6).epsilon(0.01));
}

TEST_CASE_METHOD(
    Fresh, "an ideal host adds no delay, and the device neither queues nor serialises twice") {
  const auto arrivals = [](bool modelled) {
    const Chain chain({"100Mbps"});
    if (modelled) chain.model("profile=ideal");
    std::vector<Time> times;
    chain.add_sink(kUdp)->TraceConnectWithoutContext(
        "Rx", Callback<void, Ptr<const Packet>, const Address&>(
                  [&](auto&&... /*unused*/) { times.push_back(Now()); }));
    std::uint32_t deepest = 0;
    Config::ConnectWithoutContext(
        "/NodeList/0/DeviceList/*/$ns3::PointToPointNetDevice/TxQueue/PacketsInQueue",
        Callback<void, std::uint32_t, std::uint32_t>(
            [&](auto /*before*/, auto now) { deepest = std::max(deepest, now); }));
    chain.add_udp_client(chain.far_address, 50, 1000, "1us");
    Simulator::Run();
    const auto control = chain.near()->GetObject<TrafficControlLayer>();
    CHECK(!control->GetRootQueueDiscOnDevice(chain.devices.Get(0)) == modelled);
    CHECK(deepest == (modelled ? 1 : 49));
    return times;
  };
  CHECK(arrivals(true) == arrivals(false));
}

TEST_CASE_METHOD(Fresh, "the scenario's qdisc shapes, and a sender that outruns it is refused") {
  const Chain chain({"1Gbps"});
  NicsimHelper helper =
      Chain::helper("qdisc.kind=tbf; qdisc.rate=10Mbps; qdisc.burst=2000; qdisc.limit=1MB");
  helper.SetAttribute("MaxDatagrams", UintegerValue(200));
  helper.Install(chain.near());
  const auto sink = chain.add_sink(kUdp);
  OnOffHelper source(kUdp, InetSocketAddress(chain.far_address, kPort));
  source.SetConstantRate(DataRate("100Mbps"), 958);
  source.Install(chain.near());
  run_for(MilliSeconds(200));
  CHECK(sink->GetTotalRx() / 958.0 == Approx(250).margin(3));
  CHECK(figure(chain.near(), "packets.in_flight") == Approx(200).margin(1));
  CHECK(figure(chain.near(), "packets.dropped") == 0);
}

TEST_CASE_METHOD(Fresh, "ARP, neighbour discovery, ICMP and fragments cross a CSMA network") {
  const bool ipv6 = GENERATE(false, true);
  CAPTURE(ipv6);
  Chain chain(3);
  chain.model("");
  CsmaHelper lan;
  lan.SetChannelAttribute("DataRate", StringValue("100Mbps"));
  chain.join(lan.Install(chain.nodes));
  const Ipv6InterfaceContainer six = Ipv6AddressHelper("2001:db8::", 64).Assign(chain.devices);
  const Address to = ipv6 ? Address(six.GetAddress(2, 1)) : Address(chain.far_address);

  UdpEchoServerHelper(kPort + 1).Install(chain.far());
  UdpEchoClientHelper client(to, kPort + 1);
  client.SetAttribute("MaxPackets", UintegerValue(10));
  client.SetAttribute("Interval", StringValue("100ms"));
  client.SetAttribute("PacketSize", UintegerValue(4000));
  ApplicationContainer app = client.Install(chain.near());
  app.Start(Seconds(2));
  int echoed = 0;
  app.Get(0)->TraceConnectWithoutContext(
      "Rx", PacketTrace([&](const auto& packet) { echoed += packet->GetSize(); }));
  run_for(Seconds(4));
  CHECK(echoed == 40'000);
  CHECK(figure(chain.far(), "counters.IpReasmReqds") == 30);
  CHECK(figure(chain.far(), "counters.rx_packets") > 30);

  const double before = figure(chain.near(), "counters.rx_packets");
  chain.add_udp_client(to, 5, 100, "1ms");  // Nothing listens on that port.
  run_for(Seconds(1));
  CHECK(figure(chain.near(), "counters.rx_packets") - before == 5);
  CHECK(figure(chain.near(), "packets.in_flight") == 0);
}

TEST_CASE_METHOD(Fresh, "a router's two ports are the scenario's two NICs") {
  const Chain chain({"1Gbps", "1Gbps"});
  const auto scenario = nicsim::Scenario::parse(R"(
      profile = "ideal"
      warmup = 0
      costs = { ip_forward = "3us", udp_rx = "1ms", udp_tx = "1ms" }
      [[nic]]
      name = "left"
      rx_usecs = 20
      [[nic]]
      name = "right"
      rx_usecs = 500)");
  const auto router = NicsimHelper(scenario).Install(chain.nodes.Get(1));
  std::map<std::string, Time> times;
  for (const std::string trace : {"PortRx", "ProtocolRx", "PortTx"}) {
    Config::ConnectWithoutContext("/NodeList/*/$ns3::NicsimHost/" + trace,
                                  PacketTrace([&, trace](auto&&) { times[trace] = Now(); }));
  }
  const auto sink = chain.add_sink(kUdp);
  chain.add_udp_client(chain.far_address, 1, 100, "1ms");
  Simulator::Run();
  CHECK(sink->GetTotalRx() == 100);
  CHECK(times["ProtocolRx"] - times["PortRx"] == MicroSeconds(20));
  CHECK(times["PortTx"] - times["ProtocolRx"] == MicroSeconds(3));
  CHECK(router->GetResult().number("counters.IpForwDatagrams") == 1);
}

TEST_CASE_METHOD(Fresh,
                 "loopback passes the host by, and sockets go to the apps that they are given") {
  const Chain chain({"1Gbps"});
  NicsimHelper helper(nicsim::Scenario::parse(R"(
      profile = "ideal"
      warmup = 0
      cpu.cores = 3
      [[app]]
      name = "first"
      cpus = [1]
      [[app]]
      name = "web"
      cpus = [2]
      work = "10us")"));
  helper.SetApp(kPort, "web");
  helper.Install(chain.far());
  const auto sink = chain.add_sink(kUdp);
  chain.add_udp_client(chain.far_address, 10, 100, "100us");
  const auto local = chain.add_sink(kTcp, 80);
  BulkSendHelper source(kTcp, InetSocketAddress(Ipv4Address::GetLoopback(), 80));
  source.SetAttribute("MaxBytes", UintegerValue(300'000));
  source.Install(chain.far());
  run_for(Seconds(1));
  CHECK(sink->GetTotalRx() == 1000);
  CHECK(local->GetTotalRx() == 300'000);
  CHECK(figure(chain.far(), "packets.offered") == 10);
  CHECK(figure(chain.far(), "cpus.2.user_pct") == Approx(0.01));
}

TEST_CASE_METHOD(Fresh, "a UDP socket's options reach IP, and it may be closed after the end") {
  const Chain chain({"1Gbps"});
  chain.model("");
  const auto reader = Socket::CreateSocket(chain.far(), TypeId::LookupByName(kUdp));
  reader->Bind(InetSocketAddress(Ipv4Address::GetAny(), kPort));
  reader->SetIpRecvTos(true);
  const auto writer = Socket::CreateSocket(chain.near(), TypeId::LookupByName(kUdp));
  CHECK(writer->Send(Create<Packet>(100)) == -1);
  CHECK(writer->GetErrno() == Socket::ERROR_NOTCONN);
  writer->Connect(InetSocketAddress(chain.far_address, kPort));
  writer->SetIpTos(0x10);
  Simulator::Schedule(MilliSeconds(1), [&] { writer->Send(Create<Packet>(100)); });
  Simulator::Run();
  REQUIRE(reader->GetRxAvailable() == 100);
  SocketIpTosTag tag;
  CHECK(reader->Recv()->PeekPacketTag(tag));
  CHECK(tag.GetTos() == 0x10);
  Simulator::Destroy();
  CHECK(reader->Close() == 0);
}

TEST_CASE_METHOD(Fresh, "each host's seed follows the run number, and its node or its stream") {
  const Chain chain({"1Gbps"});
  chain.model("");
  const auto seed = [&](int node) {
    const auto host = chain.nodes.Get(node)->GetObject<NicsimHost>();
    return std::get<std::int64_t>(host->GetScenario().value("seed"));
  };
  const std::int64_t first = seed(0);
  CHECK(seed(0) == first);
  CHECK(seed(1) != first);
  RngSeedManager::SetRun(2);
  CHECK(seed(0) != first);
  RngSeedManager::SetRun(1);
  CHECK(NicsimHelper::AssignStreams(chain.nodes, 7) == 2);
  const std::int64_t eighth = seed(1);
  NicsimHelper::AssignStreams(chain.near(), 8);
  CHECK(seed(0) == eighth);
}

TEST_CASE_METHOD(Fresh, "attributes choose the scenario, and bad input is refused by name") {
  const Chain chain(1);
  CHECK_THROWS_WITH(NicsimHelper().Install(CreateObject<Node>()), Contains("no Internet stack"));
  CHECK_THROWS_WITH(chain.model("nic.rx_usec=1"), Contains("Settings") && Contains("rx_usecs"));
  CHECK_THROWS_WITH(chain.model("fast"), Contains("\"fast\" is not KEY=VALUE"));

  NicsimHelper helper;
  helper.SetAttribute("Scenario", StringValue("coalescing"));
  helper.SetAttribute("Profile", StringValue("ideal"));
  helper.Set("nic.rx_ring", 64);
  const auto host = helper.Install(chain.near());
  Config::Set("/NodeList/0/$ns3::NicsimHost/Settings", StringValue("nic.tx_ring = 128"));
  CHECK(host->GetScenario().source() == "coalescing");
  CHECK(host->GetScenario().profile_name() == "ideal");
  CHECK(host->GetScenario().quantity("nic.rx_ring").number == 64);
  CHECK(host->GetScenario().quantity("nic.tx_ring").number == 128);
  CHECK_THROWS_WITH(helper.Install(chain.near()), Contains("already"));
  CHECK_THROWS_WITH(host->GetResult(), Contains("node 0 has no point-to-point or CSMA device"));
}

}  // namespace ns3::test
