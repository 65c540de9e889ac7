#pragma once

#include <optional>

#include "app/ideal_peer.hpp"
#include "host/host.hpp"
#include "host/islands.hpp"
#include "host/reading.hpp"
#include "host/watches.hpp"
#include "wire/dispatcher.hpp"

namespace nicsim {

/// Opens the capture of a stream, at its start. The model itself reads no file.
using OpenRecording = std::function<Recording(const TrafficConfig&)>;

/// The host, its peer, the links between them and the traffic on those.
class World {
  Config settings_;

 public:
  /// With `threads`, parts of the host that share nothing run as islands, on up to so many. Such a
  /// world can be advanced and measured, but not read, changed or observed.
  World(Config settled, Mode mode, OpenRecording open, int threads = 0);

  const Config& config = settings_;
  Engine engine;
  Ledger ledger;
  Watches watches{config};

  void advance_to(Time time);
  /// Between two advances. check_change() must have passed it.
  void reconfigure(Config next, const Effects& effects);
  [[nodiscard]] Reading read() const;
  [[nodiscard]] Dispatcher& dispatcher(int stream) const { return *dispatchers_[stream]; }
  [[nodiscard]] Host& host() { return host_; }
  [[nodiscard]] Link& link(int nic) { return links_[nic]; }
  [[nodiscard]] Measurement measure() const;
  /// Whether the stream will offer nothing more.
  [[nodiscard]] bool has_ended(int stream) const;
  /// The host's end of a TCP flow, or the peer's.
  [[nodiscard]] const TcpSender& tcp_sender(int stream, int flow, bool at_peer);
  /// The host, and any mirror.
  [[nodiscard]] std::vector<Host*> hosts() {
    return mirror_ ? std::vector{&host_, &*mirror_} : std::vector{&host_};
  }

 private:
  void add_stream(int index);
  void add_peer();
  void add_path();
  [[nodiscard]] Node::Plan plan(const HostConfig& settings, bool peer);
  void adopt(Flow& flow);
  void add_backend(Flow& client);
  [[nodiscard]] Route route_of(const Flow& flow, bool at_peer) const;
  void set_tcp_options(int stream);
  void steer_again();
  void reschedule(Stream& stream);
  void run_until(Time time);
  void take_survey(Survey& survey);
  [[nodiscard]] Recording recording_of(const TrafficConfig& traffic) const;
  [[nodiscard]] Usage usage() const;
  [[nodiscard]] Moment moment(const History& history) const;
  /// Messages that are due, but too far back in their sender's queue to have a record.
  [[nodiscard]] std::int64_t unsent(const Stream& stream, bool measured) const;

  OpenRecording open_;
  OnSent on_sent_;
  std::deque<TcpEnds> tcp_;  ///< By stream.
  std::deque<TcpEnds> backend_tcp_;
  std::deque<Flow> backends_;  ///< A proxy keeps one connection open for each client.
  std::deque<Path> paths_;     ///< None, or towards the host and away from it.
  std::deque<Link> links_;
  Islands islands_;
  Host host_;
  std::vector<Nic*> nics_;  ///< Of both hosts.
  // The peer is a second host, a second namespace of the host, or ideal.
  std::optional<Host> mirror_;
  Node* peer_ = nullptr;
  std::optional<IdealPeer> ideal_peer_;
  std::deque<Stream> streams_;
  std::vector<std::unique_ptr<Dispatcher>> dispatchers_;  ///< Null where the wire does the work.
  /// A schedule that is gone through again, to count what is due.
  struct Recount {
    Schedule schedule;
    std::int64_t in_warmup = 0;
  };
  mutable std::map<int, Recount> recounts_;  ///< By stream, once its sender has fallen behind.
  std::optional<Usage> after_warmup_;
};

}  // namespace nicsim
