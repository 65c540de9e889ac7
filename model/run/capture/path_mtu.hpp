// Works out how large each connection's packets were on the wire.
//
// A capture on a host sees packets after GRO and before TSO, and does not record their gso_size.
// But a SYN announces the MSS, and most merged packets are a whole number of segments.
#pragma once

#include <map>

#include "run/capture/dissect.hpp"

namespace nicsim::capture {

inline constexpr int kUsualMtu = 1500;

class PathMtus {
 public:
  /// `stated_mtu` is the link's, or 0 if that is left to the capture.
  explicit PathMtus(int stated_mtu) : stated_(stated_mtu) {}

  /// Takes frames of both directions.
  void learn(const Dissection& frame);

  /// The size of the packets that this one was merged from, or 0 if it went as it is.
  [[nodiscard]] int merged_at(const Dissection& frame, int link_mtu) const;
  /// The MTU that the frames so far call for.
  [[nodiscard]] int link_mtu() const;

 private:
  struct Path {
    int mtu = 0;
    int largest = 0;   ///< Of its packets beyond the usual MTU, if it has any.
    int previous = 0;  ///< The payload of the last of those.
    bool merges = false;
  };

  int stated_;
  std::map<Tuple, Path> paths_;
  std::map<int, std::int64_t> votes_;  ///< For the MTU of connections that show none.
  int likeliest_ = kUsualMtu;
  int largest_whole_ = kUsualMtu;
};

}  // namespace nicsim::capture
