#include "report/stations.hpp"

#include <boost/format.hpp>

namespace nicsim {
namespace {

using boost::format;

/// A server that loses or holds up messages is the limit from this share of its time. It is below
/// kSaturated, since it is sampled, and since random arrivals leave even an overloaded server gaps.
constexpr double kPressed = 0.8;
/// Of a CPU, from which its other users starve one.
constexpr double kRivalsShare = 0.35;
/// Of its time, from which a quota is what limits a thread.
constexpr double kThrottled = 0.1;
/// A ring with less than one poll's worth is no sign of overload, since polls grow with the load.
constexpr double kStandingRing = 64;

/// The host or its mirror, as one stream sees it.
class End {
 public:
  End(const Measurement& m, std::size_t stream, bool peer)
      : m_(m),
        traffic_(m.config.traffic[stream]),
        tally_(m.streams[stream]),
        peer_(peer),
        remote_(peer && !m.config.host.on_veth()),
        config_(peer ? m.config.mirror : m.config.host),
        node_(peer ? m.survey.peer : m.survey.host),
        cpus_(remote_ ? m.survey.peer.cpus : m.survey.host.cpus),
        times_(remote_ ? m.usage.peer_cpus : m.usage.cpus) {}

  /// From the port to the socket's reader.
  void receive(std::vector<Station>& way) const {
    const DeviceSurvey& device = node_.devices[traffic_.nic_index];
    way.push_back(allowance(Counter::bw_in_allowance_exceeded));
    way.back().places = {Place::allowance, Place::vhost};
    Station& pcie = way.emplace_back(Station{.at_peer = remote_});
    note_pcie(pcie, device.pcie_writing());
    // What takes all that a full link brings is not the limit.
    const bool keeps_up = full_link(m_, traffic_.nic_index, peer_) && pcie_drops() == 0;
    if (device.pcie_writing() > kSaturated && !keeps_up) pcie.saturated = pcie.busiest;
    way.push_back(ring(device));
    way.push_back(backlog());
    way.push_back({.at_peer = remote_, .places = {Place::conntrack}});
    way.push_back(relay(Place::socket));
    way.push_back(worker(&WorkerSurvey::socket, Place::socket));
  }

  void send(std::vector<Station>& way) const {
    way.push_back(worker(&WorkerSurvey::outbox, Place::sndbuf));
  }

  /// From the qdisc to the wire.
  void transmit(std::vector<Station>& way, int nic) const {
    const DeviceSurvey& device = node_.devices[nic];
    way.push_back(relay(Place::tun));
    Station station = allowance(Counter::bw_out_allowance_exceeded);
    station.places = {Place::sndbuf, Place::qdisc, Place::tx_ring};
    // Without a rate of its own, fq holds packets only for TCP's pacing.
    const bool shapes = config_.qdisc.kind != QdiscKind::fq || config_.qdisc.maxrate.bits_per_s > 0;
    if (shapes && (device.shaped() > kPressed || (device.shaped() > 0 && at_shapers_rate(nic)))) {
      station.saturated = whose() + "qdisc shapes it to its rate";
    }
    note_pcie(station, device.pcie_reading());
    if (station.busiest && device.to_send.occupied() > kPressed)
      station.saturated = station.busiest;
    if (const Clause link = full_link(m_, nic, !peer_)) station.saturated = link;
    for (int i = 0; i < std::ssize(device.queues); ++i) {
      note_cpu(station, poller_of(device, i, nic));
      if (device.queues[i].tx_stopped() < 0.5) continue;
      station.held = whose() + "transmit queue is stopped while it waits for completions";
    }
    way.push_back(station);
  }

  static Clause full_link(const Measurement& m, int index, bool out) {
    const NicConfig& nic = m.config.host.nics[index];
    const Usage::Port& port = m.usage.ports[index];
    const std::int64_t bytes = out ? port.tx_wire_bytes : port.rx_wire_bytes;
    if (8 * m.per_s(bytes) < 0.98 * nic.speed.bits_per_s) return {};
    return (format("the link %s %s is full") % (out ? "out of" : "into") %
            (m.usage.ports.size() == 1 ? "the host" : nic.name))
        .str();
  }

 private:
  [[nodiscard]] std::string whose() const { return peer_ ? "the peer's " : "the "; }

  void note_pcie(Station& station, double load) const {
    if (load < kPressed) return;
    station.load = load;
    station.busiest = peer_ ? "the peer's PCIe cannot keep up" : "PCIe cannot keep up";
  }

