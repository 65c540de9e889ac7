// How a world takes new settings in the middle of its run.
#include "host/world.hpp"

namespace nicsim {

void World::reconfigure(Config next, const Effects& effects) {
  const Config before = config;
  next.check_in = config.check_in;
  next.steered = true;
  // A copy, since every part refers to its own table and a move would free those.
  settings_ = next;
  for (Stream& stream : streams_) {
    set_tcp_options(stream.index);
    if (effects.traffic) reschedule(stream);
  }
  host_.reconfigure(before.host);
  host_.root().reconfigure(before.host, effects.qdisc);
  if (mirror_) mirror_->reconfigure(before.mirror);
  if (peer_ != nullptr) peer_->reconfigure(before.mirror, effects.qdisc);
  if (ideal_peer_) ideal_peer_->reconfigure();
  if (effects.steering) steer_again();
  for (Watch& watch : watches.all()) {
    watch.survey.host.fit(host_.root());
    if (peer_ != nullptr) watch.survey.peer.fit(*peer_);
  }
}

void World::reschedule(Stream& stream) {
  const int port = stream.traffic.nic_index;
  stream.schedule.change(config.host.nics[port], engine.now());
  if (const auto recount = recounts_.find(stream.index); recount != recounts_.end()) {
    recount->second.schedule.change(config.host.nics[port], engine.now());
  }
  if (dispatchers_[stream.index]) {
    dispatchers_[stream.index]->reschedule();
  } else {
    links_[port].to_host.reschedule();
  }
}

void World::steer_again() {
  for (Stream& stream : streams_) {
    for (int i = 0; i < std::ssize(stream.flows()); ++i) {
      Flow& flow = stream.flow(i);
      host_.root().steer_again(flow, route_of(flow, false));
      if (peer_ != nullptr) peer_->steer_again(flow, route_of(flow, true));
    }
  }
  for (Flow& flow : backends_) host_.root().steer_again(flow, route_of(flow, false));
  for (Nic* nic : nics_) nic->rx.on_queue_change();
}

}  // namespace nicsim
