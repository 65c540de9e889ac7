#pragma once

#include <span>
#include <string_view>

namespace nicsim {

/// A scenario, profile, driver or table of measurements that is compiled into the library.
struct BundledFile {
  std::string_view path;  ///< As in the repository: "calibration/profiles/generic.toml".
  std::string_view text;
};

/// Sorted by path.
std::span<const BundledFile> bundled_files();

/// Throws InputError if no bundled file has this path.
std::string_view bundled_text(std::string_view path);

}  // namespace nicsim
