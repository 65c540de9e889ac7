#include "run/embedded/outside_stack.hpp"

#include <boost/endian/conversion.hpp>

#include "kernel/skb.hpp"
#include "packet/framing.hpp"

namespace nicsim {
namespace {

using Protocol = EmbeddedHost::Protocol;
using Fragment = EmbeddedHost::Fragment;

Tuple tuple_of(const EmbeddedHost::Frame& frame) {
  const bool whole = frame.fragment == Fragment::none;
  Tuple tuple{.address_size = static_cast<std::uint8_t>(frame.ipv6 ? 16 : 4),
              .has_ports = whole && frame.protocol != Protocol::other,
              .tcp = whole && frame.protocol == Protocol::tcp};
  std::uint8_t* end = std::copy_n(frame.source.data(), tuple.address_size, tuple.bytes.data());
  end = std::copy_n(frame.destination.data(), tuple.address_size, end);
  if (tuple.has_ports) {
    boost::endian::store_big_u16(end, frame.source_port);
    boost::endian::store_big_u16(end + 2, frame.destination_port);
  }
  return tuple;
}

}  // namespace

/// A thread's send calls. Its outbox has only their messages, so their packets wait here.
class OutsideStack::Calls final : public Sender {
 public:
  Calls(const Caller& caller, OutsideStack& stack, PacketQueue& waiting)
      : Sender(caller), stack_(stack), waiting_(waiting), udp_(make_udp_sender(caller)) {}

  Task<> send(Thread& thread, PacketQueue& packets) override {
    PacketQueue datagrams;
    while (Packet* draft = packets.pop()) {
      machine_.ledger.free(draft);
      Packet* call = waiting_.pop();
      if (!call->tcp && !call->fragment) {
        datagrams.push(call);
        continue;
      }
      if (!datagrams.empty()) co_await udp_->send(thread, datagrams);
      if (call->tcp) {
        co_await stack_.write_stream(thread, call);
        continue;
      }
      // Its datagram's first fragment has paid for the call.
      co_await thread.cpu().spend(thread.cpu().time_for(Step::copy, call->payload));
      machine_.stamp(*call, Stage::copy);
      Connection& connection = stack_.connections_[call->flow->index];
      connection.output.push(call);
      Cpu& cpu = thread.cpu();
      cpu.local_bh_disable();
      co_await stack_.push(cpu, connection);
      co_await cpu.local_bh_enable();
    }
    if (!datagrams.empty()) co_await udp_->send(thread, datagrams);
  }

 private:
  OutsideStack& stack_;
  PacketQueue& waiting_;
  std::unique_ptr<Sender> udp_;
};

struct OutsideStack::AppThread {
  AppThread(OutsideStack& stack, const Caller& caller)
      : thread(make_thread(caller)),
        sockets(stack.machine_, caller.app),
        worker(caller, *thread, sockets, [](const Message& /*sent*/) {}) {
    worker.send_with(std::make_unique<Calls>(caller, stack, calls));
  }

