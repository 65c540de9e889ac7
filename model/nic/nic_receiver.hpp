// The receive hardware: from the port, through the NIC's own buffer and PCIe, into a queue's ring.
//
// While no queue is listening, arrivals are not events. They are worked through, each at its own
// time, when someone next calls catch_up(), as everything that reads or changes a ring must.
//
// A paused link partner is modelled as more buffer behind the NIC's own, so a pause takes no time
// to act and does not slow a mirror's transmit ring.
#pragma once

#include <memory>
#include <vector>

#include "nic/ddio.hpp"
#include "nic/hypervisor.hpp"
#include "nic/nic_queue.hpp"
#include "nic/pcie.hpp"
#include "wire/feed.hpp"
#include "wire/wire.hpp"

namespace nicsim {

class NicReceiver {
 public:
  NicReceiver(Machine& machine, const NicConfig& config, const Cable& cable, Pcie& pcie,
              Hypervisor* hypervisor);

  /// The part that serves the queues of one island. Its ring must drop what it cannot take.
  NicReceiver(Machine& island, const NicReceiver& whole);

  /// For the driver.
  void attach(NetDevice& device);

  [[nodiscard]] NicQueue& queue(int index) const { return *queues_[index]; }

  /// The NIC's settings have changed. Any new queues are made.
  void reconfigure(const NicConfig& before);
  [[nodiscard]] bool link_is_down(Time now) const { return now < link_up_at_; }
  /// Frames so far for each entry of the RSS table, after those for which RSS did not decide.
  [[nodiscard]] const std::vector<std::int64_t>& buckets() const { return buckets_; }

  void catch_up() {
    if (next_step_ <= machine_.now()) advance();
  }

  /// Gives each island its frames until then, but only about `most` in all.
  struct Dealt {
    Time until;  ///< By when no other comes.
    int frames;
  };
  [[gnu::flatten]] Dealt deal(Time until, int most);
  /// The part for the machine's island of that number.
  [[nodiscard]] NicReceiver& island(std::size_t index) const { return *islands_[index]; }

  /// When catch_up() will next have something to do.
  [[nodiscard]] Time next_step() const { return next_step_; }

  /// The driver's tail write.
  void refill(RxRing& ring, int descriptors);
  void count_listener(bool listening);
  /// A queue may need the frames of a train sooner than it did.
  void on_queue_change() {
    if (wire_.train() != nullptr) [[unlikely]]
      rearm();
  }
  [[nodiscard]] Duration full_frame_time() const { return wire_.full_frame_time(); }

  [[nodiscard]] const Ddio& ddio() const { return ddio_; }
  [[nodiscard]] std::int64_t wire_bytes_seen() const;
  [[nodiscard]] std::int64_t frames_written() const;
  /// Frames dropped from a buffer that was waiting for PCIe, and not for a ring.
  [[nodiscard]] std::int64_t pcie_drops() const { return pcie_drops_; }

 private:
  [[gnu::flatten, gnu::noinline]] void advance();
  [[gnu::flatten, gnu::noinline]] void take_next_frame(Time arrival);
  void arrive(Packet* frame, Time now);
  /// What arrive() does, for a run of datagrams that nothing stands in the way of.
  void take_arrivals(auto& source, Time now);
  [[gnu::flatten, gnu::noinline]] void take_from_feed(Time now);
  void size_up(Packet& frame) const;
  [[gnu::noinline]] void drop(Packet* frame, Counter counter, Time now);
  void add_queues();
  [[gnu::noinline]] void hold(Packet* frame, Time now);
  void place(Packet* frame, Time now);
  /// Its ring is full.
  [[gnu::noinline]] void overflow(Packet* frame, Time now);
  [[gnu::noinline, gnu::flatten]] void arrive_from_train(Time first);
  [[nodiscard, gnu::noinline]] Time needed_by(const Packet& train) const;
  [[nodiscard]] NicQueue& queue_of(const Packet& frame) const {
    return queue(frame.flow->hop_at(device_).queue);
  }
  [[gnu::noinline]] void buffer(Packet* frame, Time now);
  [[gnu::noinline]] void start_dma(Time now);
  [[gnu::noinline]] void finish_dma();
  Packet* unbuffer();
  void write_back(Packet* frame, Time now);
  void hand_over(Packet* frame, NicQueue& target, Time now);
  [[nodiscard]] Time next_arrival() const;
  [[nodiscard]] Time find_next_step() const { return std::min(next_arrival(), dma_done_); }
  void rearm();
  void set_timer();

  Machine& machine_;
  const NicConfig& config_;
  Wire& wire_;
  Pcie& pcie_;
  Hypervisor* hypervisor_;
  std::optional<Alarms<Packet>> held_;  ///< By that.
  int held_so_far_ = 0;
  Ddio ddio_;
  std::int64_t partner_buffer_;  ///< Counts only with flow control.
  Time link_up_at_{};
  std::vector<std::int64_t> buckets_;
  Timer timer_;
  int listeners_ = 0;
  bool direct_ = false;  ///< No hypervisor, PCIe limit or cache lies between the port and the ring.
  Packet usual_;         ///< What the last run of datagrams had in common.
  bool advancing_ = false;
  Time next_step_ = kNever;
  NetDevice* device_ = nullptr;
  std::vector<std::unique_ptr<NicReceiver>> islands_;
  std::unique_ptr<Feed> feed_;  ///< An island's, in place of the wire.
  std::vector<std::shared_ptr<NicQueue>> queues_;

  PacketQueue fifo_;
  std::int64_t fifo_bytes_ = 0;
  Time dma_done_ = kNever;  ///< Of the FIFO's head; kNever while that waits for a descriptor.
  bool paused_ = false;
  std::int64_t wire_bytes_ = 0;
  std::int64_t pcie_drops_ = 0;
};

}  // namespace nicsim