  /// It is the limit if it has held back most frames.
  [[nodiscard]] Station allowance(Counter bandwidth) const {
    const Counters& counters = remote_ ? m_.peer_counters : m_.counters;
    const bool out = bandwidth == Counter::bw_out_allowance_exceeded;
    Station station{.at_peer = remote_};
    for (const Counter counter : {Counter::pps_allowance_exceeded, bandwidth}) {
      if (2 * counters[counter] <= counters[out ? Counter::tx_packets : Counter::rx_packets])
        continue;
      station.saturated = whose() +
                          (counter == bandwidth ? "bandwidth (nic.bw_allowance)"
                                                : "packet rate (nic.pps_allowance)") +
                          " is at what the cloud allows";
    }
    return station;
  }

  [[nodiscard]] Station relay(Place place) const {
    for (const WorkerSurvey& worker : node_.workers) {
      if (!serves(worker) || worker.app->network != Network::tun) continue;
      Station station{.at_peer = remote_, .places = {place}};
      if (worker.relay_busy() > kSaturated)
        station.saturated = whose() + "VPN's relay has no time to spare";
      return station;
    }
    return {};
  }

  [[nodiscard]] bool serves(const WorkerSurvey& worker) const {
    return traffic_.app_index >= 0 && worker.app == &config_.apps[traffic_.app_index];
  }

  [[nodiscard]] double pcie_drops() const {
    return peer_ ? 0 : static_cast<double>(m_.usage.ports[traffic_.nic_index].pcie_drops);
  }

  /// A bucket saves up its tokens, so it can be the limit although its queue is often empty.
  [[nodiscard]] bool at_shapers_rate(int nic) const {
    const Usage::Port& port = m_.usage.ports[nic];
    constexpr int kFraming = wire_bytes(100) - 100;
    const std::int64_t bytes = peer_ ? port.rx_wire_bytes - (kFraming * port.rx_frames)
                                     : port.tx_wire_bytes - (kFraming * port.tx_frames);
    const double rate = config_.qdisc.mq ? 0 : config_.qdisc.rate.bits_per_s;
    return rate > 0 && 8 * m_.per_s(bytes) > 0.97 * rate;
  }

  /// Whether it has a queue all the time, or most of the time and drops from it.
  [[nodiscard]] bool queues(const QueueSurvey& queue, Place place, double least_length) const {
    if (queue.occupied() > kSaturated && queue.length() >= least_length) return true;
    double drops = drops_at(m_, tally_, remote_, place);
    if (place == Place::nic) drops += drops_at(m_, tally_, remote_, Place::link) - pcie_drops();
    return queue.occupied() > 0.4 && drops > 0.01 * static_cast<double>(tally_.measured.delivered);
  }

  [[nodiscard]] double busy(int cpu) const { return 1 - m_.share(times_[cpu][CpuMode::idle]); }

  /// The CPU that does most of a queue's polling.
  [[nodiscard]] int poller_of(const DeviceSurvey& device, int queue, int nic) const {
    std::vector<int> cpus{config_.nics[nic].irq_cpus[queue]};
    const KernelConfig& kernel = config_.kernel;
    if (kernel.napi == NapiMode::threaded || kernel.napi == NapiMode::threaded_busy_poll) {
      if (!kernel.napi_cpus.empty()) cpus = {kernel.napi_cpus[queue % kernel.napi_cpus.size()]};
    } else if (config_.on_veth()) {
      const auto softirq = [](const CpuTimes& times) { return times[CpuMode::softirq]; };
      cpus = {static_cast<int>(std::ranges::max_element(times_, {}, softirq) - times_.begin())};
    }
    for (const WorkerSurvey& worker : node_.workers) {
      if (worker.busy_polls == device.queues[queue].napi) cpus.push_back(worker.thread->cpu().id());
    }
    return std::ranges::max(cpus, {}, [&](int cpu) { return m_.load(times_[cpu]); });
  }

  [[nodiscard]] Station ring(const DeviceSurvey& device) const {
    Station station{.at_peer = remote_, .places = {Place::link, Place::nic}};
    double longest = 0;
    for (int i = 0; i < std::ssize(device.queues); ++i) {
      const int cpu = poller_of(device, i, traffic_.nic_index);
      const QueueSurvey& ring = device.queues[i].ring;
      note_cpu(station, cpu);
      if (!queues(ring, Place::nic, kStandingRing) || busy(cpu) < kPressed) continue;
      if (ring.length() <= std::exchange(longest, std::max(longest, ring.length()))) continue;
      station.saturated = describe(cpu, poller_thread(cpu, device.queues[i].napi));
    }
    return station;
  }

