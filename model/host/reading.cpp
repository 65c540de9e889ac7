#include "host/reading.hpp"

#include "host/host.hpp"

namespace nicsim {
namespace {

Reading::Port port_of(const NetDevice& device, const Nic* nic) {
  Reading::Port port{.queues = std::vector<Reading::Queue>(device.queues_made()),
                     .in_use = static_cast<std::size_t>(device.config.queues)};
  for (int i = 0; Reading::Queue& queue : port.queues) {
    const QueueDriver& driver = device.queue(i);
    queue.backlog = driver.queued();
    if (i < std::ssize(device.qdiscs())) queue.qdisc = device.qdiscs()[i]->queued();
    if (nic != nullptr) {
      const NicQueue& hardware = nic->rx.queue(i);
      queue.totals = hardware.totals;
      queue.cpu = hardware.irq_cpu->id();
      queue.moderation = hardware.setting().rx;
    }
    ++i;
  }
  if (nic != nullptr) port.buckets = nic->rx.buckets();
  if (nic != nullptr && device.config.queues > 1) port.rss_table = device.config.rss_table;
  return port;
}

}  // namespace

void Reading::look_at(const Host& host) {
  const Node& node = host.nodes().front();
  for (int i = 0; i < std::ssize(node.netns.devices()); ++i) {
    ports.push_back(port_of(node.netns.device(i), node.nic(i)));
  }
  cores.reserve(host.machine.config.cpu.cores);
  for (int id = 0; id < host.machine.config.cpu.cores; ++id) {
    const Cpu& cpu = host.machine.cpu(id);
    cores.push_back({host.stack.softnet(cpu).queued(),
                     static_cast<int>(cpu.run_queue().runnable().size()), cpu.clock()});
  }
  for (const App& app : node.apps()) {
    for (int i = 0; i < app.threads(); ++i) {
      const Worker& worker = app.worker(i);
      threads.push_back(
          {worker.thread().cpu_time(), worker.thread().cpu().id(), worker.socket().queued()});
    }
  }
}

}  // namespace nicsim
