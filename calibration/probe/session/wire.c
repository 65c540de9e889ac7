#include "session/wire.h"

#include <linux/ethtool.h>

#include "base/util.h"

struct sockaddr_in wire_address(int net, int number) {
  const uint32_t address = (198U << 24U) | ((uint32_t)net << 16U) | (uint32_t)number;
  return (struct sockaddr_in){
      .sin_family = AF_INET, .sin_port = htons(9000), .sin_addr.s_addr = htonl(address)};
}

void wire_silence_ipv6(void) { write_text("1", "/proc/sys/net/ipv6/conf/default/disable_ipv6"); }

bool wire_use_napi(const struct device* device, struct error* error) {
  return (device_ethtool(device, &(struct ethtool_value){ETHTOOL_SGRO, 1}) &&
          device_ethtool(device, &(struct ethtool_value){ETHTOOL_STSO, 0})) ||
         fail_errno(error, "cannot put the veth pair in NAPI mode");
}
