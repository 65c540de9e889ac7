#include "nic/ddio.hpp"

#include <cmath>

namespace nicsim {
namespace {

constexpr int kLine = 64;
/// The table of miss ratios ends at a fill where hardly any write hits.
constexpr int kMostFill = 8;
constexpr int kStepsPerFill = 16;

std::int64_t lines_in(std::int64_t bytes) { return (bytes + kLine - 1) / kLine; }

double overflow(double fill) { return fill <= 1 ? 0 : 1 - (1 / fill); }

// A line is evicted if any of the misses in its set picks its way, and the others miss as often as
// it does.
double miss_ratio_among(int others, int ways) {
  if (others < ways) return 0;
  double miss = 1;
  for (int i = 0; i < 100; ++i) miss = 1 - std::pow(1 - (1.0 / ways), others * miss);
  return miss;
}

// Addresses are hashed, so the number of other lines in a line's set is Poisson's.
std::vector<double> miss_ratios(int ways) {
  std::vector<double> among((2L * kMostFill * ways) + 16);
  for (int others = 0; others < std::ssize(among); ++others) {
    among[others] = miss_ratio_among(others, ways);
  }
  std::vector<double> ratios((kMostFill * kStepsPerFill) + 1);
  for (int step = 0; step < std::ssize(ratios); ++step) {
    const double mean = static_cast<double>(ways * step) / kStepsPerFill;
    double chance = std::exp(-mean);
    for (int others = 0; others < std::ssize(among); ++others) {
      ratios[step] += chance * among[others];
      chance *= mean / (others + 1);
    }
  }
  return ratios;
}

}  // namespace

Ddio::Ddio(const NicConfig& nic)
    : nic_(nic), cache_lines_(static_cast<double>(nic.ddio_cache) / kLine) {
  if (nic.ddio_cache > 0 && nic.ddio_ways > 0) miss_ratios_ = miss_ratios(nic.ddio_ways);
}

double Ddio::miss_ratio(double fill) const {
  if (miss_ratios_.empty()) return overflow(fill);
  if (fill >= kMostFill) return miss_ratios_.back();
  const double place = fill * kStepsPerFill;
  const auto step = static_cast<std::size_t>(place);
  return std::lerp(miss_ratios_[step], miss_ratios_[step + 1], place - static_cast<double>(step));
}

void Ddio::write(Packet& frame, RxRing& ring) {
  lines_taken_ += lines_in(std::max<std::int64_t>(frame.length, nic_.ddio_buffer));
  ring.written += frame.descriptors;
  // What all the rings take while this one goes round once.
  const double round =
      static_cast<double>(lines_taken_) * nic_.rx_ring / static_cast<double>(ring.written);
  frame.ddio_miss = static_cast<float>(miss_ratio(round / cache_lines_));
  frame.dma_mark = static_cast<std::uint32_t>(lines_taken_);
  lines_written_ += lines_in(frame.length);
  lines_missed_ += frame.ddio_miss * static_cast<double>(lines_in(frame.length));
}

double Ddio::eviction(const Packet& frame) const {
  return overflow((static_cast<std::uint32_t>(lines_taken_) - frame.dma_mark) / cache_lines_);
}

}  // namespace nicsim
