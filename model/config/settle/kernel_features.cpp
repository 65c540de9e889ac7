// The mainline release that brought each feature.
#include "config/frames.hpp"
#include "config/settle/steps.hpp"

namespace nicsim {
namespace {

class Features {
 public:
  explicit Features(const KernelConfig& kernel) : kernel_(kernel) {}

  [[nodiscard]] bool has(KernelVersion since) const {
    return kernel_.backports || kernel_.version >= since;
  }

  void need(bool used, const Section& section, std::string_view key, KernelVersion since) const {
    if (!used || has(since)) return;
    section.refuse(key, "this needs Linux " + since.text() + ", and " + kernel_.prefix +
                            "version is " + kernel_.version.text() + "; for a patched kernel set " +
                            kernel_.prefix + "backports = true");
  }

  /// For what is on by default: an older kernel does without, unless the user asks for it.
  void drop_if_older(bool& on, const Section& section, std::string_view key,
                     KernelVersion since) const {
    need(on && section.sets(key), section, key, since);
    on = on && has(since);
  }

 private:
  const KernelConfig& kernel_;
};

// ep_busy_loop: epoll heeds no socket's options, and before EPIOCSPARAMS it had none of its own.
void settle_epoll(const Features& features, AppConfig& app, Warnings& warnings) {
  if (!features.has({6, 9})) {
    for (const auto& [key, used] :
         {std::pair{"prefer_busy_poll", app.prefer_busy_poll},
          {"busy_poll_budget", app.busy_polls() && app.busy_poll_budget != 8}}) {
      if (!used) continue;
      warnings.push_back(app.prefix + key +
                         " has no effect: with epoll it needs the ioctl EPIOCSPARAMS, which Linux "
                         "would refuse before 6.9");
    }
    app.prefer_busy_poll = false;
    app.busy_poll_budget = 8;
  }
  // The preference alone came to poll together with irq_suspend_timeout.
  if (app.prefer_busy_poll && app.busy_poll == 0s && !features.has({6, 13})) {
    warnings.push_back(app.prefix +
                       "prefer_busy_poll has no effect: before Linux 6.13 it needs busy_poll");
    app.prefer_busy_poll = false;
  }
}

void check_app(const Features& features, AppConfig& app, Warnings& warnings) {
  const bool epoll = app.wait == Wait::epoll;
  features.need(app.busy_poll > 0s, app, "busy_poll",
                epoll ? KernelVersion{4, 12} : KernelVersion{3, 11});
  features.need(app.prefer_busy_poll, app, "prefer_busy_poll", {5, 11});
  features.need(app.busy_polls() && app.busy_poll_budget != 8, app, "busy_poll_budget", {5, 11});
  features.need(app.max_pacing_rate.bits_per_s > 0, app, "max_pacing_rate", {3, 13});
  features.need(app.reuseport, app, "reuseport", {3, 9});
  features.need(app.msg_zerocopy, app, "msg_zerocopy",
                app.is_tcp() ? KernelVersion{4, 14} : KernelVersion{5, 0});
  features.need(app.socket == SocketKind::packet_v3, app, "socket", {3, 2});
  features.need(app.is_xsk(), app, "socket", {4, 18});
  features.need(app.socket == SocketKind::io_uring_zcrx, app, "socket", {6, 15});
  const bool uring = app.io != Io::syscall;
  features.need(uring, app, "io", {5, 6});
  features.need(uring && app.multishot, app, "multishot", {6, 0});
  features.need(uring && app.msg_zerocopy, app, "msg_zerocopy", {6, 0});
  features.need(uring && app.busy_poll > 0s, app, "busy_poll", {6, 9});
  features.need(app.udp_segment, app, "udp_segment", {4, 18});
  features.need(app.udp_gro, app, "udp_gro", {5, 0});
  features.need(app.fanout != Fanout::none, app, "fanout", {3, 1});
  features.need(app.qdisc_bypass, app, "qdisc_bypass", {3, 14});
  features.drop_if_older(app.need_wakeup, app, "need_wakeup", {5, 4});
  if (epoll) settle_epoll(features, app, warnings);
}

}  // namespace

void check_kernel_version(HostConfig& host, const std::vector<TrafficConfig>& traffic,
                          Warnings& warnings) {
  KernelConfig& kernel = host.kernel;
  const Features features(kernel);
  features.need(kernel.napi == NapiMode::threaded, kernel, "napi", {5, 12});
  features.need(kernel.napi == NapiMode::threaded_busy_poll, kernel, "napi", {6, 19});
  features.need(kernel.gro_flush_timeout > 0s, kernel, "gro_flush_timeout", {3, 19});
  features.need(kernel.napi_defer_hard_irqs > 0, kernel, "napi_defer_hard_irqs", {5, 8});
  features.need(kernel.irq_suspend_timeout > 0s, kernel, "irq_suspend_timeout", {6, 13});
  features.need(!kernel.rps_cpus.empty(), kernel, "rps_cpus", {2, 6});
  features.need(kernel.rfs, kernel, "rfs", {2, 6});
  features.need(!kernel.flow_limit_cpus.empty(), kernel, "flow_limit_cpus", {3, 11});
  features.drop_if_older(kernel.bql, kernel, "bql", {3, 3});
  features.need(host.qdisc.kind == QdiscKind::fq_codel, host.qdisc, "kind", {3, 5});
  features.need(host.qdisc.kind == QdiscKind::fq, host.qdisc, "kind", {3, 12});
  features.drop_if_older(kernel.tcp_autocorking, kernel, "tcp_autocorking", {3, 14});
  features.need(kernel.uses(CongestionKind::dctcp), kernel, "tcp_congestion_control", {3, 18});
  features.need(kernel.uses(CongestionKind::bbr), kernel, "tcp_congestion_control", {4, 9});
  for (const NicConfig& nic : host.nics) {
    features.need(nic.gso_max_size > kMaxMerged + 1, nic, "gso_max_size", {5, 19});
    features.need(nic.gro_max_size > kMaxMerged + 1, nic, "gro_max_size", {5, 19});
  }
  for (AppConfig& app : host.apps) check_app(features, app, warnings);
  for (const TrafficConfig& stream : traffic) {
    features.need(stream.needs_xdp(), stream, "action", {4, 8});
    features.need(stream.action == Action::xdp_redirect, stream, "action", {4, 14});
  }
  if (kernel.netdev_budget_usecs >= 2 * kernel.jiffy()) return;
  const std::string least =
      "two ticks, which is " + std::to_string(2 * kernel.jiffy() / 1us) + "us at this hz";
  if (kernel.version >= KernelVersion{6, 12}) {
    kernel.refuse("netdev_budget_usecs", "from Linux 6.12 the least allowed is " + least);
  }
  if (kernel.version >= KernelVersion{6, 1}) {
    warnings.push_back(kernel.prefix + "netdev_budget_usecs is under " + least +
                       "; the later stable releases of Linux would refuse it");
  }
}

}  // namespace nicsim
