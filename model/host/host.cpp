#include "host/host.hpp"

#include "nic/rss.hpp"

namespace nicsim {

Host::Host(Engine& engine, Ledger& ledger, const Config& config, Side side, std::deque<Link>& links,
           const std::function<void(const Message&)>& on_sent, Host* beside)
    : machine(engine, ledger, side == Side::host ? config.host : config.mirror, side,
              config.run.seed, beside == nullptr ? nullptr : &beside->machine),
      stack(machine, config.link, links, beside == nullptr ? nullptr : &beside->stack) {
  if (beside != nullptr) pair_with(*beside);
  for (int i = 0; i < std::ssize(machine.config.apps); ++i) {
    if (!config.embedded || machine.config.apps[i].is_packet())
      apps_.emplace_back(stack, i, on_sent);
  }
  const CpuConfig& cpu = machine.config.cpu;
  if (cpu.stall.length > 0s) {
    for (const int id : cpu.stall_cpus) stalls_.emplace_back(machine.cpu(id), cpu.stall);
  }
  if (config.peer.model == PeerModel::mirror) {
    for (int i = 0; i < std::ssize(links); ++i) stack.device(i).nic.tx.carry_source_datagrams();
  }
}

void Host::pair_with(Host& other) {
  for (int i = 0; i < std::ssize(machine.config.nics); ++i) {
    for (int queue = 0; queue < machine.config.nics[i].queues; ++queue) {
      veths_.emplace_back(machine, stack.device(i), other.stack.device(i), queue);
      veths_.emplace_back(other.machine, other.stack.device(i), stack.device(i), queue);
    }
  }
}

int Host::queue_for(const Flow& flow, const Worker* reader, bool fragment) const {
  const TrafficConfig& traffic = *flow.traffic;
  const NicConfig& nic = machine.config.nics[traffic.nic_index];
  // veth has no RSS: a packet arrives on the queue that its sender picked.
  if (nic.driver == Driver::veth) return stack.device(traffic.nic_index).pick_tx_queue(0, flow);
  const bool host = machine.side == Side::host;
  if (host && traffic.queue != kAutoCount) return traffic.queue;
  if (nic.steering == Steering::flow) return flow.index % nic.queues;
  if (nic.steering == Steering::app && reader != nullptr) {
    return machine.config.apps[traffic.app_index].binds_queues()
               ? flow.ends[machine.side].thread
               : queue_near(nic, reader->cpu().id());
  }
  return rss_queue(nic, host ? flow.tuple : flow.tuple.reversed(), fragment);
}

void Host::adopt(Flow& flow) {
  const int app = flow.traffic->app_index;
  steer(flow, app < 0 ? nullptr : &apps_[app].adopt(flow));
}

void Host::steer(Flow& flow, const Worker* reader) const {
  FlowEnd& end = flow.ends[machine.side];
  end.queue = static_cast<std::int16_t>(queue_for(flow, reader, false));
  end.fragment_queue = static_cast<std::int16_t>(queue_for(flow, reader, true));

  // A run begins with its flows established, so a socket knows what to busy poll.
  if (end.socket != nullptr && flow.traffic->pattern != Pattern::pcap) {
    end.socket->note_napi(stack.device(flow.traffic->nic_index).napi(end.queue));
  }

  const std::vector<int>& rps_cpus = machine.kernel.rps_cpus;
  if (machine.kernel.rfs && reader != nullptr && flow.traffic->tcp) {
    end.steer_cpu = reader->cpu().id();
  } else if (!rps_cpus.empty()) {
    end.steer_cpu = static_cast<std::int16_t>(rps_cpus[scale_hash(flow.hash, rps_cpus.size())]);
  }
}

void Host::send(Message* message) {
  const Flow& flow = *message->flow;
  apps_[flow.traffic->app_index].worker(flow.ends[machine.side].thread).post(message);
}

void Host::catch_up() const {
  for (int i = 0; i < std::ssize(machine.config.nics); ++i) stack.device(i).nic.rx.catch_up();
}

}  // namespace nicsim
