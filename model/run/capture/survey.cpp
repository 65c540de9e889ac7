#include "run/capture/survey.hpp"

#include <set>

#include "nicsim/error.hpp"

namespace nicsim::capture {

std::optional<Frame> frame_of(const Record& record, const Extent& before) {
  const std::optional<LinkLayer> link = link_layer_of(record.link_type);
  if (!link) return std::nullopt;
  const std::chrono::nanoseconds latest = before.frames > 0 ? before.last : 0ns;
  // Sorted to the front, one stamp of zero would put off all the others.
  const bool stamped = record.stamp && (before.frames == 0 || latest - *record.stamp < 24h);
  Frame frame{dissect(*link, record.bytes, static_cast<int>(record.length)),
              stamped ? *record.stamp : latest, stamped};
  if (frame.direction == Direction::unknown) frame.direction = record.direction;
  if (frame.interface == 0) frame.interface = record.interface;
  return frame;
}

void Extent::add(const Extent& other) {
  frames += other.frames;
  first = std::min(first, other.first);
  last = std::max(last, other.last);
}

double Extent::seconds() const {
  return frames == 0 ? 0 : std::chrono::duration<double>(last - first).count();
}

Survey::Survey(const std::string& path, Direction wanted, int stated_mtu)
    : wanted(wanted), mtus(stated_mtu) {
  File file(path);
  Extent all;
  std::set<Tuple> pairs;
  std::optional<int> foreign;
  try {
    while (const std::optional<Record> record = file.next()) {
      if (const std::optional<Frame> frame = frame_of(*record, all)) {
        in_order &= frame->stamp >= all.last;
        const Extent one{1, frame->stamp, frame->stamp};
        all.add(one);
        by_direction.at(static_cast<std::size_t>(frame->direction)).add(one);
        mtus.learn(*frame);
        if (frame->direction == Direction::unknown && frame->carries != Carries::not_ip) {
          const Tuple pair = without_ports(frame->tuple);
          if (!both_ways && pairs.insert(pair).second) both_ways = pairs.contains(pair.reversed());
        }
      } else {
        foreign = record->link_type;
      }
      if (file.records() >= kSurveyedFrames || file.bytes_unpacked() >= kSurveyedBytes) {
        share = file.share_read();
        break;
      }
    }
  } catch (const InputError&) {
    // The run may end before it comes to the damage.
    if (all.frames == 0) throw;
    share = file.share_read();
  }
  if (all.frames == 0 && foreign) {
    refuse(path, "its link type is " + link_type_name(*foreign) +
                     "; only Ethernet, Linux cooked, raw IP and loopback captures can be replayed");
  }
  if (all.frames == 0) {
    refuse(path,
           file.truncated() ? "it is cut off before its first frame ends" : "it has no frames");
  }
  for (std::size_t i = 0; i < by_direction.size(); ++i) {
    if (keeps(static_cast<Direction>(i))) kept.add(by_direction.at(i));
  }
}

bool Survey::keeps(Direction direction) const {
  const auto has = [this](Direction each) {
    return by_direction.at(static_cast<std::size_t>(each)).frames > 0;
  };
  if (direction == wanted || direction == Direction::unknown) return true;
  if (has(wanted) || has(Direction::unknown)) return false;
  return direction == Direction::local || !has(Direction::local);
}

}  // namespace nicsim::capture
