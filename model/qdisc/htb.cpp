// htb: a tree of classes, each with a bucket for its rate and one for its ceil. A leaf within its
// rate sends; one between rate and ceil borrows from the nearest ancestor that is within its own.
// The lowest lender goes first, then the lowest prio, and equals take turns of a quantum each.
// Follows htb_dequeue, htb_lookup_leaf and htb_charge_class in Linux 6.12's sch_htb.c, but works
// out the classes' modes at each dequeue, where Linux keeps them in trees. Omits hysteresis, which
// is off by default, and leaf qdiscs other than pfifo.
#include <algorithm>
#include <bit>
#include <deque>
#include <vector>

#include "qdisc/kinds.hpp"
#include "qdisc/token_bucket.hpp"

namespace nicsim {
namespace {

constexpr int kPrios = 8;
constexpr std::int64_t kDefaultBurst = 1600;

enum class ClassMode { can_send, may_borrow, cannot_send };

struct Class;

/// Classes that take turns, separately at each prio.
struct Round {
  std::vector<Class*> members;
  std::array<std::size_t, kPrios> turn{};
};

std::int64_t default_quantum(BitRate rate, int r2q) {
  return static_cast<std::int64_t>(std::clamp(rate.bits_per_s / 8 / r2q, 1000.0, 200'000.0));
}

struct Class {
  Class(const HtbClassConfig& own, const QdiscConfig& qdisc, const NicConfig& nic)
      : rate(own.rate, given_or(own.burst, kDefaultBurst)),
        ceil(own.ceil.bits_per_s > 0 ? own.ceil : own.rate, given_or(own.cburst, kDefaultBurst)),
        prio(own.prio),
        quantum(
            given_or(own.quantum, given_or(qdisc.quantum, default_quantum(own.rate, qdisc.r2q)))),
        limit(given_or(own.limit, given_or(qdisc.limit, nic.txqueuelen))) {}

  [[nodiscard]] bool is_leaf() const { return children.members.empty(); }

  /// Brings `mode` and `demand` up to date, given that its children's are.
  void assess(Time now) {
    demand = queue.empty() ? 0 : 1U << prio;
    for (const Class* child : children.members) {
      if (child->mode == ClassMode::may_borrow) demand |= child->demand;
    }
    if (now < ceil.solvent_at()) {
      mode = ClassMode::cannot_send;
    } else {
      mode = now < rate.solvent_at() ? ClassMode::may_borrow : ClassMode::can_send;
    }
  }

  /// When a class that may not send on its own account gets into a better mode.
  [[nodiscard]] Time recovers_at() const {
    return (mode == ClassMode::cannot_send ? ceil : rate).solvent_at();
  }

  TokenBucket rate;
  TokenBucket ceil;
  Class* parent = nullptr;
  Round children;
  int level = 0;
  ClassMode mode{};
  unsigned demand = 0;  ///< A bit for each prio at which it, or a borrower below it, has packets.

  // Of a leaf
  int prio;
  std::int64_t quantum;
  std::int64_t limit;
  std::array<std::int64_t, kHtbLevels> deficit{};  ///< By the lender's level.
  PacketQueue queue;
};

/// The leaf whose turn it is below the members that are in `mode`. At the end of the round it
/// starts a new one and returns null, which passes the turn on in the round above.
Class* leaf_in_turn(Round& round, ClassMode mode, int prio) {  // NOLINT(misc-no-recursion)
  std::size_t& turn = round.turn[prio];
  for (; turn < round.members.size(); ++turn) {
    Class* member = round.members[turn];
    if (member->mode != mode || (member->demand & (1U << prio)) == 0) continue;
    if (member->is_leaf()) return member;
    if (Class* leaf = leaf_in_turn(member->children, ClassMode::may_borrow, prio)) return leaf;
  }
  turn = 0;
  return nullptr;
}

/// As in Linux, all leaves are on level 0, and inner classes count down from the top.
int level_of(const Class& c) {
  if (c.is_leaf()) return 0;
  int level = kHtbLevels - 1;
  for (const Class* above = c.parent; above != nullptr; above = above->parent) --level;
  return level;
}

class Htb final : public Qdisc {
 public:
  /// Streams without a class go to `default_class`, or if that is negative are not shaped.
  Htb(const QdiscConfig& config, std::span<const HtbClassConfig> classes, int default_class,
      const NicConfig& nic)
      : default_class_(default_class), direct_limit_(nic.txqueuelen) {
    for (const HtbClassConfig& own : classes) classes_.emplace_back(own, config, nic);
    for (std::size_t i = 0; i < classes.size(); ++i) {
      if (classes[i].parent_index < 0) continue;
      classes_[i].parent = &classes_[classes[i].parent_index];
      classes_[i].parent->children.members.push_back(&classes_[i]);
    }
    for (Class& c : classes_) {
      c.level = level_of(c);
      levels_[c.level].members.push_back(&c);
    }
  }

  void enqueue(Packet* packet, Time /*now*/, PacketQueue& dropped) override {
    const int chosen = packet->flow->htb_class;
    const int index = chosen < 0 ? default_class_ : chosen;
    if (index < 0) {
      (direct_.size() < direct_limit_ ? direct_ : dropped).push(packet);
    } else if (Class& leaf = classes_[index]; leaf.queue.size() < leaf.limit) {
      leaf.queue.push(packet);
      ++shaped_packets_;
    } else {
      dropped.push(packet);
    }
  }

  Packet* dequeue(Time now, PacketQueue& /*dropped*/) override {
    watchdog_ = kNever;
    if (!direct_.empty() || shaped_packets_ == 0) return direct_.pop();
    for (int level = 0; level < kHtbLevels; ++level) {
      const unsigned prios = ready_prios(level, now);
      if (prios != 0) return send(level, std::countr_zero(prios), now);
    }
    return nullptr;
  }

  [[nodiscard]] bool empty() const override { return direct_.empty() && shaped_packets_ == 0; }
  [[nodiscard]] Time watchdog() const override { return watchdog_; }

 private:
  /// The prios at which this level can send or lend. Its classes that must wait set the watchdog.
  unsigned ready_prios(int level, Time now) {
    unsigned prios = 0;
    for (Class* c : levels_[level].members) {
      c->assess(now);
      if (c->mode == ClassMode::can_send) {
        prios |= c->demand;
      } else if (c->demand != 0) {
        watchdog_ = std::min(watchdog_, c->recovers_at());
      }
    }
    return prios;
  }

  Packet* send(int level, int prio, Time now) {
    Class* leaf = nullptr;
    while (leaf == nullptr) leaf = leaf_in_turn(levels_[level], ClassMode::can_send, prio);
    Packet* packet = leaf->queue.pop();
    --shaped_packets_;

    const int bytes = packet->bytes_sent();
    leaf->deficit[level] -= bytes;
    if (leaf->deficit[level] < 0) {
      leaf->deficit[level] += leaf->quantum;
      ++(level == 0 ? levels_[0] : leaf->parent->children).turn[prio];
    }
    // Borrowed bytes count against a borrower's ceil, but not against its rate.
    for (Class* c = leaf; c != nullptr; c = c->parent) {
      if (c->level >= level) c->rate.take(bytes, now);
      c->ceil.take(bytes, now);
    }
    return packet;
  }

  std::deque<Class> classes_;
  std::array<Round, kHtbLevels> levels_;
  int default_class_;
  std::int64_t shaped_packets_ = 0;
  PacketQueue direct_;
  int direct_limit_;
  Time watchdog_ = kNever;
};

}  // namespace

std::unique_ptr<Qdisc> make_htb(const QdiscConfig& config, std::span<const HtbClassConfig> classes,
                                const NicConfig& nic) {
  if (!classes.empty()) return std::make_unique<Htb>(config, classes, -1, nic);
  HtbClassConfig only;
  only.rate = config.rate;
  only.ceil = config.ceil;
  only.burst = only.cburst = config.burst;
  return std::make_unique<Htb>(config, std::span{&only, 1}, 0, nic);
}

}  // namespace nicsim
