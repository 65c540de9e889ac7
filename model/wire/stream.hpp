#pragma once

#include <deque>
#include <functional>

#include "wire/schedule.hpp"

namespace nicsim {

std::uint64_t flow_hash_seed(const Config& config);
/// The kernel's hash of a flow.
std::uint32_t flow_hash(std::uint64_t seed, const Tuple& tuple);

/// One [traffic] table: its flows and its schedule.
class Stream {
 public:
  /// `on_new_flow` tells the hosts of each flow before its first message.
  Stream(const Config& config, int index, Recording recording,
         std::function<void(Flow&)> on_new_flow);

  const TrafficConfig& traffic;
  const int index;
  Schedule schedule;

  [[nodiscard]] const std::deque<Flow>& flows() const { return flows_; }
  Flow& flow(int number) {
    while (number >= std::ssize(by_number_)) add_flow();
    return *by_number_[number];
  }

  /// Moves past the next message, and returns its flow.
  Flow& take() {
    Flow& taken = flow(schedule.next().flow);
    if (schedule.advance()) prefetch_flows();
    return taken;
  }

  /// The flows that exist so far.
  [[nodiscard]] Flow* const* by_number() const { return by_number_.data(); }
  /// Moves past so many of the messages ahead.
  void skip(std::size_t messages) {
    if (schedule.advance(messages)) prefetch_flows();
  }

 private:
  [[gnu::cold, gnu::noinline]] void add_flow();
  [[gnu::noinline]] void prefetch_flows() const;

  std::uint64_t hash_seed_;
  std::function<void(Flow&)> on_new_flow_;
  std::deque<Flow> flows_;
  std::vector<Flow*> by_number_;
};

}  // namespace nicsim
