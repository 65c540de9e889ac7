#include "wire/stream.hpp"

#include <boost/endian/conversion.hpp>

namespace nicsim {
namespace {

/// Peers count up from 10.0.0.1 and port 32768; the host's addresses from 198.18.0.1, and its port
/// is 5001 plus the stream's number.
Tuple made_up_tuple(const TrafficConfig& traffic, unsigned stream, unsigned flow) {
  Tuple tuple{.tcp = traffic.tcp};
  const auto sources = static_cast<unsigned>(traffic.sources);
  const auto destinations = static_cast<unsigned>(traffic.destinations);
  boost::endian::store_big_u32(tuple.bytes.data(), 0x0a000001 + (flow % sources));
  boost::endian::store_big_u32(&tuple.bytes[4], 0xc6120001 + (flow % destinations));
  // Ports skip about, as the kernel's choice does. Stepping with the address would cancel it out in
  // a hash as linear as Toeplitz.
  boost::endian::store_big_u16(&tuple.bytes[8],
                               static_cast<std::uint16_t>(32768 + (flow * 7919ULL % 28232)));
  boost::endian::store_big_u16(&tuple.bytes[10], static_cast<std::uint16_t>(5001 + stream));
  return tuple;
}

}  // namespace

std::uint64_t flow_hash_seed(const Config& config) {
  return Random(config.run.seed, "flow_hash")();
}

std::uint32_t flow_hash(std::uint64_t seed, const Tuple& tuple) {
  for (const std::uint8_t byte : tuple.with_ports()) seed = mix(seed + byte);
  return static_cast<std::uint32_t>(seed >> 32U);
}

Stream::Stream(const Config& config, int index, Recording recording,
               std::function<void(Flow&)> on_new_flow)
    : traffic(config.traffic[index]),
      index(index),
      schedule(config, traffic, std::move(recording)),
      hash_seed_(flow_hash_seed(config)),
      on_new_flow_(std::move(on_new_flow)) {}

void Stream::prefetch_flows() const {
  constexpr std::size_t kFitInCache = 256;
  if (by_number_.size() <= kFitInCache) return;
  for (const Schedule::Due& due : schedule.ahead()) {
    if (due.flow >= std::ssize(by_number_)) continue;
    __builtin_prefetch(by_number_[due.flow]);
    __builtin_prefetch(&by_number_[due.flow]->journey);
  }
}

void Stream::add_flow() {
  Flow& flow = flows_.emplace_back();
  flow.priority = traffic.priority;
  flow.htb_class = traffic.htb_class_index;
  flow.stream = index;
  flow.index = static_cast<int>(by_number_.size());
  flow.tuple = traffic.pattern == Pattern::pcap ? schedule.recorded()->tuple
                                                : made_up_tuple(traffic, index, flow.index);
  flow.hash = flow_hash(hash_seed_, flow.tuple);
  by_number_.push_back(&flow);
  on_new_flow_(flow);
}

}  // namespace nicsim
