#include "run/capture/replay.hpp"

#include "nicsim/error.hpp"
#include "wire/stream.hpp"

namespace nicsim::capture {
namespace {

/// Within the 106 days that a Duration can hold.
constexpr std::chrono::days kMaxSpan{100};
/// Enough for what CPUs stamp at the same time, if the survey found no disorder.
constexpr std::int64_t kFewAhead = 16;
constexpr std::size_t kMostListed = 1000;

}  // namespace

Replay::Replay(const std::string& path, const Survey& survey, int mtu, BitRate speed)
    : path_(path), file_(path), survey_(survey), mtus_(survey.mtus), mtu_(mtu), speed_(speed) {}

bool Replay::next(RecordedFrame& next) {
  if (segment_ == 0 && !take_earliest()) return false;
  const int payload = segment_ > 0 ? std::min(segment_, frame_.payload()) : frame_.payload();
  const int size = segment_ > 0 ? frame_.headers + payload : frame_.size;
  next = {.at = at_,
          .length = kEthernetHeader + frame_.tags + size,
          .payload = payload,
          .tags = frame_.tags,
          .ip_headers = frame_.ip_headers,
          .fragment = fragment_,
          .tuple = frame_.tuple};
  findings_.most_behind_s = std::max(findings_.most_behind_s, link_free_s_ - to_seconds(at_));
  link_free_s_ =
      std::max(link_free_s_, to_seconds(at_)) + (8 * wire_bytes(next.length) / speed_.bits_per_s);
  if (segment_ > 0) {
    ++findings_.segments;
    frame_.size -= payload;
    if (frame_.payload() == 0) segment_ = 0;
  }
  return true;
}

bool Replay::read() {
  const std::int64_t before = file_.bytes_unpacked();
  const std::optional<Record> record = file_.next();
  if (!record) return false;
  const std::optional<Frame> frame = frame_of(*record, findings_.read);
  if (!frame) {
    ++findings_.foreign;
    findings_.foreign_type = record->link_type;
    return true;
  }
  mtus_.learn(*frame);
  if (!survey_.keeps(frame->direction)) {
    ++(frame->direction == Direction::local ? findings_.local : findings_.other_way);
    return true;
  }
  file_.credit();
  findings_.unstamped += static_cast<int>(!frame->stamped);
  findings_.out_of_order += static_cast<int>(frame->stamp < findings_.read.last);
  findings_.read.add({1, frame->stamp, frame->stamp});
  const std::int64_t bytes = file_.bytes_unpacked() - before;
  ahead_.push({*frame, file_.records(), bytes});
  bytes_ahead_ += bytes;
  return true;
}

// dumpcap writes each interface's frames in batches, and CPUs stamp theirs in no strict order.
bool Replay::take_earliest() {
  do {
    const bool in_order = survey_.in_order && findings_.out_of_order == 0;
    try {
      while (!damage_ && std::ssize(ahead_) < (in_order ? kFewAhead : kSurveyedFrames) &&
             (bytes_ahead_ < kSurveyedBytes || ahead_.empty()) && read()) {
      }
    } catch (const InputError&) {
      damage_ = std::current_exception();
    }
    if (ahead_.empty()) {
      if (damage_) std::rethrow_exception(damage_);
      findings_.ended = true;
      return false;
    }
    const Waiting& earliest = ahead_.top();
    frame_ = earliest.frame;
    const std::chrono::nanoseconds since = std::max(frame_.stamp - survey_.kept.first, -1ns);
    if (since > kMaxSpan) {
      refuse(path_, "frame " + std::to_string(earliest.number) +
                        ": it comes over 100 days after the earliest");
    }
    findings_.late += static_cast<int>(since < at_);
    at_ = std::max<Duration>(at_, since);
    bytes_ahead_ -= earliest.bytes;
    ahead_.pop();
    count();
  } while (!settle_fragment());

  if (const int mtu = mtus_.merged_at(frame_, mtu_); mtu > 0) {
    segment_ = mtu - frame_.headers;
    ++findings_.merged;
    findings_.merged_at.insert(mtu);
  } else if (fragment_ > 0 ? frame_.ip_headers + fragment_ > mtu_ : frame_.size > mtu_) {
    frame_.ip_headers = std::clamp(frame_.ip_headers, kIpHeader, mtu_ / 2);
    fragment_ = (mtu_ - frame_.ip_headers) / 8 * 8;
    ++findings_.too_long;
  }
  return true;
}

// A first fragment tells its datagram's length and ports, so it stands for the later ones. A filter
// on ports captures none of those.
bool Replay::settle_fragment() {
  fragment_ = 0;
  if (frame_.fragment == Fragment::none) return true;
  const Tuple portless = without_ports(frame_.tuple);
  const std::uint64_t digest = mix(flow_hash(frame_.fragment_id, portless)) ^ frame_.fragment_id;
  std::uint64_t& known = datagrams_.at(digest % datagrams_.size());
  if (frame_.fragment == Fragment::later && known == digest) return false;
  const int data = frame_.size - frame_.ip_headers;
  if (data >= 8 && frame_.datagram > data) {
    known = digest;
    fragment_ = data / 8 * 8;
    frame_.size = frame_.ip_headers + frame_.datagram;
  } else {
    frame_.tuple = portless;
    ++findings_.loose_fragments;
  }
  return true;
}

void Replay::count() {
  ++findings_.replayed;
  findings_.not_ip += static_cast<int>(frame_.carries == Carries::not_ip && !frame_.snapped);
  findings_.snapped += static_cast<int>(frame_.snapped);
  findings_.tunnelled += static_cast<int>(frame_.tunnelled);
  findings_.tcp += static_cast<int>(frame_.carries == Carries::tcp);
  if (findings_.interfaces.size() < kMostListed) findings_.interfaces.insert(frame_.interface);
}

}  // namespace nicsim::capture
