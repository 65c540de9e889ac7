#include "config/types.hpp"

#include <algorithm>

namespace nicsim {

int SizeMix::largest() const {
  return entries.empty() ? 0 : std::ranges::max(entries, {}, &Entry::bytes).bytes;
}

std::string KernelVersion::text() const {
  return std::to_string(major) + "." + std::to_string(minor);
}

}  // namespace nicsim
