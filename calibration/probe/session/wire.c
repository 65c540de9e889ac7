#include "session/wire.h"

#include <linux/ethtool.h>
#include <string.h>

#include "base/util.h"

struct sockaddr_in wire_address(int net, int number) {
  const uint32_t address = (198U << 24U) | ((uint32_t)net << 16U) | (uint32_t)number;
  return (struct sockaddr_in){
      .sin_family = AF_INET, .sin_port = htons(9000), .sin_addr.s_addr = htonl(address)};
}

void wire_silence_ipv6(void) { write_text("1", "/proc/sys/net/ipv6/conf/default/disable_ipv6"); }

/// Otherwise a UDP_SEGMENT packet would cross whole, as it does no wire. Old kernels lack the name.
static void cut_udp_segments(const struct device* device) {
  enum { kMost = 256, kBits = 32 };
  static union {
    struct ethtool_gstrings names;
    char room[sizeof(struct ethtool_gstrings) + ((size_t)kMost * ETH_GSTRING_LEN)];
  } list;
  list.names = (struct ethtool_gstrings){.cmd = ETHTOOL_GSTRINGS, .string_set = ETH_SS_FEATURES};
  if (!device_ethtool(device, &list)) return;
  union {
    struct ethtool_sfeatures request;
    char room[sizeof(struct ethtool_sfeatures) +
              (kMost / kBits * sizeof(struct ethtool_set_features_block))];
  } change = {.room = {0}};
  change.request.cmd = ETHTOOL_SFEATURES;
  change.request.size = (list.names.len + kBits - 1) / kBits;
  for (size_t i = 0; i < list.names.len; i++) {
    const char* name = (const char*)list.names.data + (i * ETH_GSTRING_LEN);
    if (strcmp(name, "tx-udp-segmentation") != 0) continue;
    change.request.features[i / kBits].valid = 1U << (i % kBits);
  }
  device_ethtool(device, &change);
}

bool wire_use_napi(const struct device* device, struct error* error) {
  cut_udp_segments(device);
  return (device_ethtool(device, &(struct ethtool_value){ETHTOOL_SGRO, 1}) &&
          device_ethtool(device, &(struct ethtool_value){ETHTOOL_STSO, 0})) ||
         fail_errno(error, "cannot put the veth pair in NAPI mode");
}
