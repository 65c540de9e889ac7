#include "socket/udp_socket.hpp"

#include "kernel/skb.hpp"

namespace nicsim {

UdpSocket::UdpSocket(Machine& machine, const AppConfig& app)
    : Socket(machine, false),
      app_(app),
      connected_(app.connected),
      lazy_(machine.kernel.udp_returns_memory_lazily()),
      counts_the_arrival_(machine.kernel.udp_counts_the_arrival()) {
  reconfigure();
}

void UdpSocket::reconfigure() {
  rcvbuf_ = effective_rcvbuf(machine_.kernel, app_);
  most_owed_ = rcvbuf_ / 4;
  follows_napi_ = connected_ || app_.wait == Wait::epoll;  // An unconnected socket keeps the first.
}

bool UdpSocket::has_room(const Packet& packet) const {
  if (!counts_the_arrival_) return rmem_alloc_ <= rcvbuf_;
  return rmem_alloc_ == 0 || rmem_alloc_ + packet.truesize <= rcvbuf_;
}

Duration UdpSocket::admit(Cpu& cpu, const Packet& packet) {
  Duration time = cpu.draw(Step::udp_rx);
  // udp_v4_early_demux
  if (connected_) time -= cpu.refund(Step::udp_rx, std::min(time, cpu.mean(Step::route)));
  return has_room(packet) ? time + receive_lock_.hold(cpu, cpu.draw(Step::lock)) : time;
}

Duration UdpSocket::enqueue(Cpu& cpu, Packet* packet) {
  if (!has_room(*packet)) return drop_skb(cpu, packet, Place::socket, Counter::udp_rcvbuf_errors);
  rmem_alloc_ += packet->truesize;
  receive_queue_.push(packet);
  ready_ = 1;
  return readers.wake_one(cpu);
}

// Most calls take one datagram, and the compiler can then do without the loop.
Duration UdpSocket::read(Cpu& cpu, int batch, PacketQueue& out) {
  return batch == 1 ? take(cpu, 1, out) : take_several(cpu, batch, out);
}

Duration UdpSocket::take(Cpu& cpu, int batch, PacketQueue& out) {
  Duration time{};
  Duration shared{};        // With the lock that the softirq takes.
  Duration readers_only{};  // With the lock that only readers take.
  bool spliced = false;
  for (int taken = 0; taken < batch && ready() > 0; ++taken) {
    if (reader_queue_.empty() || !lazy_) {
      reader_queue_.splice(receive_queue_);
      shared += cpu.draw(Step::lock);
      spliced = true;
    }
    if (lazy_) readers_only += cpu.draw(Step::lock);
    const int waiting = reader_queue_.size() + receive_queue_.size();
    time += cache_penalty(cpu, waiting);
    Packet* packet = reader_queue_.pop();
    out.push(packet);
    ready_ = static_cast<int>(waiting > 1);
    time += finish_read(cpu, *packet, cpu.time_for(Step::copy, packet->payload));
    owed_ += packet->truesize;
    if (!lazy_ || owed_ >= most_owed_ || reader_queue_.empty()) {
      rmem_alloc_ -= std::exchange(owed_, 0);
    }
  }
  if (spliced) time += receive_lock_.hold(cpu, shared);
  if (lazy_) time += reader_lock_.hold(cpu, readers_only);
  return time;
}

}  // namespace nicsim
