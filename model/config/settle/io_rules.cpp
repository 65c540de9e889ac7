// io_uring, UDP's offloads, and ports that an app polls from user space.
#include "config/settle/steps.hpp"

namespace nicsim {
namespace {

void settle_uring(AppConfig& app, const CpuConfig& cpu, Warnings& warnings) {
  if (app.io == Io::syscall) return;
  if (!app.is_ip()) app.refuse("io", "io_uring is modelled for UDP and TCP");
  if (app.wait == Wait::epoll) {
    if (app.sets("wait"))
      warnings.push_back(app.prefix + "wait has no effect: io_uring needs no epoll");
    app.wait = Wait::block;
  }
  for (const int id : app.sqpoll_cpus) {
    if (id >= cpu.cores) app.refuse("sqpoll_cpus", "there is no CPU " + std::to_string(id));
  }
}

void take_port(HostConfig& host, int port, int owner, const std::vector<TrafficConfig>& streams) {
  NicConfig& nic = host.nics[port];
  const AppConfig& app = host.apps[owner];
  if (nic.driver == Driver::veth) app.refuse("socket", "dpdk needs a NIC, and veth is none");
  if (std::ssize(app.cpus) > nic.queues) {
    app.refuse("cpus", "each thread needs a queue of its own, and " + nic.name + " has " +
                           std::to_string(nic.queues));
  }
  const std::string why = "the kernel does not see " + nic.name + ", which " + app.name + " polls";
  for (const TrafficConfig& traffic : streams) {
    const bool crosses = traffic.nic_index == port || traffic.out_nic_index == port;
    if (crosses && (traffic.app_index != owner || traffic.needs_xdp())) traffic.refuse("nic", why);
  }
  for (const AppConfig& other : host.apps) {
    if (other.is_packet() && other.nic_index == port) other.refuse("nic", why);
  }
  nic.polled_by = owner;
  nic.lro = false;
  nic.policy = {};
  nic.driver.rings.masked_writeback = 0;
}

}  // namespace

void settle_io(HostConfig& host, const std::vector<TrafficConfig>& streams, Warnings& warnings) {
  for (int index = 0; index < std::ssize(host.apps); ++index) {
    AppConfig& app = host.apps[index];
    if (app.kind == AppKind::compute) app.io = Io::syscall;
    settle_uring(app, host.cpu, warnings);
    if (app.socket != SocketKind::dpdk) continue;
    app.wait = Wait::spin;
    app.busy_poll = {};
    app.prefer_busy_poll = false;
    for (const TrafficConfig& traffic : streams) {
      if (traffic.app_index != index) continue;
      take_port(host, traffic.nic_index, index, streams);
      take_port(host, traffic.out_nic_index, index, streams);
    }
  }
}

}  // namespace nicsim