  std::unique_ptr<Thread> thread;
  ThreadSockets sockets;
  PacketQueue calls;
  Worker worker;
};

OutsideStack::OutsideStack(World& world, std::vector<TrafficConfig> rules,
                           EmbeddedHost::Outside& outside)
    : world_(world),
      node_(world.host().root()),
      stack_(node_.netns.stack),
      machine_(stack_.machine),
      ledger_(world.ledger),
      outside_(outside),
      rules_(std::move(rules)),
      hash_seed_(flow_hash_seed(world.config)),
      threads_(rules_.size()),
      sockets_dealt_(rules_.size()),
      timer_(world.engine, EventClass::traffic, this, Timer::Calls<&OutsideStack::on_timer>{}) {
  node_.netns.protocols = this;
  for (int app = 0; const AppConfig& config : machine_.config.apps) {
    const bool has_sockets = config.socket == SocketKind::udp && config.kind != AppKind::compute;
    for (int i = 0; has_sockets && i < std::ssize(config.cpus); ++i) {
      threads_[app].push_back(
          std::make_unique<AppThread>(*this, Caller{node_.netns, config, app, i}));
    }
    ++app;
  }
  for (int port = 0; port < std::ssize(machine_.config.nics); ++port) {
    node_.nic(port)->tx.hand_frames_to(
        [this](const Packet& frame) { outside_.on_transmit(release(*frame.messages)); });
  }

  ledger_.observe_all([this](const Message& message, Time /*when*/, bool lost) {
    if (lost) {
      outside_.on_drop(release(message), kPlaceNames.at(static_cast<std::size_t>(message.lost_in)));
    } else if (message.flow->stream == kRx && !consuming_) {
      outside_.on_read(release(message));
    }
  });
}

OutsideStack::~OutsideStack() = default;

void OutsideStack::hold(Held& held, Time at) {
  if (held.count++ == 0 || at < held.since) held.since = at;
}

OutsideStack::Token OutsideStack::release(const Message& message) {
  --(message.flow->stream == kTx ? sending_ : others_).count;
  return message.token;
}

// The outside pays for each deadline, so steps that cannot lead to a callback yet are left to be
// caught up with: all of them while no token is held, and most of a send, thanks to the time
// between a doorbell and the first bit.
Time OutsideStack::next_callback() const {
  constexpr int kTooFewToDrop = 4;
  const Time step = world_.engine.next_deadline();
  Time time = others_.count > 0 ? std::max(step, others_.since) : kNever;
  if (sending_.count == 0) return time;
  const Time next = std::max(step, sending_.since);
  if (sending_.count > kTooFewToDrop) return std::min(time, next);
  for (int port = 0; const NicConfig& nic : machine_.config.nics) {
    time = std::min(time, node_.nic(port++)->tx.next_start());
    if (next < time - nic.tx_latency) time = next + nic.tx_latency;
  }
  return time;
}

int OutsideStack::open(bool tcp, int app) {
  const AppConfig& config = machine_.config.apps[app];
  const auto& threads = threads_[app];
  Endpoint& endpoint = endpoints_.emplace_back(Endpoint{.tcp = tcp, .app = app});
  const bool spread = config.reuseport && !tcp;
  const std::size_t first = spread ? 0 : sockets_dealt_[app]++ % threads.size();
  for (std::size_t i = first; i < (spread ? threads.size() : first + 1); ++i) {
    Share& share = shares_.emplace_back(*threads[i]);
    if (!tcp) share.inbox.datagrams.emplace(machine_, config);
    endpoint.shares.push_back(&share);
  }
  return sockets() - 1;
}

void OutsideStack::bind(int socket, std::uint16_t port, bool ipv6) {
  Endpoint& endpoint = endpoints_[socket];
  const auto old = bound_.find(std::exchange(endpoint.bound, {port, ipv6}));
  if (old != bound_.end() && old->second == &endpoint) bound_.erase(old);
  if (port != 0) bound_[endpoint.bound] = &endpoint;
}

OutsideStack::Connection& OutsideStack::connection_of(const Frame& frame, bool sent) {
  const Tuple tuple = sent ? tuple_of(frame).reversed() : tuple_of(frame);
  Connection*& known = by_tuple_[{frame.port, tuple}];
  if (known != nullptr) return *known;
  Connection& connection = *(known = &connections_.emplace_back(*this));
  connection.port = frame.port;
  NetDevice* device = &node_.netns.device(frame.port);
  connection.in = {.first_hop = {.device = device, .out = device},
                   .stream = kRx,
                   .index = static_cast<int>(connections_.size()) - 1,
                   .hash = flow_hash(hash_seed_, tuple),
                   .journey = {.exit = device},
                   .segments_are_messages = true,
                   .tuple = tuple};
  connection.out = connection.in;
  connection.out.stream = kTx;
  assign(connection, nullptr);
  return connection;
}

void OutsideStack::assign(Connection& connection, const Endpoint* endpoint) {
  Flow& flow = connection.in;
  connection.endpoint = endpoint;
  connection.share = endpoint == nullptr
                         ? nullptr
                         : endpoint->shares[reuseport_choice(flow, endpoint->shares.size())];
  Route route{.device = connection.port, .tcp = flow.tuple.tcp};
  if (endpoint != nullptr) {
    route.app = endpoint->app;
    const int queue = rules_[route.app].queue;
    if (queue < machine_.config.nics[connection.port].queues) route.queue = queue;
  }
  node_.steer(flow, flow.first_hop, route,
              endpoint == nullptr ? nullptr : &connection.share->thread.worker.thread());
}

Packet* OutsideStack::new_packet(Time at, Flow& flow, const Frame& frame) {
  hold(flow.stream == kTx ? sending_ : others_, at);
  Packet* packet = ledger_.new_datagram(ledger_.open(flow, frame.payload, at, at));
  packet->messages->token = frame.token;
  packet->messages->end_seq = std::int64_t{frame.seq} + frame.payload;
  packet->length = frame.length;
  packet->tcp = flow.tuple.tcp;
  packet->seq = frame.seq;
  packet->ack = frame.ack;
  packet->push = frame.push;
  return packet;
}

void OutsideStack::arrive(Time at, const Frame& frame) {
  Connection& connection = connection_of(frame, false);
  const Endpoint* endpoint = frame.transit ? nullptr : connection.endpoint;
  const bool datagram = connection.in.tuple.has_ports && !connection.in.tuple.tcp && !frame.transit;
  if (datagram && (endpoint == nullptr || endpoint->bound.first != frame.destination_port)) {
    const auto found = bound_.find({frame.destination_port, frame.ipv6});
    endpoint = found == bound_.end() ? nullptr : found->second;
  }
  if (std::exchange(connection.transit, frame.transit) != frame.transit ||
      endpoint != connection.endpoint) {
    assign(connection, endpoint);
  }
  Packet* packet = new_packet(at, connection.in, frame);
  packet->fragment = frame.fragment != Fragment::none;
  world_.link(frame.port).to_host.carry(packet, at);
}

Task<> OutsideStack::receive(Cpu& cpu, Packet* packet) {
  co_await cpu.spend(protocol_time(cpu, *packet));
  machine_.stamp(*packet, Stage::stack);
  Connections to_push;
  co_await cpu.spend(call_protocol(cpu, packet, to_push));
  co_await push_all(cpu, to_push);
}

Duration OutsideStack::protocol_time(Cpu& cpu, Packet& packet) {
  const Connection& connection = connections_[packet.flow->index];
  const Duration time = ip_receive_time(cpu, packet);
  if (connection.transit) return time;
  if (packet.fragment) {
    ++machine_.counters[Counter::reasm_reqds];
    return time + cpu.draw(Step::defrag);
  }
  if (packet.tcp) return time + tcp_receive_time(cpu, packet);
  Share* share = connection.share;
  if (share == nullptr) return time;
  return time + share->thread.sockets.select(share->inbox).admit(cpu, packet);
}

// The frames that GRO merged go to the protocol one by one, and to the socket as one again.
Duration OutsideStack::call_protocol(Cpu& cpu, Packet* packet, Connections& to_push) {
  while (Message* message = packet->messages) {
    packet->messages = std::exchange(message->next, nullptr);
    context_ = {.to_push = &to_push, .received = packet, .message = message};
    outside_.on_protocol(release(*message));
    Packet consumed{.messages = std::exchange(context_, {}).message};
    consuming_ = true;
    ledger_.deliver(consumed, machine_.now());
    consuming_ = false;
  }
  Duration time{};
  Napi& napi = packet->device->queue(packet->queue).napi;
  for (const auto& [share, data] : delivered_) {
    ThreadSockets& sockets = share->thread.sockets.select(share->inbox);
    if (packet->fragment) time += sockets.admit(cpu, *data);
    sockets.note_napi(napi);
    time += sockets.enqueue(cpu, data);
  }
  delivered_.clear();
  return time + consume_skb(cpu, packet);
}

void OutsideStack::deliver(int socket, int bytes, Token token) {
  const Time now = machine_.now();
  Packet& received = *context_.received;
  Connection& connection = connections_[received.flow->index];
  const Endpoint& endpoint = endpoints_[socket];
  if (connection.endpoint != &endpoint) assign(connection, &endpoint);

  Message* message = std::exchange(context_.message, nullptr);
  if (message == nullptr) message = ledger_.open(connection.in, bytes, now, now);
  message->payload = bytes;
  message->token = token;
  hold(others_, now);

  if (!endpoint.tcp || delivered_.empty() || delivered_.back().first != connection.share ||
      delivered_.back().second->payload > kMostBytes - bytes) {
    Packet* data = ledger_.clone(received);
    received.alloc_cpu = -1;
    data->payload = 0;
    data->segments = 1;
    data->tcp = endpoint.tcp;
    const int mtu = machine_.config.nics[connection.port].mtu;
    if (data->fragment) data->truesize *= 1 + (bytes / mtu);  // It keeps every fragment's buffer.
    delivered_.emplace_back(connection.share, data);
  }
  Packet& data = *delivered_.back().second;
  data.payload += bytes;
  Message** end = &data.messages;
  while (*end != nullptr) end = &(*end)->next;
  *end = message;
}

Packet* OutsideStack::new_output(Time at, Connection& connection, const Frame& frame,
                                 bool forwarded) {
  const Endpoint* endpoint = forwarded ? nullptr : connection.endpoint;
  const TrafficConfig* rule = endpoint == nullptr ? nullptr : &rules_[endpoint->app];
  connection.out.priority =
      frame.priority != 0 || rule == nullptr ? frame.priority : rule->priority;
  connection.out.htb_class = rule == nullptr ? -1 : rule->htb_class_index;
  return new_packet(at, connection.out, frame);
}

void OutsideStack::send(Time at, const Frame& frame) {
  Connection& connection = connection_of(frame, true);
  if (context_.writer != nullptr && connection.in.tuple.tcp &&
      connection.endpoint != context_.writer) {
    assign(connection, context_.writer);
  }
  Packet* cause = context_.received;
  const bool forwarded = cause != nullptr && connections_[cause->flow->index].transit;
  Packet* packet = new_output(at, connection, frame, forwarded);
  if (forwarded) {  // It leaves in the buffer that it came in.
    packet->alloc_cpu = std::exchange(cause->alloc_cpu, -1);
    packet->forwarded = true;
    packet->device = cause->device;
    packet->cpu = cause->cpu;
    packet->queue = cause->queue;
  }

  packet->time = at;
  connection.later.push(packet);
  if (context_.to_push == nullptr) {
    submit({.at = at, .connection = &connection});
    return;
  }
  queue_output(connection, kNever);  // What was sent earlier goes first, whatever its time.
  if (!std::exchange(connection.entry.listed, true)) context_.to_push->push(&connection.entry);
}

void OutsideStack::queue_output(Connection& connection, Time until) {
  const NicConfig& nic = machine_.config.nics[connection.port];
  while (!connection.later.empty() && connection.later.front()->time <= until) {
    Packet* packet = connection.later.pop();
    Packet* last = connection.output.back();
    if (last != nullptr && (nic.tso || nic.gso) && can_merge(*last, *packet)) {
      merge(ledger_, *last, packet);
    } else {
      connection.output.push(packet);
    }
  }
}

Task<> OutsideStack::push_all(Cpu& cpu, Connections& connections) {
  while (Connection::Entry* entry = connections.pop()) {
    entry->listed = false;
    co_await push(cpu, *entry->connection);
  }
}

Task<> OutsideStack::push(Cpu& cpu, Connection& connection) {
  if (std::exchange(connection.pushing, true)) co_return;  // That CPU will see what is new.
  NetDevice& device = node_.netns.device(connection.port);
  while (Packet* packet = connection.output.pop()) {
    machine_.stamp(*packet, Stage::send_wait);
    if (packet->forwarded) {
      co_await stack_.ip_forward(cpu, packet, device);
      continue;
    }
    packet->queue = device.pick_tx_queue(cpu.id(), connection.out);
    Duration time{};
    if (packet->tcp) {
      if (connection.tcp_queue < 0) connection.tcp_queue = packet->queue;
      packet->queue = connection.tcp_queue;
      time = tcp_transmit_time(cpu, *packet);
    } else {
      time = cpu.draw(Step::udp_tx);
      time += alloc_skb(cpu, *packet);
    }
    co_await cpu.spend(time);
    machine_.stamp(*packet, Stage::headers);
    co_await cpu.spend(Step::netfilter);
    machine_.stamp(*packet, Stage::netfilter);
    co_await device.queue_xmit(cpu, packet);
  }
  connection.pushing = false;
}

void OutsideStack::send_datagram(Time at, int socket, const Frame& frame) {
  Connection& connection = connection_of(frame, true);
  if (connection.endpoint != &endpoints_[socket]) assign(connection, &endpoints_[socket]);
  Packet* call = new_output(at, connection, frame, false);
  call->tcp = false;
  call->fragment = frame.fragment == Fragment::later;
  submit({.at = at, .thread = &connection.share->thread, .call = call});
}

void OutsideStack::write(Time at, int socket, int bytes, Token token) {
  hold(others_, at);
  Message* message = writes_.take();
  *message = {.flow = &no_flow_, .sequence = socket, .payload = bytes};
  message->token = token;
  Packet* call = ledger_.new_datagram(message);
  call->tcp = true;
  submit({.at = at, .thread = &endpoints_[socket].shares[0]->thread, .call = call});
}

Task<> OutsideStack::write_stream(Thread& thread, Packet* call) {
  Message* message = call->messages;
  ledger_.free(call);
  co_await thread.cpu().spend(Step::syscall);
  co_await thread.cpu().spend(Step::send);
  co_await thread.cpu().spend(thread.cpu().time_for(Step::copy, message->payload));
  Connections to_push;
  context_ = {.to_push = &to_push, .writer = &endpoints_[message->sequence]};
  outside_.on_written(release(*message));
  context_ = {};
  writes_.give_back(message);
  Cpu& cpu = thread.cpu();
  cpu.local_bh_disable();
  co_await push_all(cpu, to_push);
  co_await cpu.local_bh_enable();
}

void OutsideStack::submit(Input input) {
  // A thread that has just read must find its reply at once, or it would go on to wait.
  if (inputs_.empty() && input.at == machine_.now()) {
    apply(input);
    return;
  }
  inputs_.push(&(*input_pool_.take() = input));
  timer_.set(inputs_.front()->at);
}

void OutsideStack::on_timer() {
  while (!inputs_.empty() && inputs_.front()->at <= machine_.now()) {
    Input* input = inputs_.pop();
    apply(*input);
    input_pool_.give_back(input);
  }
  if (!inputs_.empty()) timer_.set(inputs_.front()->at);
}

void OutsideStack::apply(const Input& input) {
  if (input.thread != nullptr) {
    input.thread->calls.push(input.call);
    input.thread->worker.post(input.call->messages);
    return;
  }
  Connection& connection = *input.connection;
  queue_output(connection, machine_.now());
  if (connection.output.empty()) return;
  const int queue = connection.in.first_hop.queue;
  const Cpu& cpu = connection.share != nullptr
                       ? connection.share->thread.worker.thread().cpu()
                       : *node_.nic(connection.port)->rx.queue(queue).irq_cpu;
  stack_.softnet(cpu).defer_from_timer(connection);
}

}  // namespace nicsim
