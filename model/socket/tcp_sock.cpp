#include "socket/tcp_sock.hpp"

#include "kernel/skb.hpp"

namespace nicsim {
namespace {

/// A real client reads while it writes. Ours has one thread for both, so a window that could close
/// would deadlock it with a server that is writing too.
std::int64_t window_for(const KernelConfig& kernel, const AppConfig& app) {
  return app.kind == AppKind::client ? 1LL << 40 : effective_rcvbuf(kernel, app) / 2;
}

int size_goal_for(const NicConfig& nic) {
  const int mss = mss_for(nic.mtu);
  return nic.tso || nic.gso ? (kMaxMerged - kTcpHeaders) / mss * mss : mss;
}

}  // namespace

TcpSock::TcpSock(TcpSockets& set, Flow& flow)
    : set_(set),
      machine_(set.machine_),
      device_(set.stack_.device(flow.traffic->nic_index)),
      endpoint_(flow, machine_.side, mss_for(device_.nic.config.mtu), machine_.kernel.tcp_cwnd,
                set.window_),
      goal_(size_goal_for(device_.nic.config)),
      tx_queue_(device_.pick_tx_queue(set.cpu_.id(), flow)) {}

bool TcpSock::sndbuf_full() const { return endpoint_.unacked() >= set_.sndbuf_; }

Task<> TcpSock::pin(Thread& thread, int bytes, bool copied) {
  if (!errors_) errors_ = std::make_unique<ErrorQueue>(machine_);
  const std::int64_t start = endpoint_.write_seq();
  return errors_->open(thread.cpu(), thread, start + bytes, copied, start > endpoint_.snd_nxt());
}

// tcp_small_queue_check: two packets, or about a millisecond at the connection's rate.
bool TcpSock::small_queue_full(int truesize) const {
  if (!machine_.kernel.has_tcp_small_queues()) return false;
  const double limit = std::min<double>(std::max<double>(2.0 * truesize, bytes_per_s_ / 1024),
                                        machine_.kernel.tcp_limit_output_bytes);
  return static_cast<double>(below_tcp_) > limit;
}

Task<> TcpSock::push(Cpu& cpu) {
  if (std::exchange(pushing_, true)) co_return;  // That CPU will see what is new.
  const CostConfig& costs = machine_.costs;
  for (;;) {
    int payload = endpoint_.sendable(goal_);
    if (payload > 0 && small_queue_full(payload + allocated_truesize(0))) {
      machine_.counters[Counter::tcp_tsq_throttled] += static_cast<int>(!throttled_);
      throttled_ = true;
      payload = 0;
    }
    if (payload == 0 && !endpoint_.must_ack()) break;

    Packet* packet = endpoint_.make_packet(machine_.ledger, payload);
    packet->queue = tx_queue_;
    if (payload > 0) {
      packet->owner = this;
      packet->truesize = payload + allocated_truesize(0);
      below_tcp_ += packet->truesize;
    } else {
      ++machine_.counters[Counter::tcp_pure_acks];
    }
    machine_.stamp(*packet, Stage::send_wait);
    const Duration time = cpu.draw(payload > 0 ? costs.tcp_tx : costs.tcp_ack);
    co_await cpu.spend(time + alloc_skb(cpu, *packet));
    machine_.stamp(*packet, Stage::headers);
    co_await cpu.spend(costs.netfilter);
    machine_.stamp(*packet, Stage::netfilter);
    co_await device_.queue_xmit(cpu, packet);
  }
  pushing_ = false;
}

Duration TcpSock::on_freed(Cpu& cpu, int truesize) {
  below_tcp_ -= truesize;
  if (std::exchange(throttled_, false)) set_.stack_.softnet(cpu).defer(*this);
  return 0s;
}

Duration TcpSock::on_packet(Cpu& cpu, const Packet& packet) {
  const Time now = machine_.now();
  endpoint_.receive(packet);
  endpoint_.delay_ack(now + machine_.kernel.tcp_delack, set_.alarms_, *this);
  if (endpoint_.snd_una() > round_trip_.until_acked && now > round_trip_.since) {
    bytes_per_s_ = static_cast<double>(endpoint_.snd_una() - round_trip_.acked_before) /
                   to_seconds(now - round_trip_.since);
    round_trip_ = {endpoint_.snd_nxt(), endpoint_.snd_una(), now};
  }
  const Duration time = errors_ ? errors_->complete_to(cpu, endpoint_.snd_una()) : 0s;
  // A writer wakes when a third of the buffer is free.
  return 3 * endpoint_.unacked() <= 2 * set_.sndbuf_ ? time + writers.wake_one(cpu) : time;
}

void TcpSock::on_loss() { endpoint_.on_loss(machine_.now(), set_.alarms_, *this); }

void TcpSock::on_alarm() {
  if (!endpoint_.on_probe_alarm(machine_.now())) {
    if (!endpoint_.on_ack_alarm(machine_.now(), set_.alarms_, *this)) return;
    ++machine_.counters[Counter::tcp_delayed_acks];
  }
  set_.stack_.softnet(set_.cpu_).defer_from_timer(*this);
}

TcpSockets::TcpSockets(Stack& stack, const AppConfig& app, Cpu& cpu)
    : Socket(stack.machine, false),
      stack_(stack),
      cpu_(cpu),
      window_(window_for(machine_.kernel, app)),
      sndbuf_(effective_sndbuf(machine_.kernel, app)),
      zero_copy_(app.socket == SocketKind::io_uring_zcrx),
      buffers_{.total = app.umem_frames},
      alarms_(machine_.engine, [](TcpSock& sock) { sock.on_alarm(); }) {}

void TcpSockets::provide_buffers(NicQueue& queue) {
  stocked_queue_ = &queue;
  queue.rx.stock_from(buffers_);
}

Duration TcpSockets::admit(Cpu& cpu, const Packet& packet) {
  return cpu.draw(packet.payload > 0 ? machine_.costs.tcp_rx : machine_.costs.tcp_ack);
}

Duration TcpSockets::enqueue(Cpu& cpu, Packet* packet) {
  TcpSock& sock = *packet->flow->ends[machine_.side].tcp;
  const Duration time = sock.on_packet(cpu, *packet);
  if (packet->payload == 0) return time + consume_skb(cpu, packet);
  if (sock.inbox_.packets.empty()) readable_.push(&sock.inbox_);
  ready_ = readable_.size();
  sock.inbox_.packets.push(packet);
  ++waiting_;
  buffers_.held += packet->descriptors;
  return time + readers.wake_one(cpu);
}

Duration TcpSockets::read(Cpu& cpu, int batch, PacketQueue& out) {
  const CostConfig& costs = machine_.costs;
  TcpSock::Inbox& inbox = *readable_.pop();
  Duration time{};
  int bytes = 0;
  while (batch > 0 && bytes < kTcpReadBytes && !inbox.packets.empty()) {
    time += cache_penalty(cpu, waiting_--);
    Packet* packet = inbox.packets.pop();
    out.push(packet);
    bytes += packet->payload;
    batch -= static_cast<int>(packet->messages != nullptr);
    buffers_being_read_ += packet->descriptors;
    time += cpu.draw(costs.recv) + (zero_copy_ ? costs.zcrx.times(packet->descriptors)
                                               : costs.copy.times(packet->payload));
    time += cpu.fetch_from(packet->cpu);
    time += release_skb(cpu, *packet);
  }
  if (!inbox.packets.empty()) readable_.push(&inbox);
  ready_ = readable_.size();
  inbox.sock->endpoint_.consume(bytes);
  if (inbox.sock->endpoint_.must_ack()) stack_.softnet(cpu).defer(*inbox.sock);
  return time;
}

void TcpSockets::release(int /*packets*/) {
  buffers_.held -= std::exchange(buffers_being_read_, 0);
  if (stocked_queue_ != nullptr) stocked_queue_->poke_spinners();
}

}  // namespace nicsim
