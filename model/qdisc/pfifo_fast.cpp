// pfifo_fast: three bands in strict priority, each with a limit of its own and tail drop. Follows
// pfifo_fast_enqueue and pfifo_fast_dequeue in Linux 6.12's sch_generic.c. Omits that a band's
// ptr_ring frees its slots 16 at a time, so that a full band in Linux holds up to 15 fewer.
#include <algorithm>

#include "qdisc/kinds.hpp"

namespace nicsim {
namespace {

class PfifoFast final : public Qdisc {
 public:
  explicit PfifoFast(std::int64_t band_limit) : band_limit_(band_limit) {}

  void enqueue(Packet* packet, Time /*now*/, PacketQueue& dropped) override {
    PacketQueue& band = bands_[band_of(*packet)];
    (band.size() < band_limit_ ? band : dropped).push(packet);
  }

  Packet* dequeue(Time /*now*/, PacketQueue& /*dropped*/) override {
    for (PacketQueue& band : bands_) {
      if (!band.empty()) return band.pop();
    }
    return nullptr;
  }

  [[nodiscard]] bool empty() const override {
    return std::ranges::all_of(bands_, &PacketQueue::empty);
  }
  [[nodiscard]] bool can_bypass() const override { return true; }

 private:
  std::int64_t band_limit_;
  std::array<PacketQueue, kBands> bands_;
};

}  // namespace

std::unique_ptr<Qdisc> make_pfifo_fast(const QdiscConfig& config, const NicConfig& nic) {
  return std::make_unique<PfifoFast>(given_or(config.limit, nic.txqueuelen));
}

}  // namespace nicsim
