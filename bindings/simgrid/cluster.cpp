#include <xbt/log.h>
// This needs the macros of the header above.
#include <simgrid/version.h>

#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>
#include <simgrid/s4u/Link.hpp>
#include <simgrid/s4u/NetZone.hpp>

#if SIMGRID_VERSION < 33400
#include <simgrid/kernel/resource/NetworkModelIntf.hpp>
#endif

#include "nicsim/simgrid.hpp"

XBT_LOG_NEW_DEFAULT_CATEGORY(nicsim, "Hosts that nicsim has timed");

namespace nicsim {
namespace {

namespace s4u = simgrid::s4u;

/// Only a unit: SimGrid multiplies a route's latency by the factor for the message's size.
constexpr double kRouteLatencyS = 1e-6;

#if SIMGRID_VERSION >= 40000
// Asking for the root would make it, and with it the models, before they are configured.
bool has_platform(const s4u::Engine& engine) { return engine.get_host_count() > 0; }

s4u::NetZone* make_zone() {
  return s4u::Engine::get_instance()->get_netzone_root()->add_netzone_star("nicsim");
}

void add_node(s4u::NetZone& zone, const std::string& number, const MessageCurve& curve) {
  s4u::Host* host = zone.add_host("host-" + number, curve.clock_hz);
  host->set_core_count(curve.cores)->seal();
  s4u::Link* link = zone.add_split_duplex_link("link-" + number, curve.link_bytes_per_s);
  link->set_latency(kRouteLatencyS / 2)->seal();
  zone.add_route(host, nullptr, {{link, s4u::LinkInRoute::Direction::UP}}, true);
}
#else
bool has_platform(const s4u::Engine& engine) { return engine.get_netzone_root() != nullptr; }

s4u::NetZone* make_zone() { return s4u::create_star_zone("nicsim"); }

void add_node(s4u::NetZone& zone, const std::string& number, const MessageCurve& curve) {
  s4u::Host* host = zone.create_host("host-" + number, curve.clock_hz);
  host->set_core_count(curve.cores)->seal();
  s4u::Link* link = zone.create_split_duplex_link("link-" + number, curve.link_bytes_per_s);
  link->set_latency(kRouteLatencyS / 2)->seal();
  zone.add_route(host->get_netpoint(), nullptr, nullptr, nullptr,
                 {{link, s4u::LinkInRoute::Direction::UP}}, true);
}
#endif

void set_factors(s4u::NetZone& zone, const MessageCurve& curve) {
  const auto latency = [curve](double size, auto&&...) {
    return curve.at(size).latency_s / kRouteLatencyS;
  };
  const auto bandwidth = [curve](double size, auto&&...) {
    return curve.at(size).bytes_per_s / curve.link_bytes_per_s;
  };
#if SIMGRID_VERSION >= 33400
  zone.set_latency_factor_cb(latency);
  zone.set_bandwidth_factor_cb(bandwidth);
#else
  zone.get_network_model()->set_lat_factor_cb(latency);
  zone.get_network_model()->set_bw_factor_cb(bandwidth);
#endif
}

void check_hosts(int hosts) {
  if (hosts < 2) throw InputError("create_simgrid_cluster: a cluster needs at least 2 hosts");
  if (!s4u::Engine::has_instance() || has_platform(*s4u::Engine::get_instance())) {
    throw InputError("create_simgrid_cluster: needs an engine that has no platform yet");
  }
}

}  // namespace

s4u::NetZone* create_simgrid_cluster(const MessageCurve& curve, int hosts) {
  check_hosts(hosts);
  if (curve.pieces.empty()) throw InputError("create_simgrid_cluster: the curve has no pieces");
  // The curve already holds TCP's window and its ACKs.
  s4u::Engine::set_config("network/TCP-gamma", 1e30);
  s4u::Engine::set_config("network/crosstraffic", false);

  s4u::NetZone* zone = make_zone();
  set_factors(*zone, curve);
  for (int i = 0; i < hosts; ++i) add_node(*zone, std::to_string(i), curve);
  return zone->seal();
}

s4u::NetZone* create_simgrid_cluster(const Scenario& scenario, int hosts) {
  check_hosts(hosts);
  const MessageCurve curve = measure_curve(scenario);
  for (const std::string& warning : curve.warnings) XBT_WARN("%s", warning.c_str());
  return create_simgrid_cluster(curve, hosts);
}

}  // namespace nicsim
