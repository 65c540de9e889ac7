// A driver, for one receive and one transmit queue of a device. NAPI and the transmit path know a
// device only through this, so each kind of device is one subclass, chosen when the host is built.
//
// A device calls ledger.depart as a packet leaves it, and packet->enter as that reaches the next.
// It then queues the packet, pokes `spinners` and calls napi.request_poll.
#pragma once

#include "kernel/napi.hpp"
#include "kernel/tx_queue.hpp"
#include "kernel/xdp.hpp"
#include "nic/rings.hpp"

namespace nicsim {

class NetDevice;

class QueueDriver {
 public:
  QueueDriver(NetDevice& device, int index, bool bql);
  QueueDriver(const QueueDriver&) = delete;
  QueueDriver& operator=(const QueueDriver&) = delete;
  virtual ~QueueDriver() = default;

  NetDevice& device;
  const int index;
  TxQueue tx;
  Napi napi;
  Xdp xdp;
  Spinners spinners;  ///< Busy pollers, to be poked whenever has_work() may have changed.

  /// ndo_start_xmit, for a list. What a stopped queue did not take stays in it.
  virtual Task<> start_xmit(Cpu& cpu, PacketQueue& packets) = 0;
  /// Hands up to `budget` packets to `napi`. It asks to be polled `again` if it has other work
  /// left.
  virtual Task<Pollable::Outcome> poll(Cpu& cpu, int budget) = 0;
  /// The poll is over, and no timer will bring another. Returns any CPU time.
  virtual Duration unmask(Cpu& cpu) = 0;
  /// Whether a poll would find anything to do.
  virtual bool has_work() = 0;
  /// Packets that wait for a poll.
  [[nodiscard]] virtual int queued() const = 0;

  /// The settings of its device or of the kernel have changed.
  virtual void reconfigure() {}

  // The rest is for drivers that have hardware. The rules in config/settle keep others from it.

  /// A busy poller has come or gone.
  virtual void on_spinners() {}
  /// ndo_xdp_xmit. Returns whether it had room.
  virtual bool xdp_xmit(Packet* /*frame*/) { return false; }
  /// Tells the hardware of those frames.
  virtual void xdp_flush() {}
  /// The receive ring is stocked from an app's buffers from now on.
  virtual void use_buffers(UserBuffers& /*buffers*/) {}
  /// ndo_xsk_wakeup: makes sure that a poll follows.
  virtual void xsk_wakeup() {}
  PacketQueue xsk_tx;        ///< AF_XDP frames that wait for a place in the ring.
  bool starved = false;      ///< The last poll found too few of the app's buffers.
  bool socket_full = false;  ///< The last poll ended early at an AF_XDP socket's full ring.

 protected:
  /// The start of a driver's work on a packet that it has taken from its ring.
  [[gnu::always_inline]] Duration read_descriptor(Cpu& cpu, const Packet& frame) const {
    machine_.stamp(frame, Stage::ring, Lap{Stage::moderation, napi.triggered_at},
                   Lap{Stage::irq, napi.first_polled_at});
    const Duration time = cpu.draw(Step::driver_rx);
    return likely(cpu.node() == config_.numa_node) ? time : time + cpu.draw(Step::remote_node);
  }

  Machine& machine_;
  const NicConfig& config_;
  const bool native_xdp_;
};

}  // namespace nicsim
