#include "host/world.hpp"

#include "host/partition.hpp"
#include "kernel/veth.hpp"
#include "socket/tcp/sock.hpp"

namespace nicsim {
namespace {

constexpr int kFlowsPerCheckIn = 1024;
constexpr int kFlowsSurveyed = 32;

std::deque<Link> make_links(Ledger& ledger, const Config& config) {
  std::deque<Link> links;
  for (const NicConfig& nic : config.host.nics) links.emplace_back(ledger, nic, config.link.delay);
  return links;
}

using TcpVotes = EnumArray<TcpLimit, int, kTcpLimits>;

/// Flows that have nothing to send have no vote.
void add_commonest(TcpSurvey& survey, const TcpVotes& votes) {
  const int* most = std::max_element(votes.begin() + 1, votes.end());
  for (std::size_t limit = 1; limit < kTcpLimits; ++limit) {
    survey[limit].add(&votes[limit] == most && *most > 0);
  }
}

}  // namespace

World::World(Config settled, Mode mode, OpenRecording open, int threads)
    : settings_(std::move(settled)),
      engine(mode),
      ledger(config.traffic, Time{config.run.warmup}),
      open_(std::move(open)),
      on_sent_([this](Message& message) { dispatcher(message.flow->stream).on_sent(message); }),
      links_(make_links(ledger, config)),
      islands_(config, ledger, mode == Mode::fast ? threads : 0),
      host_(engine, ledger, plan(config.host, false), true, islands_.all()) {
  add_peer();
  for (const Host* each : hosts()) std::ranges::copy(each->nics(), std::back_inserter(nics_));
  if (config.path.exists) add_path();
  for (int i = 0; i < std::ssize(config.traffic); ++i) add_stream(i);
}

Node::Plan World::plan(const HostConfig& settings, bool peer) {
  Node::Plan plan{.config = settings,
                  .seeds = {config.run.seed, peer ? "peer." : ""},
                  .on_sent = on_sent_,
                  .only_taps = config.embedded};
  for (Link& link : links_) {
    auto& cable = plan.cables.emplace_back();
    if (config.host.on_veth()) continue;
    cable.emplace(peer ? link.to_peer : link.to_host, peer ? link.to_host : link.to_peer,
                  config.link.buffer);
  }
  return plan;
}

void World::add_peer() {
  if (config.peer.model == PeerModel::ideal) {
    ideal_peer_.emplace(engine, ledger, config, links_, on_sent_);
  } else if (!config.host.on_veth()) {
    peer_ = &mirror_.emplace(engine, ledger, plan(config.mirror, true), false).root();
  } else {
    peer_ = &host_.add_node(plan(config.mirror, true));
    for (int i = 0; i < std::ssize(links_); ++i)
      Veth::pair(host_.root().netns.device(i), peer_->netns.device(i));
  }
}

void World::add_path() {
  Path& in = paths_.emplace_back(config.path, Random(config.run.seed, "path.in"));
  Path& out = paths_.emplace_back(config.path, Random(config.run.seed, "path.out"));
  for (Link& link : links_) {
    link.to_host.lead_through(in, engine);
    link.to_peer.lead_through(out, engine);
  }
}

void World::adopt(Flow& flow) {
  const TrafficConfig& traffic = config.traffic[flow.stream];
  Node& root = host_.root();
  flow.journey = {.exit = traffic.replied ? nullptr : &root.netns.device(traffic.out_nic_index),
                  .read_beyond_exit = traffic.host_sends && peer_ != nullptr,
                  .round_trip = traffic.replied};
  flow.encapsulation = static_cast<std::int16_t>(traffic.encapsulation);
  flow.mtu_cut = static_cast<std::int16_t>(traffic.mtu_cut);
  const AppConfig* app = traffic.app_index < 0 ? nullptr : &config.host.apps[traffic.app_index];
  flow.opaque = app != nullptr && app->network == Network::tun;
  root.adopt(flow, route_of(flow, false));
  if (ideal_peer_) {
    ideal_peer_->adopt(flow, traffic.tcp ? &tcp_[flow.stream].peer : nullptr);
    if (app != nullptr && app->kind == AppKind::proxy) add_backend(flow);
    return;
  }
  peer_->adopt(flow, route_of(flow, true));
}

Route World::route_of(const Flow& flow, bool at_peer) const {
  const TrafficConfig& traffic = config.traffic[flow.stream];
  const TcpEnds& tcp = (flow.to_backend ? backend_tcp_ : tcp_)[flow.stream];
  return {.device = traffic.nic_index,
          .out = at_peer ? traffic.nic_index : traffic.out_nic_index,
          .app = traffic.app_index,
          .queue = at_peer ? kAutoCount : traffic.queue,
          .action = traffic.action,
          .tcp = traffic.tcp,
          .answered = traffic.replied,
          .reversed = at_peer,
          .established = traffic.pattern != Pattern::pcap,
          .tcp_options = at_peer ? &tcp.peer : &tcp.host};
}

void World::add_backend(Flow& client) {
  Flow& flow = backends_.emplace_back(client);
  flow.first_hop = {};
  flow.hash = static_cast<std::uint32_t>(mix(client.hash));
  flow.tuple.bytes[1] ^= 1U;  // Another network.
  flow.to_backend = true;
  flow.partner = &client;
  client.partner = &flow;
  host_.root().adopt(flow, route_of(flow, false));
  ideal_peer_->adopt(flow, &backend_tcp_[flow.stream].peer);
}

void World::set_tcp_options(int stream) {
  if (!config.traffic[stream].tcp) return;
  TcpEnds& backend = backend_tcp_[stream] = tcp_[stream] = tcp_ends(config, config.traffic[stream]);
  backend.host.requests_per_connection = backend.peer.requests_per_connection = 0;
  std::swap(backend.host.connects, backend.peer.connects);
}

Recording World::recording_of(const TrafficConfig& traffic) const {
  return traffic.pattern == Pattern::pcap ? open_(traffic) : Recording{};
}

void World::add_stream(int index) {
  config.check_in();
  const TrafficConfig& traffic = config.traffic[index];
  tcp_.emplace_back();
  backend_tcp_.emplace_back();
  set_tcp_options(index);
  Stream& stream = streams_.emplace_back(config, index, recording_of(traffic), [this](Flow& flow) {
    if (flow.index % kFlowsPerCheckIn == kFlowsPerCheckIn - 1) config.check_in();
    adopt(flow);
  });
  // Made now, so that which thread gets a flow does not depend on when its first message comes.
  if (traffic.pattern != Pattern::pcap) stream.flow(traffic.flows - 1);

  Wire& wire = links_[traffic.nic_index].to_host;
  if (is_made_by_wire(config, traffic)) {
    wire.add_open_loop(stream);
    dispatchers_.emplace_back();
    return;
  }
  // TCP hears of a drop only from the host that dropped it, which has looked by then.
  if (!traffic.tcp) {
    wire.forbid_lazy_arrivals();
    links_[traffic.nic_index].to_peer.forbid_lazy_arrivals();
  }
  const bool from_call = config.host.on_veth() && !traffic.host_sends;
  Node* node = traffic.host_sends ? &host_.root() : peer_;
  Dispatcher::Sender sender = [node](Message* message) { node->send(message); };
  if (node == nullptr) sender = [&peer = *ideal_peer_](Message* message) { peer.send(message); };
  dispatchers_.push_back(std::make_unique<Dispatcher>(engine, ledger, stream, from_call, sender));
}

void World::run_until(Time time) {
  if (!islands_.all().empty()) islands_.run_until(time, host_.machine, nics_.front()->rx);
  engine.run_until(time);
  for (Nic* nic : nics_) nic->tx.catch_up();
  for (Nic* nic : nics_) nic->rx.catch_up();
}

void World::advance_to(Time time) {
  while (Watch* watch = watches.due_by(time)) {
    if (const Time next = watch->history.next(); next > Time{}) run_until(next);
    if (!after_warmup_) after_warmup_ = usage();
    watch->history.add(moment(watch->history));
    take_survey(watch->survey);
  }
  run_until(time);
}

const TcpSender& World::tcp_sender(int stream, int flow, bool at_peer) {
  Flow& which = streams_[stream].flow(flow);
  if (at_peer && ideal_peer_) return ideal_peer_->endpoint(which).sender();
  return TcpSock::at((at_peer ? *peer_ : host_.root()).socket_hop(which)).endpoint().sender();
}

void World::take_survey(Survey& survey) {
  survey.host.add(host_.root(), true);
  if (peer_ != nullptr) survey.peer.add(*peer_, mirror_.has_value());
  survey.host_tcp.resize(streams_.size());
  survey.peer_tcp.resize(streams_.size());
  for (Stream& stream : streams_) {
    if (!stream.traffic.tcp) continue;
    TcpVotes at_host{};
    TcpVotes at_peer{};
    for (int i = 0; i < std::min<int>(std::ssize(stream.flows()), kFlowsSurveyed); ++i) {
      ++at_host[tcp_sender(stream.index, i, false).limit(engine.now())];
      ++at_peer[tcp_sender(stream.index, i, true).limit(engine.now())];
    }
    add_commonest(survey.host_tcp[stream.index], at_host);
    add_commonest(survey.peer_tcp[stream.index], at_peer);
  }
}

Moment World::moment(const History& history) const {
  Moment moment{.at = engine.now(), .interrupts = host_.machine.counters[Counter::interrupts]};
  for (int id = 0; id < config.host.cpu.cores; ++id) {
    moment.idle += host_.machine.cpu(id).times()[CpuMode::idle] / config.host.cpu.cores;
  }
  for (const Stream& stream : streams_) {
    // The wire makes its own messages only as they arrive.
    const Duration late = dispatchers_[stream.index] ? 0s : config.link.delay;
    moment.streams.push_back(history.progress(ledger.tally(stream.index), stream.traffic,
                                              stream.schedule, moment.at - late));
  }
  return moment;
}

}  // namespace nicsim
