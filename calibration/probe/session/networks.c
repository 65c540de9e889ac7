#include "session/networks.h"

#include <fcntl.h>
#include <sched.h>

#include "base/util.h"
#include "host/tool.h"
#include "session/relay.h"
#include "session/wire.h"

// An address is 198.18.0.N on the wire, and 198.19.0.N in a container or a tunnel.
enum { kWire = 18, kInner = 19 };
enum { kDriver = 1, kReflector = 2, kMacvlanHost = 3, kGateway = 254 };

struct side {
  int number;
  int host;  ///< The namespace with its end of the wire.
  struct route* route;
};

static bool enter(int netns, struct error* error) {
  return setns(netns, CLONE_NEWNET) == 0 || fail_errno(error, "cannot enter a network namespace");
}

/// Enters it too. The descriptor is left open across exec(), for `ip` to name it by.
static bool make_namespace(int* netns, struct error* error) {
  if (unshare(CLONE_NEWNET) != 0) return fail_errno(error, "cannot make a network namespace");
  wire_silence_ipv6();
  *netns = open("/proc/self/ns/net", O_RDONLY);  // NOLINT(android-cloexec-open)
  return *netns >= 0 || fail_errno(error, "cannot open a network namespace");
}

static bool raise_device(const char* device, int net, int number, struct error* error) {
  return tool_run(error, "ip address add 198.%d.0.%d/24 dev %s", net, number, device) &&
         tool_run(error, "ip link set %s up", device);
}

static bool raise_wire(struct side* side, struct error* error) {
  struct device device = {.fd = -1};
  side->route->netns = side->host;
  side->route->local = wire_address(kWire, side->number);
  side->route->remote = wire_address(kWire, kDriver + kReflector - side->number);
  const bool ok = enter(side->host, error) && device_open(&device, "wire0", error) &&
                  wire_use_napi(&device, error) &&
                  raise_device("wire0", kWire, side->number, error);
  device_close(&device);
  return ok;
}

static bool make_wire(struct side* driver, struct side* reflector, struct error* error) {
  return make_namespace(&driver->host, error) && make_namespace(&reflector->host, error) &&
         tool_run(error,
                  "ip link add wire0 numtxqueues 1 numrxqueues 1 type veth peer name wire0 "
                  "numtxqueues 1 numrxqueues 1 netns /proc/self/fd/%d",
                  driver->host) &&
         raise_wire(driver, error) && raise_wire(reflector, error);
}

static void talk_inside(struct side* side) {
  side->route->local = wire_address(kInner, side->number);
  side->route->remote = wire_address(kInner, kDriver + kReflector - side->number);
}

/// A bridge in the side's host, and a container behind it. Ends in the container.
static bool add_container(struct side* side, int mtu, struct error* error) {
  int* container = &side->route->netns;
  return make_namespace(container, error) && enter(side->host, error) &&
         tool_run(error, "ip link add br0 up type bridge mcast_snooping 0") &&
         tool_run(error,
                  "ip link add veth0 up mtu %d master br0 type veth peer name eth0 mtu %d netns "
                  "/proc/self/fd/%d",
                  mtu, mtu, *container) &&
         enter(*container, error) && raise_device("eth0", kInner, side->number, error);
}

static bool add_chain(const char* kind, struct error* error) {
  return tool_run(error, "nft add table lab") &&
         tool_run(error, "nft add chain lab inward { type %s hook prerouting priority 0 ; }", kind);
}

static bool make_macvlan(struct side* driver, struct side* reflector, struct error* error) {
  struct route* route = reflector->route;
  route->local = driver->route->remote = wire_address(kWire, kMacvlanHost);
  return make_namespace(&route->netns, error) && enter(reflector->host, error) &&
         tool_run(error, "ip link add eth0 link wire0 netns /proc/self/fd/%d type macvlan",
                  route->netns) &&
         enter(route->netns, error) && raise_device("eth0", kWire, kMacvlanHost, error);
}

static bool make_bridge(struct side* driver, struct side* reflector, bool nat,
                        struct error* error) {
  reflector->route->local = wire_address(kInner, kReflector);
  const bool routed =
      add_container(reflector, 1500, error) &&
      tool_run(error, "ip route add default via 198.%d.0.%d", kInner, kGateway) &&
      enter(reflector->host, error) && raise_device("br0", kInner, kGateway, error) &&
      (write_text("1", "/proc/sys/net/ipv4/ip_forward") || fail_errno(error, "cannot forward"));
  if (!routed) return false;
  if (nat) {
    return add_chain("nat", error) &&
           tool_run(error, "nft add rule lab inward iif wire0 dnat to 198.%d.0.%d", kInner,
                    kReflector);
  }
  driver->route->remote = reflector->route->local;
  return enter(driver->host, error) &&
         tool_run(error, "ip route add default via 198.%d.0.%d", kWire, kReflector);
}

static bool add_vxlan(struct side* side, struct error* error) {
  talk_inside(side);
  return add_container(side, 1450, error) && enter(side->host, error) &&
         tool_run(error,
                  "ip link add vxlan0 up master br0 type vxlan id 1 dstport 4789 dev wire0 remote "
                  "198.%d.0.%d",
                  kWire, kDriver + kReflector - side->number);
}

static bool add_tun(struct side* side, struct error* error) {
  struct route* route = side->route;
  const bool ok = enter(side->host, error) &&
                  relay_start(route->local, route->remote, &route->relay, error) &&
                  tool_run(error, "ip link set tun0 mtu 1440") &&
                  raise_device("tun0", kInner, side->number, error);
  talk_inside(side);
  return ok;
}

static bool make(int network, struct side* driver, struct side* reflector, struct error* error) {
  if (!make_wire(driver, reflector, error)) return false;
  switch (network) {
    case kConntrack:
      // A rule that asks for a connection's state makes Linux track them all.
      return add_chain("filter", error) &&
             tool_run(error, "nft add rule lab inward ct state invalid drop");
    case kMacvlan:
      return make_macvlan(driver, reflector, error);
    case kVxlan:
      return add_vxlan(driver, error) && add_vxlan(reflector, error);
    case kTun:
      return add_tun(driver, error) && add_tun(reflector, error);
    default:
      return make_bridge(driver, reflector, network == kNat, error);
  }
}

bool networks_make(const struct plan* plan, int home, struct route driver[kNetworks],
                   struct route reflector[kNetworks], struct error* error) {
  bool tried[kNetworks] = {[kHost] = true};
  bool any = false;
  for (const struct trial* trial = plan->trials; trial < plan->trials + plan->count; trial++) {
    const int network = trial->network;
    if (tried[network]) continue;
    tried[network] = true;
    struct side near = {.number = kDriver, .route = &driver[network]};
    struct side far = {.number = kReflector, .route = &reflector[network]};
    near.route->made = far.route->made = make(network, &near, &far, &near.route->trouble);
    any |= near.route->made;
  }
  // A bridge's port forwards once linkwatch has seen its carrier, which may take a second.
  for (const int64_t end = now_ns() + (1100 * kMs); any && now_ns() < end;) sleep_ns(50 * kMs);
  return enter(home, error);
}
