#pragma once

#include <deque>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/engine.hpp"
#include "base/random.hpp"
#include "base/task.hpp"
#include "config/config.hpp"
#include "cpu/clock_domain.hpp"
#include "cpu/noise.hpp"
#include "cpu/observer.hpp"
#include "cpu/price.hpp"
#include "packet/ledger.hpp"

namespace nicsim {

class Background;
class Balancer;
class Bandwidth;

/// CPUs that have nothing to do with the others, and so can run on a clock of their own.
struct Island {
  Engine& engine;
  Ledger& ledger;
  std::vector<int> cpus;
};

/// What every part of one host shares: its settings, clock, counters and CPUs. Each island has a
/// Machine of its own, which is the one that its CPUs, queues and sockets know.
class Machine {
 public:
  /// If there are islands, each CPU is on one.
  Machine(Engine& engine, Ledger& ledger, const HostConfig& config, Seeds seeds, bool studied,
          std::span<const Island> islands = {});
  Machine(Machine& whole, const Island& island);
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  ~Machine();

  Engine& engine;
  Ledger& ledger;
  const HostConfig& config;
  KernelConfig kernel;  ///< A copy, which is a pointer closer.
  const Seeds random;
  FramePool frames;
  Counters counters{};
  MachineObserver* observer = nullptr;  ///< Of its drops. Each CPU has its own pointer.
  std::unique_ptr<Balancer> balancer;   ///< Once any thread may move.

  [[nodiscard]] Time now() const { return engine.now(); }
  [[nodiscard]] Cpu& cpu(int id) const { return *whole_.cpus_[id]; }

  [[nodiscard]] const auto& islands() const { return islands_; }
  /// The island of that entry's CPU, or this if there are none.
  [[nodiscard]] Machine& around(const std::vector<int>& cpus, int entry);
  /// Moves the islands' counters here.
  void gather();
  /// Just before a tick: it is the whole host's, so it comes on every island or on none.
  void share_tick();

  std::int64_t jiffies() {
    if (now() >= next_tick_) {
      jiffies_ = now().time_since_epoch() / jiffy_;
      next_tick_ = tick(jiffies_ + 1);
    }
    return jiffies_;
  }
  [[nodiscard]] Time tick(std::int64_t jiffies) const { return Time{jiffies * jiffy_}; }
  /// Rounds up.
  [[nodiscard]] std::int64_t to_jiffies(Duration time) const {
    return (time + jiffy_ - Duration{1}) / jiffy_;
  }

  /// The tick stops once it finds every CPU idle, so that an idle machine has no events.
  void keep_ticking() {
    if (!tick_.armed()) [[unlikely]]
      tick_.set(tick(jiffies() + 1));
  }

  /// `config` has changed.
  void reconfigure(const HostConfig& before);

  /// Made on first use, for an app with a quota.
  Bandwidth& cgroup_of(const AppConfig& app);
  [[nodiscard]] bool has_quotas() const { return !cgroups_.empty(); }

  const Prices& prices_at(Frequency clock);
  /// Of all its CPUs and their packages, since time zero.
  [[nodiscard]] ClockDomain::Totals clock_totals() const;

  // Stages and drops describe the host under study. What happens in any other is put down to the
  // peer.
  [[nodiscard]] bool studied() const { return studied_; }
  [[nodiscard]] Stage own(Stage stage) const { return studied_ ? stage : Stage::peer; }
  /// Puts the time until now down to `stage`, but for any laps that ended earlier.
  [[gnu::always_inline]] void stamp(const Packet& packet, Stage stage,
                                    std::same_as<Lap> auto... laps) const {
    if (studied_) [[likely]] {
      packet.stamp(laps..., Lap{stage, now()});
    } else {
      packet.stamp(Stage::peer, now());
    }
  }
  void stamp(const PacketQueue& packets, Stage stage) const {
    const Lap lap{own(stage), now()};
    for (const Packet* p = packets.front(); p != nullptr; p = p->next) p->stamp(lap);
  }
  void drop(Packet* packet, Place place, Counter counter, Time when) {
    counters[counter] += packet->segments;
    notify<&MachineObserver::drop>(observer, place, counter, packet->segments, when);
    ledger.drop(packet, studied_ ? place : Place::peer, when);
  }
  void drop(Packet* packet, Place place, Counter counter) { drop(packet, place, counter, now()); }

 private:
  Machine(Machine& whole, Engine& engine, Ledger& ledger, const HostConfig& config, Seeds seeds,
          bool studied);
  void add_background();
  void on_tick();

  Machine& whole_;
  bool studied_;
  Duration jiffy_;
  std::int64_t jiffies_ = 0;
  Time next_tick_{};
  std::unique_ptr<NoiseTable> noise_;
  std::map<double, Prices> prices_;  ///< By clock.
  std::vector<std::unique_ptr<Machine>> islands_;
  std::vector<std::unique_ptr<Cpu>> cpus_;
  std::vector<Cpu*> ticked_;  ///< Those that are on this machine's clock.
  std::deque<ClockDomain> domains_;
  Timer tick_;
  std::map<const AppConfig*, std::unique_ptr<Bandwidth>> cgroups_;
  std::unique_ptr<Background> background_;
};

}  // namespace nicsim
