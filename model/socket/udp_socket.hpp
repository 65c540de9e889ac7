// A UDP socket's receive side (net/ipv4/udp.c). It charges truesize. From Linux 4.10 readers move
// packets to a queue of their own, and give the memory back a quarter of the buffer at a time.
// Omits the shrinking of paged buffers above half full.
#pragma once

#include "kernel/socket.hpp"

namespace nicsim {

class UdpSocket final : public Socket {
 public:
  UdpSocket(Machine& machine, const AppConfig& app);

  [[gnu::flatten]] Duration admit(Cpu& cpu, const Packet& packet) override;
  Duration enqueue(Cpu& cpu, Packet* packet) override;
  [[gnu::flatten]] Duration read(Cpu& cpu, int batch, PacketQueue& out) override;
  [[nodiscard]] bool takes_merged_datagrams() const override { return app_.udp_gro; }
  void reconfigure() override;
  [[nodiscard]] int queued() const override { return receive_queue_.size() + reader_queue_.size(); }

 private:
  [[nodiscard]] bool has_room(const Packet& packet) const;
  Duration take(Cpu& cpu, int batch, PacketQueue& out);
  [[gnu::flatten, gnu::noinline]] Duration take_several(Cpu& cpu, int batch, PacketQueue& out) {
    return take(cpu, batch, out);
  }

  const AppConfig& app_;
  std::int64_t rcvbuf_ = 0;
  std::int64_t most_owed_ = 0;
  bool connected_;
  bool lazy_;
  bool counts_the_arrival_;
  std::int64_t rmem_alloc_ = 0;
  std::int64_t owed_ = 0;
  PacketQueue receive_queue_;
  PacketQueue reader_queue_;
  SpinLock receive_lock_;
  SpinLock reader_lock_;
};

}  // namespace nicsim
