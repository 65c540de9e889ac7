// Finding a scenario, a profile or a driver, on disk or in the bundle.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nicsim::scenario {

enum class Role : std::uint8_t { scenario, profile, driver };

inline constexpr std::size_t kLargestFile = std::size_t{1} << 20U;

/// What relative paths start from. The default is the working directory.
struct Directory {
  std::string path;
  bool bundled = false;
};

struct File {
  std::string path;                    ///< On disk, or in the repository if bundled.
  std::string name;                    ///< The bundled name, or the path.
  std::optional<std::size_t> bundled;  ///< The index in bundled_files().

  [[nodiscard]] Directory directory() const;
  /// Equal for all paths to one file.
  [[nodiscard]] std::string identity() const;
  /// Throws InputError. Stops a little past kLargestFile, so an endless file is harmless.
  [[nodiscard]] std::string read() const;
};

std::vector<std::string> bundled_names(Role role);

/// A file that exists wins over a bundled name. The InputError opens with `asker`, if not empty.
File locate(Role role, const std::string& path_or_name, const Directory& from,
            std::string_view asker);

/// `path` as seen from `from`, made absolute so that it survives a change of directory.
std::string absolute_path(const std::string& path, const Directory& from);

}  // namespace nicsim::scenario
