#include "app/ideal_peer.hpp"

#include "packet/framing.hpp"
#include "wire/schedule.hpp"

namespace nicsim {
namespace {

/// As small queues do on a host, this keeps a window from piling up in front of the link.
constexpr int kMostBytesAhead = 128 << 10;

}  // namespace

IdealPeer::Port::Port(IdealPeer& peer, Link& link)
    : peer(peer),
      link(link),
      timer(peer.engine_, EventClass::arrival, this, Timer::Calls<&Port::on_timer>{}) {
  link.to_peer.on_change([this] { timer.set(this->link.to_peer.next_arrival()); });
}

void IdealPeer::Port::on_timer() {
  Wire& wire = link.to_peer;
  peer.receive(wire.train() == nullptr ? wire.take() : wire.take_from_train(1));
  timer.set(link.to_peer.next_arrival());
}

IdealPeer::IdealPeer(Engine& engine, Ledger& ledger, const Config& config, std::deque<Link>& links,
                     OnSent on_sent)
    : engine_(engine),
      ledger_(ledger),
      config_(config),
      on_sent_(std::move(on_sent)),
      context_{ledger, counters_, {config.run.seed, "peer.tcp"}},
      connections_(config.traffic.size()),
      backends_(config.traffic.size()),
      alarms_(engine, [this](Connection& connection) { on_alarm(connection); }),
      random_(config.run.seed, "peer.work"),
      busy_until_(config.peer.threads),
      replies_(engine,
               [this](Packet& reply) {
                 reply.stamp(Stage::peer, engine_.now());
                 ledger_.deliver(reply, engine_.now());
                 ledger_.free(&reply);
               }),
      answers_(engine, [this](Message& request) { answer(request); }) {
  for (Link& link : links) ports_.emplace_back(*this, link);
}

IdealPeer::Connection::Connection(IdealPeer& peer, Flow& flow, const TcpOptions& options)
    : order(flow.index),
      wire(peer.ports_[peer.config_.traffic[flow.stream].nic_index].link.to_host),
      most_ahead(wire.time_for(kMostBytesAhead)),
      endpoint(peer.context_, options, flow, peer.listener_) {}

void IdealPeer::adopt(Flow& flow, const TcpOptions* tcp) {
  if (tcp == nullptr) return;
  (flow.to_backend ? backends_ : connections_)[flow.stream].emplace_back(*this, flow, *tcp);
}

void IdealPeer::reconfigure() {
  for (auto* streams : {&connections_, &backends_}) {
    for (std::deque<Connection>& stream : *streams) {
      for (Connection& each : stream) each.endpoint.reconfigure();
    }
  }
}

void IdealPeer::send(Message* message) {
  const TrafficConfig& traffic = config_.traffic[message->flow->stream];
  if (traffic.tcp) {
    Connection& sender = connection(*message->flow);
    sender.endpoint.write(engine_.now(), message->payload, message);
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
  const Time now = engine_.now();
  TcpEndpoint& endpoint = connection.endpoint;
  while (Packet* packet = endpoint.output(now, connection.may_send_at <= now)) {
    transmit(connection, packet);
  }
  if (endpoint.has_output() && !std::exchange(connection.awaits_link, true)) {
    alarms_.add(connection.may_send_at, connection.order, connection);
  }
  connection.alarm.follow(endpoint, now, alarms_, connection.order, connection);
}

void IdealPeer::transmit(Connection& connection, Packet* packet) {
  const Time now = engine_.now();
  for (Message* m = packet->messages; m != nullptr; m = m->next) {
    if (m->end_seq > connection.sent_to && !packet->flow->to_backend) on_sent_(*m);
  }
  connection.sent_to = std::max(connection.sent_to, packet->seq + packet->payload);
  Wire& wire = connection.wire;
  Time* own_link = config_.path.exists ? &connection.own_link_free_at : nullptr;
  const bool has_data = packet->payload > 0;
  const int mss = connection.endpoint.options().mss;
  while (packet->segments > 1) wire.send(split_segment(ledger_, *packet, mss), now, own_link);
  const Time done = wire.send(packet, now, own_link);
  if (has_data) connection.may_send_at = done - connection.most_ahead;
}

void IdealPeer::receive(Packet* frame) {
  if (frame->tcp) {
    receive_tcp(frame);
  } else {
    take_replies(*frame);
  }
}

void IdealPeer::receive_tcp(Packet* frame) {
  const Time now = engine_.now();
  Connection& tcp = connection(*frame->flow);
  TcpEndpoint& endpoint = tcp.endpoint;
  const bool quickack = config_.peer.quickack && frame->payload > 0;
  frame->truesize = 0;
  TcpArrivals arrivals;
  const TcpEvent event = endpoint.receive(now, frame, arrivals);
  if (event == TcpEvent::opened && !endpoint.options().connects) endpoint.handshake()->accept();
  if (event == TcpEvent::fin && !endpoint.options().connects) endpoint.handshake()->close();
  while (Packet* spent = arrivals.spent.pop()) ledger_.free(spent);
  for (const Packet* read = arrivals.readable.front(); read != nullptr; read = read->next) {
    endpoint.consume(now, read->payload, 0, read->message_count());
  }
  if (quickack) {
    endpoint.ack_now();
    push(tcp);
  }
  while (Packet* read = arrivals.readable.pop()) {
    if (read != frame) read->stamp(Stage::retransmit, now);  // It waited behind a hole.
    if (read->flow->to_backend) {
      take_requests(tcp, *read);
    } else {
      take_replies(*read);
    }
  }
  push(tcp);
}

void IdealPeer::take_replies(Packet& frame) {
  const PeerConfig& peer = config_.peer;
  if (peer.work == 0s || frame.messages == nullptr || frame.more_fragments ||
      !frame.flow->journey.round_trip) {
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

void IdealPeer::take_requests(Connection& backend, Packet& frame) {
  const AppConfig& app = config_.host.apps[config_.traffic[frame.flow->stream].app_index];
  for (Message* request = frame.messages; request != nullptr; request = request->next) {
    const double cv = app.backend_delay_cv;
    const Duration delay = scaled(app.backend_delay, cv == 0 ? 1 : lognormal_factor(random_, cv));
    backend.answered_at = std::max(engine_.now() + delay, backend.answered_at + Duration{1});
    if (!app.reply.entries.empty()) request->payload = draw_size(app.reply, random_);
    answers_.add(backend.answered_at, backend.order, *request);
  }
  ledger_.free(&frame);
}

void IdealPeer::answer(Message& request) {
  Connection& backend = connection(*request.flow->partner);
  request.stamp(Stage::backend, engine_.now());
  backend.endpoint.write(engine_.now(), request.payload, &request);
  push(backend);
}

void IdealPeer::on_alarm(Connection& connection) {
  const Time now = engine_.now();
  connection.alarm.rang(now);
  connection.awaits_link = connection.awaits_link && now < connection.may_send_at;
  connection.endpoint.on_timer(now);
  push(connection);
}

}  // namespace nicsim
