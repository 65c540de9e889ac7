#include <ns3/rtt-estimator.h>
#include <ns3/tcp-congestion-ops.h>
#include <ns3/tcp-l4-protocol.h>
#include <ns3/tcp-recovery-ops.h>
#include <ns3/tcp-socket-factory.h>
#include <ns3/udp-l4-protocol.h>
#include <ns3/udp-socket-factory.h>

#include "tcp_socket.hpp"
#include "udp_socket.hpp"

namespace ns3::nicsim_detail {
namespace {

class UdpFactory final : public UdpSocketFactory {
 public:
  static TypeId GetTypeId() {
    static const TypeId type = TypeId("ns3::NicsimUdpSocketFactory").SetParent<UdpSocketFactory>();
    return type;
  }
  explicit UdpFactory(Bridge& bridge) : bridge_(bridge) {}

  Ptr<Socket> CreateSocket() override {
    const auto inner = DynamicCast<UdpSocket>(GetObject<UdpL4Protocol>()->CreateSocket());
    const Ptr<Socket> socket = CreateObject<ModelledUdpSocket>(bridge_, inner);
    bridge_.keep(socket);
    return socket;
  }

 private:
  Bridge& bridge_;
};

class TcpFactory final : public TcpSocketFactory {
 public:
  static TypeId GetTypeId() {
    static const TypeId type = TypeId("ns3::NicsimTcpSocketFactory").SetParent<TcpSocketFactory>();
    return type;
  }
  explicit TcpFactory(Bridge& bridge) : bridge_(bridge) {}

  Ptr<Socket> CreateSocket() override {
    const auto tcp = GetObject<TcpL4Protocol>();
    const auto socket = CreateObject<ModelledTcpSocket>(bridge_);
    socket->SetNode(bridge_.node());
    socket->SetTcp(tcp);
    socket->SetRtt(chosen<RttEstimator>(*tcp, "RttEstimatorType"));
    socket->SetCongestionControlAlgorithm(chosen<TcpCongestionOps>(*tcp, "SocketType"));
    socket->SetRecoveryAlgorithm(chosen<TcpRecoveryOps>(*tcp, "RecoveryType"));
    tcp->AddSocket(socket);
    return socket;
  }

 private:
  template <class Part>
  static Ptr<Part> chosen(const TcpL4Protocol& tcp, const std::string& attribute) {
    TypeIdValue type;
    tcp.GetAttribute(attribute, type);
    ObjectFactory factory;
    factory.SetTypeId(type.Get());
    return factory.Create<Part>();
  }

  Bridge& bridge_;
};

// Applications ask the node for the stock factory's type, and nothing can be taken out of a node.
// But it answers with the most often used object of that type or a derived one, so ours is used
// until it is that one. It then stays ahead, since it gets every later request.
template <class Ours, class Stock>
void replace(Bridge& bridge) {
  const Ptr<Node>& node = bridge.node();
  if (!node->GetObject<Stock>()) return;
  const Ptr<Object> ours = CreateObject<Ours>(bridge);
  node->AggregateObject(ours);
  for (int round = 0; node->GetObject<Object>(Stock::GetTypeId()) != ours; ++round) {
    NS_ABORT_MSG_IF(round > 20, "nicsim cannot replace the socket factories of this ns-3");
    for (int use = 0; use < 2 << round; ++use) node->GetObject<Object>(Ours::GetTypeId());
  }
}

}  // namespace

void replace_socket_factories(Bridge& bridge) {
  replace<UdpFactory, UdpSocketFactory>(bridge);
  replace<TcpFactory, TcpSocketFactory>(bridge);
}

}  // namespace ns3::nicsim_detail