  [[nodiscard]] Station backlog() const {
    Station station{.at_peer = remote_, .places = {Place::backlog}};
    double longest = 0;
    for (int cpu = 0; cpu < std::ssize(cpus_); ++cpu) {
      const QueueSurvey& backlog = cpus_[cpu].backlog;
      if (backlog.occupied() > 0) note_cpu(station, cpu);
      if (!queues(backlog, Place::backlog, kStandingRing) || busy(cpu) < kPressed) continue;
      if (backlog.length() <= std::exchange(longest, std::max(longest, backlog.length()))) continue;
      station.saturated = describe(cpu, nullptr);
    }
    return station;
  }

  [[nodiscard]] Station worker(QueueSurvey WorkerSurvey::* member, Place place) const {
    Station station{.at_peer = remote_};
    if (place == Place::socket) station.places = {place};
    double longest = 0;
    for (const WorkerSurvey& worker : node_.workers) {
      if (!serves(worker)) continue;
      const QueueSurvey& queue = worker.*member;
      const int cpu = worker.thread->cpu().id();
      if (!worker.thread->floats()) note_cpu(station, cpu);
      if (worker.throttled() > kThrottled && queue.occupied() > kThrottled / 2) {
        station.saturated = role_of(*worker.app, peer_) + " is throttled by its CPU quota";
        break;
      }
      if (worker.blocked() > 0.2 && worker.blocked() + worker.runnable() > kPressed)
        station.held = why_blocked(*worker.app);
      if (!queues(queue, place, 1) || worker.runnable() < kPressed) continue;
      if (queue.length() <= std::exchange(longest, std::max(longest, queue.length()))) continue;
      station.saturated = worker.thread->floats() ? describe(worker) : describe(cpu, worker.thread);
    }
    return station;
  }

  [[nodiscard]] Clause why_blocked(const AppConfig& app) const {
    if (2 * app.stall.length > app.stall.every) return role_of(app, peer_) + " is stalled";
    if (app.kind == AppKind::sink) return {};
    return role_of(app, peer_) +
           (app.msg_zerocopy
                ? " waits for its send buffer, or for MSG_ZEROCOPY completions (kernel.optmem_max)"
                : " waits for room in its send buffer");
  }

  void note_cpu(Station& station, int cpu) const {
    const double load = m_.load(times_[cpu]);
    const std::vector<CpuSurvey::Runner>& runners = cpus_[cpu].runners;
    if (load < kSaturated || load <= station.load || runners.empty()) return;
    station.load = load;
    station.busiest =
        describe(cpu, std::ranges::max(runners, {}, &CpuSurvey::Runner::moments).thread);
  }

  [[nodiscard]] const WorkerSurvey* worker_of(const Thread* thread) const {
    for (const NodeSurvey* node : {&m_.survey.host, &m_.survey.peer}) {
      const auto found = std::ranges::find(node->workers, thread, &WorkerSurvey::thread);
      if (found != node->workers.end()) return &*found;
    }
    return nullptr;
  }

  /// Of those on this CPU that may poll the queue, the one that runs most. Null is the softirq.
  [[nodiscard]] const Thread* poller_thread(int cpu, const Napi* napi) const {
    CpuSurvey::Runner most{nullptr, 0};
    for (const CpuSurvey::Runner& runner : cpus_[cpu].runners) {
      const WorkerSurvey* worker = worker_of(runner.thread);
      const bool polls = worker == nullptr || worker->busy_polls == napi;
      if (polls && runner.moments > most.moments) most = runner;
    }
    return most.thread;
  }

  [[nodiscard]] std::string role_of(const AppConfig& app, bool peers) const {
    if (app.kind == AppKind::compute) return "the neighbour " + app.name;
    const bool sends = app.kind == AppKind::source || app.kind == AppKind::client;
    return std::string(peers ? "the peer's " : "the ") + (sends ? "sender" : "reader") +
           (config_.apps.size() > 1 ? " " + app.name : "");
  }

  [[nodiscard]] std::string name_of(const Thread* thread, int cpu) const {
    if (const WorkerSurvey* worker = worker_of(thread)) {
      const auto is_it = [&](const WorkerSurvey& each) { return &each == worker; };
      return role_of(*worker->app, !remote_ && std::ranges::any_of(m_.survey.peer.workers, is_it));
    }
    if (thread != nullptr) return "the thread " + thread->name();
    if (times_[cpu][CpuMode::steal] > times_[cpu][CpuMode::softirq]) return "the hypervisor";
    if (times_[cpu][CpuMode::softirq] >= times_[cpu][CpuMode::hardirq]) return "the softirq";
    const StallConfig& stall = config_.cpu.stall;
    const double stalled = to_seconds(stall.length) / to_seconds(stall.every);
    return 2 * stalled > m_.share(times_[cpu][CpuMode::hardirq]) ? "cpu.stall" : "interrupts";
  }

