// Turns a capture's records into what was on the wire, in order of time. Memory does not grow with
// the file's length.
#pragma once

#include <exception>
#include <queue>
#include <set>

#include "run/capture/survey.hpp"
#include "wire/schedule.hpp"

namespace nicsim::capture {

/// What a replay has met so far, in frames of the file unless it says otherwise.
struct Findings {
  std::int64_t replayed = 0;
  std::int64_t foreign = 0;
  std::int64_t other_way = 0;
  std::int64_t local = 0;
  std::int64_t unstamped = 0;
  std::int64_t out_of_order = 0;
  std::int64_t late = 0;  ///< Too far out of order to be put in place.
  std::int64_t merged = 0;
  std::int64_t segments = 0;  ///< That those were cut into.
  std::int64_t too_long = 0;
  std::int64_t loose_fragments = 0;
  std::int64_t not_ip = 0;
  std::int64_t snapped = 0;
  std::int64_t tunnelled = 0;
  std::int64_t tcp = 0;
  int foreign_type = 0;
  std::set<int> merged_at;
  std::set<std::uint32_t> interfaces;
  Extent read;               ///< Of the frames to replay.
  double most_behind_s = 0;  ///< That a frame waits for the link.
  bool ended = false;
};

class Replay {
 public:
  /// `mtu` and `speed` are the link's, the latter in the capture's time. Throws InputError.
  Replay(const std::string& path, const Survey& survey, int mtu, BitRate speed = {1e13});

  /// False at the end. Throws InputError at a damaged record.
  bool next(RecordedFrame& next);

  [[nodiscard]] const Findings& findings() const { return findings_; }
  [[nodiscard]] const File& file() const { return file_; }

 private:
  struct Waiting {
    Frame frame;
    std::int64_t number;
    std::int64_t bytes;

    bool operator>(const Waiting& other) const {
      return std::pair(frame.stamp, number) > std::pair(other.frame.stamp, other.number);
    }
  };

  bool read();
  bool take_earliest();
  bool settle_fragment();
  void count();

  std::string path_;
  File file_;
  const Survey& survey_;
  PathMtus mtus_;
  int mtu_;
  BitRate speed_;
  double link_free_s_ = 0;
  Findings findings_;

  std::priority_queue<Waiting, std::vector<Waiting>, std::greater<>> ahead_;
  std::int64_t bytes_ahead_ = 0;
  std::exception_ptr damage_;  ///< Met ahead, and thrown only when the replay comes to it.

  Frame frame_;  ///< What is left of the present one.
  Duration at_{};
  int segment_ = 0;  ///< The payload of each, while there are more to cut.
  int fragment_ = 0;
  /// Digests of the recent datagrams whose first fragment stood for them all.
  std::array<std::uint64_t, 4096> datagrams_{};
};

}  // namespace nicsim::capture
