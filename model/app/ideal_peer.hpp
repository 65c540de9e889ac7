// The other end of every link, when it costs nothing: it sends at once and reads at once. Behind a
// [path], each of its connections is a host with a link of its own. It is also a proxy's backend.
#pragma once

#include <deque>

#include "base/alarms.hpp"
#include "socket/tcp/endpoint.hpp"
#include "wire/wire.hpp"

namespace nicsim {

class IdealPeer {
 public:
  IdealPeer(Engine& engine, Ledger& ledger, const Config& config, std::deque<Link>& links,
            OnSent on_sent);

  /// `tcp` is null for a flow of datagrams.
  void adopt(Flow& flow, const TcpOptions* tcp);
  void send(Message* message);
  /// The options of its connections have changed.
  void reconfigure();
  [[nodiscard]] TcpEndpoint& endpoint(const Flow& flow) { return connection(flow).endpoint; }
  [[nodiscard]] const Counters& counters() const { return counters_; }

 private:
  struct Port {
    Port(IdealPeer& peer, Link& link);
    void on_timer();

    IdealPeer& peer;
    Link& link;
    Timer timer;
  };

  struct Connection {
    Connection(IdealPeer& peer, Flow& flow, const TcpOptions& options);

    int order;
    Wire& wire;
    Duration most_ahead;
    TcpEndpoint endpoint;
    TcpAlarm alarm;
    Time own_link_free_at{};
    Time may_send_at{};  ///< When the link has nearly caught up with it.
    Time answered_at{};  ///< A backend answers each connection's requests in order.
    bool awaits_link = false;
    std::int64_t sent_to = 0;  ///< Messages that end by here have been reported as sent.
  };

  Connection& connection(const Flow& flow) {
    return (flow.to_backend ? backends_ : connections_)[flow.stream][flow.index];
  }
  void receive(Packet* frame);
  void receive_tcp(Packet* frame);
  void take_replies(Packet& frame);
  void take_requests(Connection& backend, Packet& frame);
  void answer(Message& request);
  void push(Connection& connection);
  void transmit(Connection& connection, Packet* packet);
  void on_alarm(Connection& connection);

  Engine& engine_;
  Ledger& ledger_;
  const Config& config_;
  OnSent on_sent_;
  std::deque<Port> ports_;
  Counters counters_{};
  TcpContext context_;
  Listener listener_;
  std::vector<std::deque<Connection>> connections_;  ///< By stream and flow.
  std::vector<std::deque<Connection>> backends_;     ///< The same, for a proxy.
  Alarms<Connection> alarms_;
  Random random_;
  std::vector<Time> busy_until_;  ///< Of each thread of the load generator.
  Alarms<Packet> replies_;
  Alarms<Message> answers_;
};

}  // namespace nicsim
