// fq_codel: flows are hashed into queues that take turns of a quantum each, newly active ones
// first, and CoDel watches each queue. Follows fq_codel_enqueue, fq_codel_drop and
// fq_codel_dequeue in Linux 6.12's sch_fq_codel.c.
#include <vector>

#include "qdisc/codel.hpp"
#include "qdisc/kinds.hpp"

namespace nicsim {
namespace {

constexpr std::int64_t kFqCodelLimit = 10240;

struct Bucket {
  Bucket* next = nullptr;
  PacketQueue queue;
  std::int64_t backlog = 0;
  std::int64_t deficit = 0;
  Codel codel;
  bool listed = false;
};

class FqCodel final : public Qdisc {
 public:
  FqCodel(const QdiscConfig& config, const NicConfig& nic)
      : limit_(given_or(config.limit, kFqCodelLimit)),
        memory_limit_(config.memory_limit),
        quantum_(given_or(config.quantum, full_frame(nic))),
        target_(config.target),
        interval_(config.interval),
        ecn_(config.ecn),
        ce_threshold_(config.ce_threshold < 0s ? Duration::max() : config.ce_threshold),
        drop_batch_(config.drop_batch),
        frame_(full_frame(nic)),
        buckets_(config.flows) {}

  void enqueue(Packet* packet, Time now, PacketQueue& dropped) override {
    Bucket& bucket = buckets_[(std::uint64_t{packet->flow->hash} * buckets_.size()) >> 32];
    packet->time = now;
    bucket.queue.push(packet);
    account(bucket, *packet, +1);
    if (!bucket.listed) {
      bucket.listed = true;
      bucket.deficit = quantum_;
      new_.push(&bucket);
    }
    if (packets_ > limit_ || memory_ > memory_limit_) trim(fattest(bucket), dropped);
  }

  Packet* dequeue(Time now, PacketQueue& dropped) override {
    while (!new_.empty() || !old_.empty()) {
      Fifo<Bucket>& list = new_.empty() ? old_ : new_;
      Bucket& bucket = *list.front();
      if (bucket.deficit <= 0) {
        bucket.deficit += quantum_;
        old_.push(list.pop());
        continue;
      }
      const auto pop = [&] { return take_head(bucket, now); };
      if (Packet* packet = bucket.codel.dequeue(pop, interval_, ecn_, now, dropped)) {
        if (now - packet->time > ce_threshold_) packet->mark_congestion();
        bucket.deficit -= packet->bytes_sent();
        return packet;
      }
      // A flow that could be new again at once would starve the old ones.
      list.pop();
      bucket.listed = &list == &new_ && !old_.empty();
      if (bucket.listed) old_.push(&bucket);
    }
    return nullptr;
  }

  [[nodiscard]] bool empty() const override { return packets_ == 0; }
  [[nodiscard]] bool can_bypass() const override { return true; }

 private:
  void account(Bucket& bucket, const Packet& packet, std::int64_t sign) {
    bucket.backlog += sign * packet.bytes_sent();
    backlog_ += sign * packet.bytes_sent();
    memory_ += sign * packet.truesize;
    packets_ += sign;
  }

  Codel::Head take_head(Bucket& bucket, Time now) {
    Packet* packet = bucket.queue.pop();
    if (packet == nullptr) return {.packet = nullptr, .late = false};
    account(bucket, *packet, -1);
    return {.packet = packet, .late = now - packet->time >= target_ && backlog_ > frame_};
  }

  /// Of equals, the first in the table.
  [[nodiscard]] Bucket& fattest(Bucket& candidate) const {
    Bucket* found = &candidate;
    for (Bucket* first : {new_.front(), old_.front()}) {
      for (Bucket* b = first; b != nullptr; b = b->next) {
        if (b->backlog > found->backlog || (b->backlog == found->backlog && b < found)) found = b;
      }
    }
    return *found;
  }

  /// Drops half of its bytes from the head, or a batch of packets if that is less.
  void trim(Bucket& bucket, PacketQueue& dropped) {
    const std::int64_t keep = bucket.backlog - (bucket.backlog / 2);
    int count = 0;
    for (; count < drop_batch_ && bucket.backlog > keep; ++count) {
      Packet* packet = bucket.queue.pop();
      account(bucket, *packet, -1);
      dropped.push(packet);
    }
    bucket.codel.count_overflow(count);
  }

  std::int64_t limit_;
  std::int64_t memory_limit_;
  std::int64_t quantum_;
  Duration target_;
  Duration interval_;
  bool ecn_;
  Duration ce_threshold_;
  int drop_batch_;
  int frame_;

  std::vector<Bucket> buckets_;
  Fifo<Bucket> new_;
  Fifo<Bucket> old_;
  std::int64_t packets_ = 0;
  std::int64_t backlog_ = 0;
  std::int64_t memory_ = 0;
};

}  // namespace

std::unique_ptr<Qdisc> make_fq_codel(const QdiscConfig& config, const NicConfig& nic) {
  return std::make_unique<FqCodel>(config, nic);
}

}  // namespace nicsim
