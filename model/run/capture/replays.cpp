#include "run/capture/replays.hpp"

#include <boost/format.hpp>

#include "nicsim/error.hpp"

namespace nicsim::capture {
namespace {

using Words = std::vector<std::string>;

/// Time enough for a frame to cross the link and the host.
constexpr double kSlackS = 1e-3;

template <class... Values>
std::string text(const char* form, const Values&... values) {
  return (boost::format(form) % ... % values).str();
}

std::string counted(std::int64_t count, const char* noun = "frame") {
  return text("%d %s%s", count, noun, count == 1 ? "" : "s");
}

void add_count(Words& words, std::int64_t frames, const std::string& what) {
  if (frames > 0) words.push_back(what + ": " + counted(frames));
}

/// As a scenario takes it, rounded up.
std::string time_text(double seconds) {
  const double us = std::ceil((seconds * 1e6) - 1e-3);
  if (us < 1e4) return text("%.0fus", us);
  return us < 1e7 ? text("%.0fms", std::ceil(us / 1e3)) : text("%.0fs", std::ceil(us / 1e6));
}

/// Whether the run and the capture last about as long.
void on_length(const Config& config, const TrafficConfig& traffic, const Survey& survey,
               const Replay& replay, Time now, Words& words) {
  const Findings& found = replay.findings();
  // Beyond what has been read, the file is taken to go on as it began.
  const bool further = found.read.frames > survey.kept.frames;
  const Extent& known = further ? found.read : survey.kept;
  const double share = found.ended ? 1 : further ? replay.file().share_read() : survey.share;
  const double lasts_s = known.seconds() / share / traffic.speedup;
  const double warmup_s = to_seconds(config.run.warmup);
  const double ends_s = to_seconds(traffic.start) + lasts_s;
  const double now_s = to_seconds(now - Time{});
  if (found.ended) {
    if (ends_s < warmup_s) {
      words.push_back(
          text("it lasts %s, and ends within the warm-up, which is not measured; set "
               "warmup to 0",
               time_text(lasts_s)));
    } else if (ends_s - warmup_s < 0.9 * (now_s - warmup_s) && !config.run.sets("duration") &&
               !config.run.automatic) {
      words.push_back(
          text("it ends after %s of the measured time, so rates are averaged over a "
               "quiet spell; set duration to that",
               time_text(ends_s - warmup_s)));
    }
    return;
  }
  if (traffic.count > 0 && found.replayed + found.segments - found.merged >= traffic.count) return;
  // One frame has been read and has yet to come.
  const double replayed_pct =
      100 * share * static_cast<double>(found.replayed - 1) / static_cast<double>(known.frames);
  const char* about = share < 1 ? "about " : "";
  words.push_back(
      text("the run replays %s%.3g%% of its frames", about, std::min(replayed_pct, 99.9)));
  const double arrived_s = ends_s + to_seconds(config.link.delay) + kSlackS;
  if (arrived_s >= now_s) {
    words.back() +=
        text("; for all of them, set duration to %s%s", about, time_text(arrived_s - warmup_s));
  } else {
    words.back() += ", since the link or the sender cannot keep up with them";
  }
}

void on_selection(const Survey& survey, const Replay& replay, Words& words) {
  const Findings& found = replay.findings();
  const bool sent = survey.wanted == Direction::out;
  if (replay.file().truncated()) words.emplace_back("it ends in the middle of a record");
  add_count(words, found.foreign,
            "skipped for their link type, such as " + link_type_name(found.foreign_type));
  add_count(words, found.other_way, sent ? "skipped as incoming" : "skipped as outgoing");
  add_count(words, found.local, "skipped as the host's own loopback traffic");
  if (survey.keeps(sent ? Direction::in : Direction::out)) {
    words.emplace_back(sent ? "it has only incoming frames, so the host sends those"
                            : "it has only outgoing frames, so those are replayed as arrivals");
  }
  if (survey.both_ways) {
    words.emplace_back(
        "it has both directions of a conversation and does not tell them apart, so both are "
        "replayed; keep one with tcpdump -Q, or with a filter such as 'dst host ADDRESS'");
  }
  if (found.interfaces.size() > 1) {
    words.push_back(
        text("its %d interfaces are replayed on one NIC, so a packet that crossed a "
             "bond, bridge or VLAN device counts once for each",
             found.interfaces.size()));
  }
}

void on_frames(const Findings& found, const NicConfig& nic, bool to_udp_socket, Words& words) {
  if (found.merged > 0) {
    const int least = *found.merged_at.begin();
    const int most = *found.merged_at.rbegin();
    words.push_back(
        text("taken to be merged by GRO, GSO or TSO: %s, cut into %d frames "
             "for an MTU of %s",
             counted(found.merged, "packet"), found.segments,
             least == most ? text("%d", most) : text("%d to %d", least, most)));
  }
  const auto add = std::bind_front(add_count, std::ref(words));
  add(found.too_long, text("cut into IP fragments to fit %smtu = %d", nic.prefix, nic.mtu));
  add(found.loose_fragments, "fragments whose datagram is unknown, each replayed as a message");
  add(found.out_of_order, "out of order, and sorted by their timestamps");
  add(found.late, "too far out of order to be sorted, and sent right after the frame before");
  add(found.unstamped, "without a plausible timestamp, and sent right after the frame before");
  add(found.snapped, "snapped within their headers, and hashed on what is left");
  add(found.not_ip, "not IP, and replayed as one flow of datagrams");
  add(found.tunnelled, "in tunnels, hashed on the outer headers and not decapsulated");
  add(to_udp_socket ? found.tcp : 0, "TCP, replayed at the cost of datagrams, without GRO or ACKs");
}

}  // namespace

Config Replays::config_of(Scenario& scenario) {
  Config config = scenario.config();
  std::map<std::string, int> raised;
  for (const TrafficConfig& traffic : config.traffic) {
    if (traffic.pattern != Pattern::pcap) continue;
    const NicConfig& nic = config.host.nics[traffic.nic_index];
    const std::string key = nic.prefix + "mtu";
    const bool stated = !raised.contains(key) && scenario.quantity(key).number;
    Stream& stream = surveyed(traffic, stated ? nic.mtu : 0);
    const int needed = stream.survey->mtus.link_mtu();
    if (stated || needed <= std::max(nic.mtu, raised[key])) continue;
    stream.raised_mtu = true;
    raised[key] = needed;
    scenario = scenario.with(key, std::int64_t{needed}, traffic.capture + " has jumbo frames");
  }
  const bool changed = std::ranges::any_of(raised, [](const auto& mtu) { return mtu.second > 0; });
  return changed ? scenario.config() : config;
}

Replays::Stream& Replays::surveyed(const TrafficConfig& traffic, int stated_mtu) {
  Stream& stream = by_prefix_[traffic.prefix];
  try {
    if (!stream.survey) {
      stream.survey.emplace(traffic.capture, traffic.host_sends ? Direction::out : Direction::in,
                            stated_mtu);
    }
  } catch (const InputError& error) {
    traffic.refuse("file", error.what());
  }
  return stream;
}

Recording Replays::open(const Config& config, const TrafficConfig& traffic) {
  const NicConfig& nic = config.host.nics[traffic.nic_index];
  Stream& stream = surveyed(traffic, nic.mtu);
  auto replay = std::make_shared<Replay>(traffic.capture, *stream.survey, nic.mtu,
                                         BitRate{nic.speed.bits_per_s / traffic.speedup});
  if (!stream.first) stream.first = replay;
  return [replay](RecordedFrame& frame) { return replay->next(frame); };
}

std::vector<std::string> Replays::warnings(const Config& config, Time now) const {
  Words all;
  for (const TrafficConfig& traffic : config.traffic) {
    if (traffic.pattern != Pattern::pcap) continue;
    const auto& [survey, raised_mtu, replay] = by_prefix_.at(traffic.prefix);
    const NicConfig& nic = config.host.nics[traffic.nic_index];
    const bool to_udp_socket =
        traffic.app_index >= 0 && config.host.apps[traffic.app_index].socket == SocketKind::udp;
    Words words;
    on_length(config, traffic, *survey, *replay, now, words);
    const double behind_s = replay->findings().most_behind_s / traffic.speedup;
    if (behind_s > kSlackS && !config.host.on_veth()) {
      words.push_back(
          text("it is faster than the link, which delays its frames by up to %s and smooths its "
               "bursts; raise link.speed",
               time_text(behind_s)));
    }
    on_selection(*survey, *replay, words);
    if (raised_mtu) {
      words.push_back(text("it seems to have jumbo frames, so %smtu is %d", nic.prefix, nic.mtu));
    }
    on_frames(replay->findings(), nic, to_udp_socket, words);
    for (const std::string& each : words) all.push_back(traffic.capture + ": " + each);
  }
  return all;
}

}  // namespace nicsim::capture
