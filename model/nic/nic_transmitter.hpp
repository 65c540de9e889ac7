// The transmit hardware: fetches what the doorbells announce, serves the rings in turn, a frame at
// a time, cuts TSO packets, and writes each packet back once its last frame has left. Omits the
// batching of write-backs.
//
// Most frames of a TSO packet can matter to nothing before they arrive. In the fast mode, a train
// of those takes one event, at its end.
#pragma once

#include <deque>
#include <functional>

#include "nic/nic_receiver.hpp"

namespace nicsim {

class NicTransmitter {
 public:
  NicTransmitter(Machine& machine, const NicConfig& config, NicReceiver& receiver, Wire& wire,
                 Pcie& pcie, Hypervisor* hypervisor);

  /// The wire is another simulator's. That is given each frame as it starts, and says when it ends.
  void hand_frames_to(std::function<void(const Packet&)> wire) { outside_ = std::move(wire); }
  [[nodiscard]] bool awaits_wire() const { return timer_.when() == kUntilTold; }
  /// Of the frames that doorbells have announced, none starts before this.
  [[nodiscard]] Time next_start() const {
    const bool more = sending_ != nullptr && frame_ != sending_->ready.back();
    return more || !active_.empty() ? timer_.when() : kNever;
  }
  void frame_left(Time when) { timer_.set(std::max(when, fetched_at_)); }

  /// TCP fills its pages in order, so even a short segment may lie in two.
  [[nodiscard]] int descriptors_for(const Packet& packet) const {
    const int piece = config_.tx_descriptor_bytes;
    const int span =
        packet.tcp ? static_cast<int>(packet.seq % piece) + packet.payload : packet.length;
    return config_.tx_descriptors + ((span - 1) / piece);
  }
  /// The ring must have room.
  void post(TxRing& ring, Packet* packet);
  void doorbell(TxRing& ring);
  /// Brings the counts up to date.
  void catch_up() {
    if (train_frames_ > 0) cut_train();
  }

  [[nodiscard]] std::int64_t wire_bytes_sent() const { return wire_bytes_; }
  [[nodiscard]] std::int64_t frames_sent() const { return frames_sent_; }

 private:
  /// Keeps the timer armed, which is how a doorbell knows that the port is busy.
  static constexpr Time kUntilTold = kNever - Duration{1};

  [[gnu::flatten]] void on_timer();
  void start_frame(Time now);
  [[gnu::noinline]] void pass_hypervisor(TxRing& ring);
  bool start_train();
  /// Sends those of its frames that have ended, and returns when the last of them did.
  Time end_train();
  [[gnu::noinline]] void cut_train() { start_frame(end_train()); }
  [[gnu::noinline]] void hand_over();
  void finish_frame(TxRing& ring);
  void emit(Packet& frame);
  [[gnu::flatten]] void write_back();

  Machine& machine_;
  const NicConfig& config_;
  NicReceiver& receiver_;
  Wire& wire_;
  Pcie& pcie_;
  Hypervisor* hypervisor_;
  LineRate line_;
  Timer timer_;
  Timer writeback_timer_;
  Fifo<TxRing> active_;
  TxRing* sending_ = nullptr;
  Packet* frame_ = nullptr;  ///< On the wire: the head of that ring, or a segment cut from it.
  int mss_;
  Duration full_frame_time_;
  int train_frames_ = 0;
  Time train_start_{};
  std::deque<TxRing*> writebacks_;
  std::int64_t wire_bytes_ = 0;
  std::int64_t frames_sent_ = 0;
  std::function<void(const Packet&)> outside_;
  Time fetched_at_{};  ///< When PCIe has read the frame that the outside has.
};

}  // namespace nicsim
