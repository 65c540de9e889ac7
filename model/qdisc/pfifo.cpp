// pfifo: one queue of so many packets, with tail drop. Follows pfifo_enqueue in Linux 6.12's
// sch_fifo.c. Omits its siblings bfifo and pfifo_head_drop.
#include "qdisc/kinds.hpp"

namespace nicsim {
namespace {

class Pfifo final : public Qdisc {
 public:
  explicit Pfifo(std::int64_t limit) : limit_(limit) {}

  void enqueue(Packet* packet, Time /*now*/, PacketQueue& dropped) override {
    (queue_.size() < limit_ ? queue_ : dropped).push(packet);
  }
  Packet* dequeue(Time /*now*/, PacketQueue& /*dropped*/) override { return queue_.pop(); }
  [[nodiscard]] bool empty() const override { return queue_.empty(); }
  [[nodiscard]] bool can_bypass() const override { return true; }

 private:
  std::int64_t limit_;
  PacketQueue queue_;
};

}  // namespace

std::unique_ptr<Qdisc> make_pfifo(const QdiscConfig& config, const NicConfig& nic) {
  return std::make_unique<Pfifo>(given_or(config.limit, nic.txqueuelen));
}

}  // namespace nicsim
