// The qdiscs that make_qdisc() chooses from, and what they share.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>

#include "qdisc/qdisc.hpp"

namespace nicsim {

std::unique_ptr<Qdisc> make_pfifo(const QdiscConfig& config, const NicConfig& nic);
std::unique_ptr<Qdisc> make_pfifo_fast(const QdiscConfig& config, const NicConfig& nic);
std::unique_ptr<Qdisc> make_fq_codel(const QdiscConfig& config, const NicConfig& nic);
std::unique_ptr<Qdisc> make_fq(const QdiscConfig& config, const NicConfig& nic);
std::unique_ptr<Qdisc> make_tbf(const QdiscConfig& config);
std::unique_ptr<Qdisc> make_htb(const QdiscConfig& config, std::span<const HtbClassConfig> classes,
                                const NicConfig& nic);

constexpr std::int64_t given_or(std::int64_t value, std::int64_t automatic) {
  return value < 0 ? automatic : value;
}

/// The largest frame as a qdisc counts it: psched_mtu.
inline int full_frame(const NicConfig& nic) { return nic.mtu + kEthernetHeader; }

inline constexpr int kBands = 3;

/// The default priomap. Band 0 is the most urgent.
inline int band_of(const Packet& packet) {
  static constexpr std::array kPriomap{1, 2, 2, 2, 1, 2, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1};
  return kPriomap[packet.flow->priority];
}

}  // namespace nicsim
