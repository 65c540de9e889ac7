// AF_XDP's receive side (net/xdp/xsk.c, Linux 6.12): the RX ring, and the FILL ring through which
// the UMEM's frames go round. In zero-copy mode those frames stock the NIC's ring, so a slow app
// causes drops there. A frame that the app sends on returns to FILL at once.
#pragma once

#include "kernel/queue_driver.hpp"

namespace nicsim {

class XskSocket final : public Socket {
 public:
  XskSocket(Machine& machine, const AppConfig& app, int app_index, QueueDriver& driver)
      : Socket(machine, true),
        driver_(driver),
        zero_copy_(app.socket == SocketKind::xdp_zerocopy),
        ring_size_(app.ring_size),
        umem_{.total = app.umem_frames, .need_wakeup = app.need_wakeup} {
    note_napi(driver.napi);
    driver.xdp.bind(*this, app_index, zero_copy_);
    if (zero_copy_) driver.use_buffers(umem_);
  }

  Duration admit(Cpu& cpu, const Packet& packet) override {
    const Duration time = cpu.draw(Step::xsk_rx);
    return zero_copy_ ? time : time + cpu.time_for(Step::copy, packet.length);
  }

  /// The reader sees nothing until publish().
  Duration enqueue(Cpu& cpu, Packet* packet) override {
    if (rx_ring_.size() + unpublished_.size() == ring_size_) {
      machine_.drop(packet, Place::socket, Counter::xsk_rx_ring_full);
    } else if (umem_.held == umem_.total) {
      ++machine_.counters[Counter::xsk_rx_fill_ring_empty_descs];
      machine_.drop(packet, Place::socket, Counter::xsk_rx_dropped);
    } else {
      ++umem_.held;
      packet->cpu = cpu.id();
      unpublished_.push(packet);
    }
    return 0s;
  }

  Duration publish(Cpu& cpu) override {
    if (unpublished_.empty()) return 0s;
    machine_.stamp(unpublished_, Stage::driver);
    rx_ring_.splice(unpublished_);
    ready_ = 1;
    return readers.wake_one(cpu);
  }

  Duration read(Cpu& cpu, int batch, PacketQueue& out) override {
    return read_ring(cpu, rx_ring_, batch, out);
  }

  void release(int packets) override {
    umem_.held -= packets;
    if (zero_copy_) driver_.spinners.poke();
  }

  [[nodiscard]] int queued() const override { return rx_ring_.size() + unpublished_.size(); }

  [[nodiscard]] bool needs_wakeup() const override {
    return umem_.need_wakeup && (driver_.starved || driver_.socket_full);
  }

 private:
  QueueDriver& driver_;
  bool zero_copy_;
  int ring_size_;
  UserBuffers umem_;
  PacketQueue unpublished_;
  PacketQueue rx_ring_;
};

}  // namespace nicsim
