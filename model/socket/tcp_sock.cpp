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

TcpSock::TcpSock(TcpSockets& set, Flow& flow, Hop& hop, Duration retry)
    : set_(set),
      machine_(set.machine_),
      hop_(hop),
      retry_(retry),
      endpoint_(flow, *this, mss_for(hop.out->config.mtu), machine_.kernel.tcp_cwnd, set.window_),
      goal_(size_goal_for(hop.out->config)),
      tx_queue_(hop.out->pick_tx_queue(set.thread_.cpu().id(), flow)) {}

bool TcpSock::sndbuf_full() const { return endpoint_.unacked() >= set_.sndbuf_; }

Task<> TcpSock::pin(Thread& thread, int bytes, bool copied) {
  if (!errors_) errors_ = std::make_unique<ErrorQueue>(machine_);
  const std::int64_t start = endpoint_.write_seq();
  return errors_->open(thread, start + bytes, copied, start > endpoint_.snd_nxt());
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
    }
    machine_.stamp(*packet, Stage::send_wait);
    co_await cpu.spend(tcp_transmit_time(cpu, *packet));
    machine_.stamp(*packet, Stage::headers);
    co_await cpu.spend(Step::netfilter);
    machine_.stamp(*packet, Stage::netfilter);
    co_await hop_.out->queue_xmit(cpu, packet);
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

void TcpSock::on_loss() { endpoint_.on_loss(machine_.now() + retry_, set_.alarms_, *this); }

void TcpSock::on_alarm() {
  if (!endpoint_.on_probe_alarm(machine_.now())) {
    if (!endpoint_.on_ack_alarm(machine_.now(), set_.alarms_, *this)) return;
    ++machine_.counters[Counter::tcp_delayed_acks];
  }
  set_.stack_.softnet(set_.thread_.cpu()).defer_from_timer(*this);
}

TcpSockets::TcpSockets(const Netns& netns, const AppConfig& app, const Thread& thread)
    : StreamReader(netns.machine, app.socket == SocketKind::io_uring_zcrx),
      stack_(netns.stack),
      thread_(thread),
      window_(window_for(netns.config.kernel, app)),
      sndbuf_(effective_sndbuf(netns.config.kernel, app)),
      rfs_(netns.config.kernel.rfs),
      buffers_{.total = app.umem_frames},
      alarms_(machine_.engine, [](TcpSock& sock) { sock.on_alarm(); }) {}

void TcpSockets::provide_buffers(QueueDriver& queue) {
  stocked_queue_ = &queue;
  queue.use_buffers(buffers_);
}

Duration TcpSockets::enqueue(Cpu& cpu, Packet* packet) {
  TcpSock& sock = TcpSock::at(packet->hop());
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
  TcpSock::Inbox& inbox = *readable_.pop();
  const auto [time, bytes, buffers] = read_stream(cpu, inbox.packets, batch, out);
  buffers_being_read_ += buffers;
  if (rfs_) inbox.sock->hop_.steer_cpu = cpu.id();  // sock_rps_record_flow
  if (!inbox.packets.empty()) readable_.push(&inbox);
  ready_ = readable_.size();
  inbox.sock->endpoint_.consume(bytes);
  if (inbox.sock->endpoint_.must_ack()) stack_.softnet(cpu).defer(*inbox.sock);
  return time;
}

void TcpSockets::release(int /*packets*/) {
  buffers_.held -= std::exchange(buffers_being_read_, 0);
  if (stocked_queue_ != nullptr) stocked_queue_->spinners.poke();
}

}  // namespace nicsim
