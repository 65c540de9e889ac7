#include "socket/tcp/sock.hpp"

#include "kernel/skb.hpp"

namespace nicsim {

TcpSock::TcpSock(TcpSockets& set, Flow& flow, Hop& hop, const TcpOptions& options)
    : set_(set),
      machine_(set.machine_),
      flow_(flow),
      hop_(hop),
      endpoint_(set.context_, options, flow, set.listener_),
      timer_cpu_(&set.thread_.cpu()),
      tx_queue_(hop.out->pick_tx_queue(timer_cpu_->id(), flow)) {}

Duration TcpSock::connect_time(Cpu& cpu) const {
  const Handshake* handshake = endpoint_.handshake();
  if (handshake == nullptr || !endpoint_.options().connects || !handshake->needs_connect())
    return {};
  ++set_.opened_;
  const Duration time = cpu.draw(Step::tcp_connect);
  return time + cpu.draw(Step::tcp_close);
}

Task<> TcpSock::pin(Thread& thread, int bytes, bool copied) {
  if (!errors_) errors_ = std::make_unique<ErrorQueue>(machine_, set_.spins_);
  const TcpSender& sender = endpoint_.sender();
  return errors_->open(thread, sender.write_seq() + bytes, copied,
                       sender.write_seq() > sender.state().snd_nxt);
}

Task<> TcpSock::push(Cpu& cpu) {
  if (std::exchange(pushing_, true)) co_return;  // That CPU will see what is new.
  while (Packet* packet = endpoint_.output(machine_.now())) {
    packet->queue = tx_queue_;
    if (packet->payload > 0) {
      packet->owner = this;
      packet->truesize = tcp_truesize(packet->payload);
      last_sent_seq_ = packet->seq;
    }
    machine_.stamp(*packet, Stage::send_wait);
    co_await cpu.spend(tcp_transmit_time(cpu, *packet));
    machine_.stamp(*packet, Stage::headers);
    co_await cpu.spend(output_hooks_time(cpu, hop_.out->netns));
    machine_.stamp(*packet, Stage::netfilter);
    co_await hop_.out->queue_xmit(cpu, packet);
  }
  pushing_ = false;
  timer_cpu_ = &cpu;
  set_alarms();
}

// tcp_wfree
Duration TcpSock::on_freed(Cpu& cpu, int truesize) {
  endpoint_.sender().on_freed(truesize);
  if (!pushing_ && has_output()) set_.stack_.softnet(cpu).defer(*this);
  return 0s;
}

// A shaper that has cut a packet up reports success, whatever it did with the pieces.
void TcpSock::on_refused(const Packet& packet) {
  if (packet.seq == last_sent_seq_) endpoint_.sender().on_refused(machine_.now(), packet);
}

Duration TcpSock::after_ack(Cpu& cpu) {
  TcpSender& sender = endpoint_.sender();
  const Duration time = errors_ ? errors_->complete_to(cpu, sender.state().snd_una) : 0s;
  return sender.wakes_writer() ? time + writers.wake_one(cpu) : time;
}

void TcpSock::set_alarms() {
  alarm_.follow(endpoint_, machine_.now(), set_.alarms_, flow_.index, *this);
}

void TcpSock::on_alarm() {
  alarm_.rang(machine_.now());
  if (endpoint_.on_timer(machine_.now())) set_.stack_.softnet(*timer_cpu_).defer_from_timer(*this);
  set_alarms();
}

TcpSockets::TcpSockets(const Netns& netns, const AppConfig& app, const Thread& thread,
                       Listener& listener)
    : StreamReader(netns.machine, app.socket == SocketKind::io_uring_zcrx),
      stack_(netns.stack),
      thread_(thread),
      listener_(listener),
      context_{machine_.ledger, machine_.counters, netns.random("tcp." + thread.name())},
      rfs_(netns.config.kernel.rfs),
      spins_(app.msg_dontwait),
      buffers_{.total = app.umem_frames},
      alarms_(machine_.engine, [](TcpSock& sock) { sock.on_alarm(); }) {}

void TcpSockets::reconfigure() {
  rfs_ = machine_.kernel.rfs;
  for (TcpSock& sock : socks_) sock.endpoint_.reconfigure();
}

void TcpSockets::provide_buffers(QueueDriver& queue) {
  stocked_queue_ = &queue;
  queue.use_buffers(buffers_);
}

Duration TcpSockets::enqueue(Cpu& cpu, Packet* packet) {
  TcpSock& sock = TcpSock::at(packet->hop());
  TcpSock::Inbox& inbox = sock.inbox_;
  const bool was_empty = inbox.empty();
  TcpArrivals arrivals;
  const TcpEvent event = sock.endpoint_.receive(machine_.now(), packet, arrivals);
  if (event == TcpEvent::overflow) [[unlikely]]
    return drop_skb(cpu, packet, Place::socket, Counter::listen_overflows);

  Duration time = sock.after_ack(cpu);
  if (event != TcpEvent::none) time += on_event(cpu, sock, event);
  if (arrivals.out_of_order) time += cpu.draw(Step::tcp_ofo);
  while (Packet* spent = arrivals.spent.pop()) time += consume_skb(cpu, spent);
  if (!sock.has_output()) {
    sock.timer_cpu_ = &cpu;
    sock.set_alarms();
  }

  const bool has_news = !arrivals.readable.empty() || (was_empty && !inbox.empty());
  if (!has_news) return time;
  for (const Packet* each = arrivals.readable.front(); each != nullptr; each = each->next) {
    if (each != packet) machine_.stamp(*each, Stage::retransmit);  // It waited behind a hole.
    ++waiting_;
    buffers_.held += each->descriptors;
  }
  inbox.packets.splice(arrivals.readable);
  if (was_empty) readable_.push(&inbox);
  ready_ = readable_.size();
  return time + readers.wake_one(cpu);
}

Duration TcpSockets::on_event(Cpu& cpu, TcpSock& sock, TcpEvent event) {
  if (!sock.endpoint_.options().connects) {
    sock.inbox_.to_accept += static_cast<int>(event == TcpEvent::opened);
    sock.inbox_.to_close += static_cast<int>(event == TcpEvent::fin);
  }
  return event == TcpEvent::fin ? Duration{} : cpu.draw(Step::tcp_handshake);
}

// One call: accept(), a read, or the close() after a read has found the end.
Duration TcpSockets::read(Cpu& cpu, int batch, PacketQueue& out) {
  TcpSock::Inbox& inbox = *readable_.pop();
  TcpSock& sock = *inbox.sock;
  Duration time{};
  if (inbox.to_close > 0 && (inbox.packets.empty() || inbox.to_accept > 0)) [[unlikely]] {
    --inbox.to_close;
    sock.endpoint_.handshake()->close();
    time = cpu.draw(Step::tcp_close);
  } else if (inbox.to_accept > 0) [[unlikely]] {
    --inbox.to_accept;
    ++opened_;
    sock.endpoint_.handshake()->accept();
    time = cpu.draw(Step::tcp_accept);
  } else {
    time = read_data(cpu, sock, batch, out);
  }
  if (!inbox.empty()) readable_.push(&inbox);
  ready_ = readable_.size();
  if (sock.has_output() && !sock.pushing_) stack_.softnet(cpu).defer(sock);
  return time;
}

Duration TcpSockets::read_data(Cpu& cpu, TcpSock& sock, int batch, PacketQueue& out) {
  const Read read = read_stream(cpu, sock.inbox_.packets, batch, out);
  buffers_being_read_ += read.buffers;
  if (rfs_) sock.hop_.steer_cpu = cpu.id();  // sock_rps_record_flow
  std::int64_t truesize = 0;
  int messages = 0;
  for (const Packet* packet = out.front(); packet != nullptr; packet = packet->next) {
    truesize += packet->truesize;
    if (sock.endpoint_.handshake() != nullptr) messages += packet->message_count();
  }
  sock.endpoint_.consume(machine_.now(), read.bytes, truesize, messages);
  return read.time;
}

void TcpSockets::release(int /*packets*/) {
  buffers_.held -= std::exchange(buffers_being_read_, 0);
  if (stocked_queue_ != nullptr) stocked_queue_->spinners.poke();
}

}  // namespace nicsim
