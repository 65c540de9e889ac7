// Runs a user's QdiscPolicy. The packets stay here and the policy gets only their ids, so that
// nothing it does can lose one or send one twice unnoticed.
#include "qdisc/qdisc.hpp"

namespace nicsim {

class UserQdisc final : public Qdisc {
 public:
  UserQdisc(const QdiscConfig& config, std::uint64_t seed, int queue)
      : choice_(config.policy),
        policy_(choice_.instance(seed, queue)),
        can_bypass_(choice_.guarded(Time{}, [&] { return policy_->can_bypass(); })) {}

  void enqueue(Packet* packet, Time now, PacketQueue& dropped) override {
    const Flow& flow = *packet->flow;
    const QueuedPacket seen{.id = hold(packet),
                            .bytes = packet->bytes_sent(),
                            .stream = flow.stream,
                            .flow = flow.index,
                            .priority = flow.priority,
                            .hash = flow.hash,
                            .enqueued = now};
    choice_.guarded(now, [&] { policy_->enqueue(seen, now); });
    if (policy_->wake_) choice_.refuse(now, "enqueue called wake_at, which is for dequeue");
    audit(now, dropped, "enqueue");
  }

  Packet* dequeue(Time now, PacketQueue& dropped) override {
    watchdog_ = kNever;
    if (empty()) return nullptr;
    const auto sent = choice_.guarded(now, [&] { return policy_->dequeue(now); });
    const std::optional<Time> wake = std::exchange(policy_->wake_, std::nullopt);
    Packet* packet = sent ? release(sent->id, now, "dequeue returned") : nullptr;
    audit(now, dropped, "dequeue");
    if (packet != nullptr || empty()) {
      hasty_wakes_ = 0;
    } else {
      set_watchdog(wake, now);
    }
    return packet;
  }

  [[nodiscard]] bool empty() const override { return held() == 0; }
  [[nodiscard]] Time watchdog() const override { return watchdog_; }
  [[nodiscard]] bool can_bypass() const override { return can_bypass_; }

 private:
  /// An hrtimer's resolution. A shaper's rounding may well ask for less, but not again and again.
  static constexpr Duration kShortestWait = std::chrono::nanoseconds{1};
  static constexpr int kMostHastyWakes = 1000;

  /// The low half of an id is its slot, and the high half differs each time that is used.
  struct Slot {
    std::uint64_t id = 0;
    Packet* packet = nullptr;
  };

  [[nodiscard]] std::size_t held() const { return slots_.size() - free_.size(); }

  std::uint64_t hold(Packet* packet) {
    if (free_.empty()) {
      free_.push_back(slots_.size());
      slots_.push_back({.id = slots_.size()});
    }
    Slot& slot = slots_[free_.back()];
    free_.pop_back();
    slot = {slot.id + (1ULL << 32U), packet};
    return slot.id;
  }

  Packet* release(std::uint64_t id, Time now, const char* deed) {
    const std::size_t index = id & UINT32_MAX;
    if (index >= slots_.size() || slots_[index].id != id || slots_[index].packet == nullptr) {
      choice_.refuse(now, std::string(deed) +
                              " a packet that the qdisc does not hold; each must be sent or "
                              "dropped exactly once");
    }
    free_.push_back(index);
    return std::exchange(slots_[index].packet, nullptr);
  }

  void audit(Time now, PacketQueue& dropped, const char* call) {
    for (const std::uint64_t id : policy_->dropped_) dropped.push(release(id, now, "it dropped"));
    policy_->dropped_.clear();
    const std::size_t size = choice_.guarded(now, [&] { return policy_->size(); });
    if (size == held()) return;
    choice_.refuse(now, "after " + std::string(call) + " its size is " + std::to_string(size) +
                            " and should be " + std::to_string(held()) + ": it has " +
                            (size < held() ? "lost a packet without calling drop"
                                           : "duplicated a packet, or kept one that has left"));
  }

  void set_watchdog(std::optional<Time> wake, Time now) {
    if (!wake) {
      choice_.refuse(now,
                     "dequeue sent nothing, though it holds packets, and did not call wake_at");
    }
    hasty_wakes_ = *wake < now + kShortestWait ? hasty_wakes_ + 1 : 0;
    if (*wake < now - kShortestWait || hasty_wakes_ > kMostHastyWakes) {
      choice_.refuse(now, "wake_at needs a time in the future, and was given " +
                              std::to_string(to_us(*wake - Time{})) + " us");
    }
    watchdog_ = std::max(*wake, now + kShortestWait);
  }

  const PolicyChoice<QdiscPolicy>& choice_;
  std::unique_ptr<QdiscPolicy> policy_;
  bool can_bypass_;
  std::vector<Slot> slots_;
  std::vector<std::size_t> free_;
  Time watchdog_ = kNever;
  int hasty_wakes_ = 0;
};

std::unique_ptr<Qdisc> make_user_qdisc(const QdiscConfig& config, std::uint64_t seed, int queue) {
  return std::make_unique<UserQdisc>(config, seed, queue);
}

}  // namespace nicsim
