#include "host/survey.hpp"

#include "host/node.hpp"

namespace nicsim {
namespace {

void survey_cpu(CpuSurvey& survey, const Cpu& cpu, const Stack& stack) {
  ++survey.moments;
  survey.backlog.add(stack.softnet(cpu).queued());
  if (cpu.idle()) return;
  const Thread* thread = cpu.running_thread();
  const auto known = std::ranges::find(survey.runners, thread, &CpuSurvey::Runner::thread);
  if (known == survey.runners.end()) {
    survey.runners.push_back({thread, 1});
  } else {
    ++known->moments;
  }
}

void survey_device(DeviceSurvey& survey, const NetDevice& device, const Nic* nic, Time now) {
  int to_send = 0;
  bool shaped = false;
  for (int i = 0; i < device.config.queues; ++i) {
    const QueueDriver& queue = device.queue(i);
    survey.queues[i].ring.add(queue.queued());
    survey.queues[i].tx_stopped.add(queue.tx.stopped());
    shaped = shaped || (queue.tx.qdisc != nullptr && queue.tx.qdisc->throttled());
    if (nic != nullptr) {
      to_send += nic->rx.queue(i).tx.ready.size() + nic->rx.queue(i).xdp_tx.ready.size();
    }
  }
  survey.to_send.add(to_send);
  survey.shaped.add(shaped);
  survey.pcie_writing.add(nic != nullptr && nic->pcie.writing(now));
  survey.pcie_reading.add(nic != nullptr && nic->pcie.reading(now));
}

void survey_worker(WorkerSurvey& survey, const Worker& worker, const Relay* relay) {
  const Thread& thread = worker.thread();
  survey.app = &worker.app();
  survey.thread = &thread;
  survey.busy_polls = worker.app().busy_polls() ? worker.socket().napi() : nullptr;
  survey.socket.add(worker.socket().queued());
  survey.outbox.add(worker.due());
  const bool has_work = worker.socket().queued() > 0 || worker.due() > 0;
  const bool runs = thread.cpu().running_thread() == &thread;
  const bool waits = thread.asleep() || (runs && thread.cpu().detail() == Cpu::Detail::spin);
  survey.runnable.add(!waits && (runs || has_work));
  survey.kept_waiting.add(!waits && !runs && has_work);
  survey.blocked.add(waits && has_work);
  survey.throttled.add(!thread.asleep() && thread.throttled());
  survey.relay_busy.add(relay != nullptr && !relay->thread().asleep());
}

}  // namespace

void NodeSurvey::fit(const Node& node) {
  for (int i = 0; i < std::ssize(devices); ++i) {
    const NetDevice& device = node.netns.device(i);
    devices[i].queues.resize(device.config.queues);
    for (int q = 0; q < device.config.queues; ++q)
      devices[i].queues[q].napi = &device.queue(q).napi;
  }
}

void NodeSurvey::add(const Node& node, bool own_cpus) {
  const Netns& netns = node.netns;
  if (own_cpus) cpus.resize(netns.machine.config.cpu.cores);
  for (int id = 0; id < std::ssize(cpus); ++id) {
    survey_cpu(cpus[id], netns.machine.cpu(id), netns.stack);
  }
  devices.resize(netns.devices().size());
  fit(node);
  for (int i = 0; i < std::ssize(devices); ++i) {
    survey_device(devices[i], netns.device(i), node.nic(i), netns.machine.now());
  }
  std::size_t next = 0;
  for (std::size_t index = 0; const App& app : node.apps()) {
    const Container* container = node.containers()[index++].get();
    for (int i = 0; i < app.threads(); ++i, ++next) {
      if (next == workers.size()) workers.emplace_back();
      survey_worker(workers[next], app.worker(i),
                    container == nullptr ? nullptr : container->relay());
    }
  }
}

}  // namespace nicsim
