#include "socket/packet_socket.hpp"

#include <deque>

#include "cpu/timed_irq.hpp"

namespace nicsim {
namespace {

/// V2, and the copy mode of the proposed V4: a slot for each packet, which the reader sees at once.
class SlotRing final : public PacketSocket {
 public:
  SlotRing(Machine& machine, const AppConfig& app, Step claim, std::int64_t slots)
      : PacketSocket(machine, app, claim), slots_(slots) {}

  Duration enqueue(Cpu& cpu, Packet* packet) override {
    ++machine_.counters[Counter::tp_packets];
    if (used_ == slots_) {
      machine_.drop(packet, Place::socket, Counter::tp_drops);
      return 0s;
    }
    ++used_;
    visible_.push(packet);
    ready_ = 1;
    return readers.wake_one(cpu);
  }

  void release(int packets) override { used_ -= packets; }

  [[nodiscard]] double free_share() const override {
    return static_cast<double>(slots_ - used_) / static_cast<double>(slots_);
  }

 private:
  std::int64_t slots_;
  std::int64_t used_ = 0;
};

/// V3: packets are packed into blocks, and the reader sees a block once it has filled or timed out.
class BlockRing final : public PacketSocket {
 public:
  BlockRing(Machine& machine, const AppConfig& app)
      : PacketSocket(machine, app, Step::packet_v3),
        block_room_(app.block_size - kBlockHeader),
        blocks_(app.buffer_size / app.block_size),
        timeout_(app.block_timeout),
        by_ticks_(!machine.kernel.retires_blocks_by_hrtimer()),
        timer_(TimedIrq::hrtimer(machine, [this](Cpu& cpu) { return close_block(cpu); })) {
    if (by_ticks_) timeout_ = machine.tick(machine.to_jiffies(timeout_)).time_since_epoch();
  }

  Duration enqueue(Cpu& cpu, Packet* packet) override {
    ++machine_.counters[Counter::tp_packets];
    const int bytes = std::min((kPacketHeader + captured(*packet) + 7) / 8 * 8, block_room_);
    const Duration time = filled_ + bytes > block_room_ ? close_block(cpu) : 0s;
    if (frozen()) {
      machine_.drop(packet, Place::socket, Counter::tp_drops);
      return time;
    }
    // The timer has been running, and re-arming on an empty block, since the block was opened.
    if (open_.empty()) {
      const auto periods = 1 + ((machine_.now() - opened_at_) / timeout_);
      timer_.start(cpu, opened_at_ + (periods * timeout_));
    }
    filled_ += bytes;
    open_.push(packet);
    return time;
  }

  void release(int packets) override {
    const bool was_frozen = frozen();
    while (packets > 0) {
      const int done = std::min(packets, closed_.front());
      packets -= done;
      closed_.front() -= done;
      if (closed_.front() == 0) closed_.pop_front();
    }
    if (was_frozen && !frozen()) open_block();
  }

  [[nodiscard]] int queued() const override { return visible_.size() + open_.size(); }

  [[nodiscard]] double free_share() const override {
    return static_cast<double>(blocks_ - std::ssize(closed_)) / static_cast<double>(blocks_);
  }

 private:
  static constexpr int kBlockHeader = 48;
  static constexpr int kPacketHeader = 82;

  [[nodiscard]] bool frozen() const { return std::ssize(closed_) == blocks_; }

  void open_block() { opened_at_ = by_ticks_ ? machine_.tick(machine_.jiffies()) : machine_.now(); }

  Duration close_block(Cpu& cpu) {
    timer_.cancel();
    closed_.push_back(open_.size());
    visible_.splice(open_);
    ready_ = static_cast<int>(!visible_.empty());
    filled_ = 0;
    machine_.counters[Counter::tp_freeze_q_cnt] += static_cast<int>(frozen());
    open_block();
    return readers.wake_one(cpu);
  }

  int block_room_;
  std::int64_t blocks_;
  Duration timeout_;
  bool by_ticks_;
  TimedIrq timer_;
  PacketQueue open_;
  int filled_ = 0;
  Time opened_at_{};
  std::deque<int> closed_;  ///< For each block with the reader, the packets not yet released.
};

}  // namespace

Duration PacketSocket::admit(Cpu& cpu, const Packet& packet) {
  if (free_share() == 0) return lock_.hold(cpu, cpu.draw(Step::lock));
  return lock_.hold(cpu, cpu.draw(claim_)) + cpu.time_for(Step::copy, captured(packet));
}

std::unique_ptr<PacketSocket> make_packet_socket(Machine& machine, const AppConfig& app) {
  if (app.socket == SocketKind::packet_v3) return std::make_unique<BlockRing>(machine, app);
  if (app.socket == SocketKind::packet_v4) {
    return std::make_unique<SlotRing>(machine, app, Step::packet_v4, app.ring_size);
  }
  return std::make_unique<SlotRing>(machine, app, Step::packet_v2,
                                    app.buffer_size / app.v2_slot_size());
}

}  // namespace nicsim
