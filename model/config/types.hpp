// The kinds of value that parameters have, beyond the plain units.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "base/duration.hpp"

namespace nicsim {

struct Frequency {
  double hz = 0;
};

/// CPU time: a part that scales with the clock, and a part (memory, PCIe) that does not.
struct CostTerm {
  double cycles = 0;
  double seconds = 0;
  double weight = 1;
};

/// One term, or several that form a measured histogram.
struct Cost {
  std::vector<CostTerm> terms;
};

/// How fast a stream sends.
struct Rate {
  enum class Unit { messages, bits, line };
  Unit unit = Unit::messages;
  double per_second = 0;
};

/// One size, or several with their weights.
struct SizeMix {
  struct Entry {
    int bytes = 0;
    double weight = 1;
  };
  std::vector<Entry> entries;

  [[nodiscard]] int largest() const;
};

/// tcp_rmem or tcp_wmem. The least size matters only under memory pressure, and is left out.
struct SysctlSizes {
  int initial = 0;  ///< Zero for Linux's default.
  int most = 0;
};

struct KernelVersion {
  int major = 0;
  int minor = 0;

  auto operator<=>(const KernelVersion&) const = default;
  [[nodiscard]] std::string text() const;
};

}  // namespace nicsim
