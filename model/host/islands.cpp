#include "host/islands.hpp"

#include <future>

#include "host/partition.hpp"

namespace nicsim {

Islands::Islands(const Config& config, Ledger& ledger, int threads) {
  if (threads < 1) return;
  std::vector<Ledger*> ledgers{&ledger};
  for (std::vector<int>& cpus : partition(config)) {
    if (islands_.size() == ledgers.size() && std::ssize(ledgers) < threads) {
      ledgers.push_back(&ledger.add_branch());
    }
    Ledger& own = *ledgers[islands_.size() % ledgers.size()];
    islands_.push_back({engines_.emplace_back(Mode::fast), own, std::move(cpus)});
  }
  threads_ = ledgers.size();
}

void Islands::run_until(Time time, Machine& whole, NicReceiver& receiver) {
  constexpr int kFramesInStretch = 32768;
  constexpr int kFramesWorthAThread = 500;
  Machine& first = *whole.islands().front();
  do {
    Time before_tick = whole.tick(first.jiffies() + 1) - Duration{1};
    if (first.now() == before_tick) {
      whole.share_tick();
      before_tick += whole.tick(1) - Time{};
    }
    const auto [until, frames] = receiver.deal(std::min(time, before_tick), kFramesInStretch);
    run_stretch(until, receiver, frames >= kFramesWorthAThread * static_cast<int>(threads_));
  } while (first.now() < time);
  whole.gather();
  whole.ledger.gather();
}

void Islands::run_stretch(Time until, const NicReceiver& receiver, bool in_parallel) const {
  // An island's ledger is that of its thread.
  const auto run = [&](std::size_t thread) {
    for (std::size_t i = thread; i < islands_.size(); i += threads_) {
      islands_[i].engine.run_until(until);
      receiver.island(i).catch_up();
    }
  };
  std::vector<std::future<void>> others;
  for (std::size_t thread = 1; thread < threads_; ++thread) {
    others.push_back(
        std::async(in_parallel ? std::launch::async : std::launch::deferred, run, thread));
  }
  run(0);
  for (std::future<void>& other : others) other.get();
}

}  // namespace nicsim