  /// What limits a thread that has no CPU of its own.
  [[nodiscard]] std::string describe(const WorkerSurvey& worker) const {
    const std::string role = role_of(*worker.app, peer_);
    if (worker.kept_waiting() < kRivalsShare)
      return "a thread of " + role + " is busy all the time";
    return (format("%s is short of CPUs, and its threads wait for one %.0f%% of the time") % role %
            (100 * worker.kept_waiting()))
        .str();
  }

  /// What limits a thread on its CPU, or with null the softirq.
  [[nodiscard]] std::string describe(int cpu, const Thread* thread) const {
    const std::string start = (format("%sCPU %d is %ssaturated") % (remote_ ? "the peer's " : "") %
                               cpu % (busy(cpu) < kSaturated ? "nearly " : ""))
                                  .str();
    CpuSurvey::Runner rival{nullptr, 0};
    double rivals_share = 0;
    for (const CpuSurvey::Runner& runner : cpus_[cpu].runners) {
      // On veth the softirq is part of the send call, and would follow its thread to another CPU.
      const bool follows = config_.on_veth() && (runner.thread == nullptr || thread == nullptr);
      if (runner.thread == thread || follows) continue;
      rivals_share += static_cast<double>(runner.moments) / cpus_[cpu].moments;
      if (runner.moments > rival.moments) rival = runner;
    }
    if (rivals_share > kRivalsShare) {
      // A reader that is kept from its packets does not give the ring their buffers back.
      const WorkerSurvey* worker = worker_of(rival.thread);
      if (thread == nullptr && worker != nullptr &&
          worker->app->socket == SocketKind::xdp_zerocopy &&
          worker->kept_waiting() > kRivalsShare) {
        return describe(cpu, rival.thread);
      }
      const std::string own = name_of(thread, cpu);
      const std::string other = name_of(rival.thread, cpu);
      return (format("%s, and %s is starved by %s, with %.0f%% of its time") % start % own %
              (other == own ? "another of its threads" : other) %
              (100.0 * rival.moments / cpus_[cpu].moments))
          .str();
    }
    const CpuTimes& times = times_[cpu];
    const auto* mode = std::max_element(times.begin(), &times[CpuMode::polling]);
    return (format("%s%s, %.0f%% of it in %s time") % start %
            (thread == nullptr ? "" : " by " + name_of(thread, cpu)) % (100 * m_.share(*mode)) %
            kCpuModeNames.at(mode - times.begin()))
        .str();
  }

