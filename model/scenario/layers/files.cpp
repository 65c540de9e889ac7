#include "scenario/layers/files.hpp"

#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>
#include <vector>

#include "base/text.hpp"
#include "nicsim/bundle.hpp"
#include "scenario/schema/catalog.hpp"

namespace nicsim {

std::string_view bundled_text(std::string_view path) {
  std::vector<std::string> paths;
  for (const BundledFile& file : bundled_files()) {
    if (file.path == path) return file.text;
    paths.emplace_back(file.path);
  }
  scenario::refuse(
      "", path, "no such bundled file." + scenario::did_you_mean(scenario::nearest(path, paths)));
}

namespace scenario {
namespace {

namespace fs = std::filesystem;

std::string noun(Role role) {
  if (role == Role::driver) return "driver";
  return role == Role::scenario ? "scenario" : "profile";
}

/// Empty if the file does not have this role.
std::string bundled_name(Role role, std::string_view path) {
  const fs::path file(path);
  if (role == Role::driver) return path.starts_with(kBundledDrivers) ? file.stem() : "";
  if (path.starts_with("calibration/testbeds/")) {
    return file.filename() == noun(role) + ".toml" ? file.parent_path().filename() : "";
  }
  return path.starts_with(role == Role::scenario ? "scenarios/" : "calibration/profiles/")
             ? file.stem()
             : "";
}

std::vector<File> bundled_as(Role role) {
  std::vector<File> files;
  const auto all = bundled_files();
  for (std::size_t i = 0; i < all.size(); ++i) {
    std::string name = bundled_name(role, all[i].path);
    if (!name.empty()) files.push_back({std::string(all[i].path), std::move(name), i});
  }
  return files;
}

}  // namespace

Directory File::directory() const { return {fs::path(path).parent_path(), bundled.has_value()}; }

std::string File::identity() const {
  if (bundled) return "bundled " + path;
  std::error_code error;
  const fs::path canonical = fs::canonical(path, error);
  return error ? path : canonical.string();
}

std::string File::read() const {
  if (bundled) return std::string(bundled_files()[*bundled].text);
  // Unlike a stream, this gives up a wait on a pipe when a signal such as Ctrl-C's comes.
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"),
                                                             std::fclose);
  std::string bytes;
  std::array<char, 16384> block{};
  for (std::size_t got = block.size();
       file && got == block.size() && bytes.size() <= kLargestFile;) {
    got = std::fread(block.data(), 1, block.size(), file.get());
    bytes.append(block.data(), got);
  }
  if (!file || std::ferror(file.get()) != 0) {
    refuse(path, "", "cannot be read: " + std::generic_category().message(errno) + '.');
  }
  return bytes;
}

std::vector<std::string> bundled_names(Role role) {
  std::vector<std::string> names;
  for (File& file : bundled_as(role)) names.push_back(std::move(file.name));
  return names;
}

File locate(Role role, const std::string& path_or_name, const Directory& from,
            std::string_view asker) {
  const fs::path path = fs::path(from.path) / path_or_name;
  // The system would stop reading the path at a zero byte, and open some other file.
  const bool on_disk = !from.bundled && path_or_name.find('\0') == std::string::npos;
  std::error_code error;
  const fs::file_status status = on_disk ? fs::status(path, error) : fs::file_status{};
  if (fs::exists(status) && !fs::is_directory(status)) return {path, path};

  const std::vector<File> bundle = bundled_as(role);
  for (const File& file : bundle) {
    if (from.bundled && path.lexically_normal() == file.path) return file;
  }
  for (const File& file : bundle) {
    if (same_name(file.name, path_or_name)) return file;
  }

  const std::vector<std::string> names = bundled_names(role);
  std::string why = "no such file or bundled " + noun(role) + '.';
  std::optional<std::string> meant = nearest(path.stem().string(), names);
  if (fs::is_directory(status)) {
    why = "a directory, not a " + noun(role) + " file.";
    const fs::path inside = path / (noun(role) + ".toml");
    if (fs::exists(inside, error)) meant = inside;
  } else if (error == std::errc::permission_denied) {
    why = "cannot be read: " + error.message() + '.';
  } else if (on_disk && fs::exists(path.string() + ".toml", error)) {
    meant = path_or_name + ".toml";
  }
  why += did_you_mean(meant);
  if (!names.empty()) why += " Bundled: " + listed(names, "and") + '.';
  refuse(asker, path.has_extension() ? path.string() : path_or_name, why);
}

std::string absolute_path(const std::string& path, const Directory& from) {
  const fs::path joined = fs::path(from.bundled ? "" : from.path) / path;
  std::error_code error;
  const fs::path absolute = fs::absolute(joined, error);
  return error ? joined : absolute;
}

}  // namespace scenario
}  // namespace nicsim
