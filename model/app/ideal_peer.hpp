// The other end of every link, when it costs nothing: it sends at once, reads at once, and speaks
// TCP a frame at a time.
#pragma once

#include <deque>

#include "base/alarms.hpp"
#include "socket/tcp_endpoint.hpp"
#include "wire/wire.hpp"

namespace nicsim {

class IdealPeer {
 public:
  IdealPeer(Engine& engine, Ledger& ledger, const Config& config, std::deque<Link>& links,
            OnSent on_sent);

  void adopt(Flow& flow);
  void send(Message* message);
  [[nodiscard]] const TcpEndpoint& endpoint(const Flow& flow) { return connection(flow).endpoint; }

 private:
  struct Port {
    Port(IdealPeer& peer, Link& link);
    void on_timer();

    IdealPeer& peer;
    Link& link;
    Timer timer;
  };

  struct Connection final : LossListener {
    Connection(IdealPeer& peer, Flow& flow, const TrafficConfig& traffic);
    void on_loss() override;

    IdealPeer& peer;
    const TrafficConfig& traffic;
    int mss;
    TcpEndpoint endpoint;
  };

  Connection& connection(const Flow& flow) { return connections_[flow.stream][flow.index]; }
  void receive(Packet* frame);
  void take_replies(Packet& frame);
  [[gnu::flatten]] void push(Connection& connection);
  void on_ack_alarm(Connection& connection);

  Engine& engine_;
  Ledger& ledger_;
  const Config& config_;
  OnSent on_sent_;
  std::deque<Port> ports_;
  std::vector<std::deque<Connection>> connections_;  ///< By stream and flow.
  Alarms<Connection> ack_alarms_;
  Alarms<Connection> probe_alarms_;
  Random random_;
  std::vector<Time> busy_until_;  ///< Of each thread of the load generator.
  Alarms<Packet> replies_;
};

}  // namespace nicsim
