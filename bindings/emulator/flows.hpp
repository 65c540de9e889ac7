// Sorts real frames into conversations. A frame may be cut short or malformed in any way.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>

namespace nicsim::emulator {

using Bytes = std::span<const std::uint8_t>;

/// Later conversations are numbered by their hash, so that memory stays bounded.
constexpr std::size_t kMaxConversations = 1U << 16U;

class FlowTable {
 public:
  /// The number of the frame's conversation, which is the same both ways. They count up in order of
  /// appearance, so that as many real flows as the model has never share one. What is not IP has 0.
  /// ARP, neighbour discovery and MLD have none: they keep the link alive, and skip the model.
  std::optional<std::uint32_t> number_of(Bytes frame);

  [[nodiscard]] int conversations() const { return static_cast<int>(numbers_.size()); }

 private:
  std::unordered_map<std::uint64_t, std::uint32_t> numbers_;
};

}  // namespace nicsim::emulator