  const Measurement& m_;
  const TrafficConfig& traffic_;
  const Tally& tally_;
  bool peer_;
  bool remote_;  ///< It has CPUs of its own, which the peer on veth has not.
  const HostConfig& config_;
  const NodeSurvey& node_;
  const std::vector<CpuSurvey>& cpus_;
  const std::vector<CpuTimes>& times_;
};

std::string why_cwnd(const Measurement& m, std::size_t stream, const KernelConfig& kernel) {
  if (kernel.has_fixed_cwnd()) {
    return (format("TCP's congestion window of %d segments (kernel.tcp_cwnd) is the limit") %
            kernel.tcp_cwnd)
        .str();
  }
  const std::string start = "TCP's congestion window is the limit";
  const std::string loss = where_tcp_loses(m, stream);
  if (!loss.empty()) return start + ", and losses keep it small: " + loss;
  const bool marked =
      m.counters[Counter::tcp_delivered_ce] + m.peer_counters[Counter::tcp_delivered_ce] > 0;
  return start + (marked ? ", and ECN marks keep it small" : ", though nothing has been lost");
}

/// What holds back the host's sending, or the peer's.
Station tcp_sender(const Measurement& m, std::size_t stream, bool peer) {
  const TrafficConfig& traffic = m.config.traffic[stream];
  const TcpSurvey& survey = (peer ? m.survey.peer_tcp : m.survey.host_tcp)[stream];
  const HostConfig& sender =
      peer && m.config.peer.model == PeerModel::mirror ? m.config.mirror : m.config.host;
  double held = 0;
  for (const Mean& mean : survey) held += mean();
  if (held < 0.5) return {};
  const auto* most = std::ranges::max_element(survey, {}, [](const Mean& mean) { return mean(); });
  const std::string loss = where_tcp_loses(m, stream);
  const std::string because = loss.empty() ? "" : ": " + loss;
  switch (static_cast<TcpLimit>(most - survey.begin())) {
    case TcpLimit::app:
      break;
    case TcpLimit::cwnd:
      return {.held = why_cwnd(m, stream, sender.kernel)};
    case TcpLimit::rwnd:
      return {.held = "TCP's receive window (kernel.tcp_rmem, app.so_rcvbuf) is the limit"};
    case TcpLimit::sndbuf:
      return {.held = "TCP's send buffer (kernel.tcp_wmem, app.so_sndbuf) is the limit"};
    case TcpLimit::pacing:
      if (sender.apps[traffic.app_index].max_pacing_rate.bits_per_s > 0) {
        return {.held = "TCP's pacing (app.max_pacing_rate) is the limit"};
      }
      if (sender.kernel.uses(CongestionKind::bbr)) {
        return {.held = "BBR's pacing is the limit, at the rate that it has measured"};
      }
      // Others pace at the rate of their window.
      return {.held = sender.kernel.tcp_policy.chosen() ? "the controller's pacing is the limit"
                                                        : why_cwnd(m, stream, sender.kernel)};
    case TcpLimit::small_queues:
      return {.held = "TCP small queues wait for transmit completions"};
    case TcpLimit::nagle:
      return {.held = "Nagle's algorithm waits for an ACK (app.tcp_nodelay)"};
    case TcpLimit::timeout:
      if (loss.empty()) return {.held = "TCP waits for overdue ACKs, though nothing has been lost"};
      return {.held = "TCP waits for its retransmission timer" + because};
    case TcpLimit::handshake:
      return {.held = "TCP waits for each connection to open" + because};
  }
  return {};
}

Station path(const Measurement& m, bool outwards) {
  Station station{.places = {Place::path}};
  if (m.share(m.usage.paths.at(outwards ? 1 : 0).busy) > kSaturated) {
    station.saturated = "the path's bottleneck (path.rate) is full";
  }
  return station;
}

Station load_generator(const Measurement& m, const TrafficConfig& traffic, const Tally& tally) {
  const PeerConfig& peer = m.config.peer;
  const double load = m.per_s(tally.measured.delivered) * to_seconds(peer.work) /
                      std::min(peer.threads, traffic.flows);
  if (load < kSaturated) return {};
  return {.saturated = "the peer's load generator is saturated by peer.work"};
}

}  // namespace

std::vector<Station> stations_of(const Measurement& m, std::size_t stream) {
  if (m.moments.empty()) return {};
  const TrafficConfig& traffic = m.config.traffic[stream];
  const End host(m, stream, false);
  const End peer(m, stream, true);
  const bool mirror = m.config.peer.model == PeerModel::mirror;
  std::vector<Station> way;
  if (traffic.host_sends) {
    host.send(way);
  } else {
    if (mirror) peer.send(way);
    way.push_back(tcp_sender(m, stream, true));
    if (mirror) {
      peer.transmit(way, traffic.nic_index);
    } else {
      way.push_back({.saturated = End::full_link(m, traffic.nic_index, false)});
    }
    way.push_back(path(m, false));
    host.receive(way);
  }
  if (!traffic.transmitted) return way;
  way.push_back(tcp_sender(m, stream, false));
  host.transmit(way, traffic.out_nic_index);
  // A source's datagram is delivered once it has left, whatever becomes of it.
  if (traffic.replied || traffic.tcp) way.push_back(path(m, true));
  if (mirror && (traffic.replied || traffic.tcp)) peer.receive(way);
  // A TCP client's reader is also its writer, and TCP says better than it why the buffer is full.
  if (mirror && traffic.replied && traffic.tcp) way.back().held.reset();
  if (!mirror && traffic.replied) way.push_back(load_generator(m, traffic, m.streams[stream]));
  return way;
}

// The ledger puts all that a mirror drops in one place, so its counters must tell them apart.
double drops_at(const Measurement& m, const Tally& tally, bool at_peer, Place place) {
  if (!at_peer) return static_cast<double>(tally.measured_drops[place]);
  const auto counted = [&](Place each) {
    std::int64_t sum = 0;
    for (const Counter counter : counters_of(each, m.config)) sum += m.peer_counters[counter];
    return static_cast<double>(sum);
  };
  double all = 0;
  for (std::size_t i = 0; i < kPlaces; ++i) all += counted(static_cast<Place>(i));
  return static_cast<double>(tally.measured_drops[Place::peer]) * counted(place) /
         std::max(all, 1.0);
}

}  // namespace nicsim
