#pragma once

namespace nicsim::benchmark {

/// Runs stock ns-3 with one UDP flow of small packets at 1 Mpps over one point-to-point link.
/// Returns the packets delivered.
double run_ns3_flow(int packets);

}  // namespace nicsim::benchmark
