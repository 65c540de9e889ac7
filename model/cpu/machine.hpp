#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/engine.hpp"
#include "base/random.hpp"
#include "config/config.hpp"
#include "cpu/noise.hpp"
#include "cpu/observer.hpp"
#include "packet/ledger.hpp"

namespace nicsim {

/// What every part of one host shares: its settings, clock, counters and CPUs.
class Machine {
 public:
  /// With `beside` it is another network namespace of that machine, and has no CPUs of its own.
  Machine(Engine& engine, Ledger& ledger, const HostConfig& config, Side side, std::int64_t seed,
          const Machine* beside = nullptr);
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  ~Machine();

  Engine& engine;
  Ledger& ledger;
  const HostConfig& config;
  // Copies, which are a pointer closer.
  const KernelConfig kernel;
  const CostConfig costs;
  const Side side;
  const bool on_host;  ///< It is the host, or shares the host's CPUs.
  Counters counters{};
  MachineObserver* observer = nullptr;  ///< Of its drops. Each CPU has its own pointer.

  [[nodiscard]] Time now() const { return engine.now(); }
  [[nodiscard]] Cpu& cpu(int id) const { return *cpus_[id]; }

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

  [[nodiscard]] Random random(const std::string& name) const {
    return {seed_, (side == Side::peer ? "peer." : "") + name};
  }

  // Stages and drops describe the host. Whatever happens in its mirror is put down to the peer.
  [[nodiscard]] Stage own(Stage stage) const { return on_host ? stage : Stage::peer; }
  /// Puts the time until now down to `stage`, but for any laps that ended earlier.
  [[gnu::always_inline]] void stamp(const Packet& packet, Stage stage,
                                    std::same_as<Lap> auto... laps) const {
    if (on_host) [[likely]] {
      packet.stamp(laps..., Lap{stage, now()});
    } else {
      packet.stamp(Stage::peer, now());
    }
  }
  void stamp(const PacketQueue& packets, Stage stage) const {
    for (const Packet* p = packets.front(); p != nullptr; p = p->next) stamp(*p, stage);
  }
  void drop(Packet* packet, Place place, Counter counter, Time when) {
    counters[counter] += packet->segments;
    notify<&MachineObserver::drop>(observer, place, counter, packet->segments, when);
    ledger.drop(packet, on_host ? place : Place::peer, when);
  }
  void drop(Packet* packet, Place place, Counter counter) { drop(packet, place, counter, now()); }

 private:
  std::int64_t seed_;
  Duration jiffy_;
  std::int64_t jiffies_ = 0;
  Time next_tick_{};
  NoiseTable noise_;
  std::vector<std::shared_ptr<Cpu>> cpus_;
};

}  // namespace nicsim
