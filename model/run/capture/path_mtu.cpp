#include "run/capture/path_mtu.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace nicsim::capture {
namespace {

/// Few NICs take more, so a longer packet is taken for a merged one.
constexpr int kLargestJumbo = 10'000;
constexpr int kSmallestMtu = 576;
/// QUIC's least datagram, and about the MSS of IPv6's least MTU.
constexpr int kSmallestSegment = 1200;
/// Below this, chance divisors outnumber real segment sizes.
constexpr int kSmallestGuessedMss = 1340;
constexpr std::size_t kMaxPaths = 100'000;

Tuple connection_of(const Dissection& frame) {
  return std::min(frame.tuple, frame.tuple.reversed());
}

/// A large datagram on loopback was sent as it is.
bool can_be_merged(const Dissection& frame) {
  return frame.fragment == Fragment::none && frame.headers < kSmallestMtu &&
         (frame.carries == Carries::tcp ||
          (frame.carries == Carries::udp && frame.direction != Direction::local));
}

bool is_whole_segments(const Dissection& frame, int mtu) {
  return mtu > frame.headers && frame.payload() % (mtu - frame.headers) == 0;
}

/// Ethernet's, the usual jumbo ones, and those of the large clouds; or 0 if none divides it.
int common_mtu(const Dissection& frame) {
  for (const int mtu : {kUsualMtu, 9000, 9001, 9216, 8950, 8896}) {
    if (is_whole_segments(frame, mtu)) return mtu;
  }
  return 0;
}

/// The largest MTU up to the usual one that cuts `bytes` into equal segments like these, or 0.
int dividing_mtu(const Dissection& frame, int bytes, int smallest_segment) {
  if (bytes < smallest_segment) return 0;
  for (int segment = kUsualMtu - frame.headers; segment >= smallest_segment; --segment) {
    if (bytes % segment == 0) return frame.headers + segment;
  }
  return 0;
}

/// What a large packet shows that `known` does not explain. `previous` is the last one's payload.
int revised_mtu(const Dissection& frame, int known, int previous) {
  if (is_whole_segments(frame, known)) return known;
  int mtu = known == 0 || !frame.push ? common_mtu(frame) : 0;
  if (mtu == 0 && previous > 0 && previous != frame.payload()) {
    mtu = dividing_mtu(frame, std::gcd(previous, frame.payload()), kSmallestSegment);
  }
  // One packet alone is weak evidence.
  const bool tcp = frame.carries == Carries::tcp;
  if (mtu == 0 && known == 0 && (tcp ? !frame.push : frame.size > kLargestJumbo)) {
    mtu = dividing_mtu(frame, frame.payload(), tcp ? kSmallestGuessedMss : kSmallestSegment);
  }
  return mtu > 0 ? mtu : known;
}

}  // namespace

void PathMtus::learn(const Dissection& frame) {
  if (!can_be_merged(frame)) {
    if (frame.size <= kLargestJumbo && frame.direction != Direction::local) {
      largest_whole_ = std::max(largest_whole_, frame.size);
    }
    return;
  }
  const bool tcp = frame.carries == Carries::tcp;
  const bool announces =
      frame.announced_mtu >= kSmallestMtu && frame.announced_mtu <= kLargestJumbo;
  const bool telling = tcp ? frame.size > kUsualMtu : frame.payload() >= kSmallestSegment;
  if (!announces && !telling) return;
  const Tuple connection = connection_of(frame);
  if (paths_.size() == kMaxPaths && !paths_.contains(connection)) paths_.erase(paths_.begin());
  Path& path = paths_[connection];

  if (announces) {
    path.mtu = path.mtu == 0 ? frame.announced_mtu : std::min(path.mtu, frame.announced_mtu);
  } else if (frame.size <= kUsualMtu) {
    if (!path.merges) path.mtu = std::max(path.mtu, frame.size);
  } else {
    path.mtu = revised_mtu(frame, path.mtu, std::exchange(path.previous, frame.payload()));
    const bool divides = is_whole_segments(frame, path.mtu);
    if (divides && ++votes_[path.mtu] > votes_[likeliest_]) likeliest_ = path.mtu;
    path.merges |= tcp || frame.size > kLargestJumbo || (divides && frame.size > path.mtu);
    path.largest = std::max(path.largest, frame.size);
  }
}

int PathMtus::merged_at(const Dissection& frame, int link_mtu) const {
  if (frame.size <= std::min(kUsualMtu, link_mtu) || !can_be_merged(frame)) return 0;
  const auto found = paths_.find(connection_of(frame));
  const Path path = found == paths_.end() ? Path{} : found->second;
  if (frame.carries == Carries::udp &&
      (frame.size <= stated_ || (!path.merges && frame.size <= kLargestJumbo))) {
    return 0;
  }
  const int assumed = stated_ > 0 ? stated_ : std::max(likeliest_, kUsualMtu);
  const int mtu = std::min(path.mtu > frame.headers ? path.mtu : assumed, link_mtu);
  return frame.size > mtu ? mtu : 0;
}

int PathMtus::link_mtu() const {
  int mtu = largest_whole_;
  for (const auto& [connection, path] : paths_) {
    if (path.largest > 0) mtu = std::max(mtu, path.merges ? path.mtu : path.largest);
  }
  return mtu;
}

}  // namespace nicsim::capture
