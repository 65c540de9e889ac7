#include "nic/rss.hpp"

namespace nicsim {

std::uint32_t toeplitz(std::span<const std::uint8_t> key, std::span<const std::uint8_t> input) {
  std::uint32_t hash = 0;
  std::uint64_t window = 0;  // The key's 40 bits from the present byte on.
  for (std::size_t i = 0; i < 4; ++i) window = (window << 8U) | key[i];
  for (std::size_t i = 0; i < input.size(); ++i) {
    window = (window << 8U) | key[i + 4];
    for (unsigned bit = 0; bit < 8; ++bit) {
      if ((input[i] & (0x80U >> bit)) != 0) hash ^= static_cast<std::uint32_t>(window >> (8 - bit));
    }
  }
  return hash;
}

std::size_t rss_bucket(const NicConfig& nic, const Tuple& tuple, bool fragment) {
  const HashFields fields = tuple.tcp ? nic.tcp_hash : nic.udp_hash;
  const bool ports = fields == HashFields::addresses_and_ports && !fragment;
  const auto hash = toeplitz(nic.rss_key_bytes, ports ? tuple.with_ports() : tuple.addresses());
  return hash % nic.rss_table.size();
}

int rss_queue(const NicConfig& nic, const Tuple& tuple, bool fragment) {
  return nic.queues == 1 ? 0 : nic.rss_table[rss_bucket(nic, tuple, fragment)];
}

}  // namespace nicsim
