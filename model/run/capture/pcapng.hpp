// Reads pcapng's blocks. libpcap refuses a file whose interfaces differ in link type or snap
// length, and tells neither a frame's interface nor its direction.
#pragma once

#include <cstdio>
#include <stdexcept>
#include <vector>

#include "run/capture/file.hpp"

namespace nicsim::capture {

struct Damage : std::runtime_error {
  using runtime_error::runtime_error;
};
struct CutShort : std::exception {};

class Pcapng {
 public:
  static constexpr int kFirstByte = 0x0a;

  /// Nothing at the end. Throws Damage or CutShort.
  std::optional<Record> next(std::FILE* file);

 private:
  struct Interface {
    int link_type = 0;
    std::uint64_t ticks_per_s = 1'000'000;
    std::int64_t offset_s = 0;
  };

  std::optional<std::uint64_t> read_block(std::FILE* file);
  void add_interface();
  [[nodiscard]] Record packet(std::uint64_t type) const;
  [[nodiscard]] const Interface& interface(std::uint64_t number) const;
  /// In the block, which starts with its type.
  [[nodiscard]] std::uint64_t field(std::size_t offset, std::size_t size) const;
  /// The value of the option with this code, among those that start at `offset`.
  [[nodiscard]] std::optional<std::uint64_t> option(std::size_t offset, std::uint64_t code) const;

  std::vector<std::uint8_t> block_;
  std::vector<Interface> interfaces_;
  bool in_section_ = false;
  bool big_endian_ = false;
};

}  // namespace nicsim::capture
