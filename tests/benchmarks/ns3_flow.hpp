#pragma once

#include <array>
#include <utility>

namespace nicsim::benchmark {

/// Runs stock ns-3 with one UDP flow of small packets at 1 Mpps over one point-to-point link.
/// Returns the packets delivered.
double run_ns3_flow(int packets);

enum class Ns3Load { udp, sparse_udp, tcp };
inline constexpr std::array kNs3Loads{std::pair{"udp", Ns3Load::udp},
                                      std::pair{"sparse_udp", Ns3Load::sparse_udp},
                                      std::pair{"tcp", Ns3Load::tcp}};

/// The same data over one link, with a nicsim host on no node, on the receiver, or on both.
/// Returns the packets of data.
double run_ns3_load(Ns3Load load, int hosts);

}  // namespace nicsim::benchmark
