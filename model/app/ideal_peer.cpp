#include "app/ideal_peer.hpp"

#include "packet/framing.hpp"

namespace nicsim {
namespace {

constexpr std::int64_t kUnlimitedWindow = 1LL << 30;

}  // namespace

IdealPeer::Port::Port(IdealPeer& peer, Link& link)
    : peer(peer),
      link(link),
      timer(peer.engine_, EventClass::arrival, this, Timer::Calls<&Port::on_timer>{}) {
  link.to_peer.on_change([this] { timer.set(this->link.to_peer.next_arrival()); });
}

void IdealPeer::Port::on_timer() {
  peer.receive(link.to_peer.take());
  timer.set(link.to_peer.next_arrival());
}

IdealPeer::IdealPeer(Engine& engine, Ledger& ledger, const Config& config, std::deque<Link>& links,
                     OnSent on_sent)
    : engine_(engine),
      ledger_(ledger),
      config_(config),
      on_sent_(std::move(on_sent)),
      connections_(config.traffic.size()),
      ack_alarms_(engine, [this](Connection& connection) { on_ack_alarm(connection); }),
      probe_alarms_(engine,
                    [this](Connection& connection) {
                      if (connection.endpoint.on_probe_alarm(engine_.now())) push(connection);
                    }),
      random_(config.run.seed, "peer.work"),
      busy_until_(config.peer.threads),
      replies_(engine, [this](Packet& reply) {
        reply.stamp(Stage::peer, engine_.now());
        ledger_.deliver(reply, engine_.now());
        ledger_.free(&reply);
      }) {
  for (Link& link : links) ports_.emplace_back(*this, link);
}

IdealPeer::Connection::Connection(IdealPeer& peer, Flow& flow, const TrafficConfig& traffic)
    : peer(peer),
      traffic(traffic),
      mss(mss_for(peer.config_.host.nics[traffic.nic_index].mtu)),
      endpoint(flow, *this, mss, peer.config_.host.kernel.tcp_cwnd, kUnlimitedWindow) {}

void IdealPeer::Connection::on_loss() {
  endpoint.on_loss(peer.engine_.now() + traffic.retry, peer.probe_alarms_, *this);
}

void IdealPeer::adopt(Flow& flow) {
  const TrafficConfig& traffic = config_.traffic[flow.stream];
  if (traffic.tcp) connections_[flow.stream].emplace_back(*this, flow, traffic);
}

void IdealPeer::send(Message* message) {
  const TrafficConfig& traffic = config_.traffic[message->flow->stream];
  if (traffic.tcp) {
    Connection& sender = connection(*message->flow);
    sender.endpoint.write(message->payload, message);
    push(sender);
    return;
  }
  on_sent_(*message);
  PacketQueue frames;
  fragment(ledger_, ledger_.new_datagram(message), config_.host.nics[traffic.nic_index].mtu,
           frames);
  while (Packet* frame = frames.pop()) {
    ports_[traffic.nic_index].link.to_host.send(frame, engine_.now());
  }
}

void IdealPeer::push(Connection& connection) {
  Wire& wire = ports_[connection.traffic.nic_index].link.to_host;
  for (;;) {
    const int payload = connection.endpoint.sendable(connection.mss);
    if (payload == 0 && !connection.endpoint.must_ack()) return;
    Packet* frame = connection.endpoint.make_packet(ledger_, payload);
    for (Message* m = frame->messages; m != nullptr; m = m->next) on_sent_(*m);
    wire.send(frame, engine_.now());
  }
}

void IdealPeer::receive(Packet* frame) {
  const Time now = engine_.now();
  Connection* tcp = frame->tcp ? &connection(*frame->flow) : nullptr;
  if (tcp != nullptr) {
    tcp->endpoint.receive(*frame);
    tcp->endpoint.consume(frame->payload);
    if (config_.peer.quickack && frame->payload > 0) {
      tcp->endpoint.ack_now();
      push(*tcp);
    }
  }
  take_replies(*frame);
  if (tcp == nullptr) return;
  push(*tcp);
  tcp->endpoint.delay_ack(now + config_.host.kernel.tcp_delack, ack_alarms_, *tcp);
}

void IdealPeer::take_replies(Packet& frame) {
  const PeerConfig& peer = config_.peer;
  if (peer.work == 0s || frame.messages == nullptr || frame.more_fragments) {
    ledger_.deliver(frame, engine_.now());
    ledger_.free(&frame);
    return;
  }
  Time& done = busy_until_[scale_hash(frame.flow->hash, busy_until_.size())];
  done = std::max(done, engine_.now());
  for (const Message* m = frame.messages; m != nullptr; m = m->next) {
    done += scaled(peer.work, peer.work_cv == 0 ? 1 : lognormal_factor(random_, peer.work_cv));
  }
  replies_.add(done, frame.flow->index, frame);
}

void IdealPeer::on_ack_alarm(Connection& connection) {
  if (connection.endpoint.on_ack_alarm(engine_.now(), ack_alarms_, connection)) push(connection);
}

}  // namespace nicsim
