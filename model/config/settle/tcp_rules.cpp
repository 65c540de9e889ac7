// The congestion controller, the fixed window, and the path that TCP finds.
#include <algorithm>
#include <cmath>

#include "config/frames.hpp"
#include "config/settle/steps.hpp"

namespace nicsim {
namespace {

constexpr int kUsualFixedCwnd = 512;

double round_trip_bytes(const LinkConfig& link, BitRate rate) {
  return 2 * to_seconds(link.delay) * rate.bits_per_s / 8;
}

}  // namespace

// tcp_cwnd and the controller's name both say how the window is set, so the later layer wins.
void settle_tcp(HostConfig& host, const LinkConfig& link, Warnings& warnings) {
  KernelConfig& kernel = host.kernel;
  const auto layer_of = [&](std::string_view key) {
    const auto found = kernel.given.find(key);
    return found == kernel.given.end() ? -1 : found->second.layer;
  };
  if (layer_of("tcp_cwnd") > layer_of("tcp_congestion_control")) {
    kernel.tcp_congestion_control = CongestionKind::fixed;
  }
  if (!kernel.has_fixed_cwnd() && kernel.sets("tcp_cwnd")) {
    warnings.push_back(kernel.prefix + "tcp_cwnd has no effect: a controller sets the window");
  }
  if (kernel.has_fixed_cwnd() && !kernel.sets("tcp_autocorking")) kernel.tcp_autocorking = false;
  if (layer_of("tcp_cwnd") >= 0) return;
  // A window that nobody chose fills the path, and leaves the buffers as the limit.
  double segments = kUsualFixedCwnd;
  for (const NicConfig& nic : host.nics) {
    segments = std::max(segments, 1.25 * round_trip_bytes(link, nic.speed) / mss_for(nic.mtu));
  }
  kernel.tcp_cwnd = static_cast<int>(std::min(segments, 1e6));
}

void settle_path(Config& config) {
  PathConfig& path = config.path;
  path.exists = path.rate.bits_per_s > 0 || path.buffer >= 0 || path.loss > 0 || path.gro ||
                path.ecn_threshold >= 0;
  if (!path.exists) return;
  if (config.host.on_veth() || config.embedded) {
    path.refuse(path.given.begin()->first, config.embedded
                                               ? "the other simulator has the network"
                                               : "a veth pair has no network between its ends");
  }
  const NicConfig& nic = config.host.nics.front();
  const double frame = nic.mtu + kEthernetHeader;
  const bool narrows = path.rate.bits_per_s > 0 && path.rate.bits_per_s < nic.speed.bits_per_s;
  const double round_trip = round_trip_bytes(config.link, narrows ? path.rate : nic.speed);
  if (path.buffer < 0) path.buffer = std::llround(std::max(round_trip, 100 * frame));
  // The bound under which DCTCP leaves a link idle: Alizadeh and others, SIGCOMM 2010.
  if (path.ecn_threshold < 0) {
    path.ecn_threshold =
        std::min<std::int64_t>(std::llround(std::max(round_trip / 7, 20 * frame)), path.buffer / 2);
  }
}

}  // namespace nicsim
