#include "run/capture/pcapng.hpp"

#include <algorithm>
#include <cmath>

namespace nicsim::capture {
namespace {

constexpr std::uint64_t kSectionHeader = 0x0a0d0d0a;
constexpr std::uint64_t kByteOrderMagic = 0x1a2b3c4d;
constexpr std::uint64_t kInterfaceDescription = 1;
constexpr std::uint64_t kObsoletePacket = 2;
constexpr std::uint64_t kSimplePacket = 3;
constexpr std::uint64_t kEnhancedPacket = 6;

constexpr std::size_t kMaxBlock = 16 << 20;
constexpr std::size_t kMaxInterfaces = 65536;

constexpr std::size_t padded(std::size_t size) { return (size + 3) / 4 * 4; }

}  // namespace

std::optional<Record> Pcapng::next(std::FILE* file) {
  while (const std::optional<std::uint64_t> type = read_block(file)) {
    if (type == kSectionHeader) interfaces_.clear();
    if (type == kInterfaceDescription) add_interface();
    if (type == kEnhancedPacket || type == kSimplePacket || type == kObsoletePacket) {
      return packet(*type);
    }
  }
  return std::nullopt;
}

std::optional<std::uint64_t> Pcapng::read_block(std::FILE* file) {
  constexpr std::size_t kSmallest = 12;
  block_.assign(kSmallest, 0);
  const std::size_t count = std::fread(block_.data(), 1, kSmallest, file);
  if (count == 0) return std::nullopt;
  const std::uint64_t type = field(0, 4);
  if (type == kSectionHeader && count == kSmallest) {
    big_endian_ = block_[8] == kByteOrderMagic >> 24U;
    in_section_ = field(8, 4) == kByteOrderMagic;
  }
  if (!in_section_) throw Damage("it is not a pcap or pcapng file, or was copied as text");
  const std::size_t size = field(4, 4);
  // A crash can leave zeros where the last writes should be.
  if (count < kSmallest || (type == 0 && size == 0)) throw CutShort();
  if (size < kSmallest || size > kMaxBlock) {
    throw Damage("a block has " + std::to_string(size) + " bytes; the limits are 12 and 16 MiB");
  }
  block_.resize(padded(size));
  const std::size_t rest = block_.size() - kSmallest;
  if (std::fread(block_.data() + kSmallest, 1, rest, file) < rest) throw CutShort();
  if (field(block_.size() - 4, 4) != size) throw Damage("a block's two lengths differ");
  block_.resize(block_.size() - 4);
  return type;
}

void Pcapng::add_interface() {
  constexpr std::size_t kOptions = 16;
  constexpr std::uint64_t kResolution = 9;
  constexpr std::uint64_t kOffset = 14;
  if (interfaces_.size() == kMaxInterfaces) throw Damage("the limit is 65,536 interfaces");
  const std::uint64_t resolution = option(kOptions, kResolution).value_or(6);
  const double ticks_per_s =
      std::pow((resolution & 0x80U) != 0 ? 2 : 10, static_cast<int>(resolution & 0x7fU));
  if (ticks_per_s > 1e19) throw Damage("an interface's time resolution is impossible");
  interfaces_.push_back(
      {.link_type = static_cast<int>(field(8, 2)),
       .ticks_per_s = static_cast<std::uint64_t>(ticks_per_s),
       .offset_s = static_cast<std::int64_t>(option(kOptions, kOffset).value_or(0))});
}

Record Pcapng::packet(std::uint64_t type) const {
  constexpr std::size_t kData = 28;
  constexpr std::uint64_t kFlags = 2;
  constexpr std::array kDirections{Direction::unknown, Direction::in, Direction::out,
                                   Direction::unknown};
  // So that the difference of two stamps fits in 64 bits of nanoseconds.
  constexpr std::int64_t kLatestS = 4'500'000'000;
  if (type == kSimplePacket) {
    const auto length = static_cast<std::uint32_t>(field(8, 4));
    const Bytes bytes = Bytes(block_).subspan(12);
    return {.link_type = interface(0).link_type,
            .length = length,
            .bytes = bytes.first(std::min<std::size_t>(length, bytes.size()))};
  }
  const std::uint64_t number = field(8, type == kObsoletePacket ? 2 : 4);
  const auto [link_type, ticks_per_s, offset_s] = interface(number);
  const std::size_t captured = field(20, 4);
  if (kData + captured > block_.size()) throw Damage("it is longer than its block");
  const std::uint64_t ticks = (field(12, 4) << 32U) | field(16, 4);
  const auto seconds = static_cast<std::int64_t>((ticks / ticks_per_s) + offset_s);
  const double fraction =
      static_cast<double>(ticks % ticks_per_s) / static_cast<double>(ticks_per_s);
  return {.stamp = std::chrono::seconds{std::clamp(seconds, -kLatestS, kLatestS)} +
                   std::chrono::nanoseconds{std::llround(1e9 * fraction)},
          .link_type = link_type,
          .interface = static_cast<std::uint32_t>(number),
          .direction = kDirections.at(option(kData + padded(captured), kFlags).value_or(0) & 3U),
          .length = static_cast<std::uint32_t>(std::max<std::uint64_t>(field(24, 4), captured)),
          .bytes = Bytes(block_).subspan(kData, captured)};
}

const Pcapng::Interface& Pcapng::interface(std::uint64_t number) const {
  if (number >= interfaces_.size()) throw Damage("no block describes its interface");
  return interfaces_[number];
}

std::uint64_t Pcapng::field(std::size_t offset, std::size_t size) const {
  if (offset + size > block_.size()) throw Damage("a block is too short for what it holds");
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < size; ++i) {
    value = (value << 8U) | block_[offset + (big_endian_ ? i : size - 1 - i)];
  }
  return value;
}

std::optional<std::uint64_t> Pcapng::option(std::size_t offset, std::uint64_t code) const {
  while (offset + 4 <= block_.size() && field(offset, 2) != 0) {
    const std::size_t size = field(offset + 2, 2);
    if (field(offset, 2) == code) return field(offset + 4, size);
    offset += 4 + padded(size);
  }
  return std::nullopt;
}

}  // namespace nicsim::capture
