#include "config/path.hpp"

#include "config/limits.hpp"

namespace nicsim {

void declare(Schema& s, PathConfig& c) {
  s.bit_rate(c.rate, 1e6, limits::kBitRate,
             {"rate", kAuto,
              "A bottleneck between the two ends, which all flows share. It counts frames as tc "
              "does. Auto: only the link's speed.",
              "a router's tc htb rate"});
  s.bytes(c.buffer, {0, 1LL << 32},
          {"buffer", kAuto,
           "What waits there; the rest is dropped. Auto: a round trip at that rate, and at least "
           "100 full frames.",
           "a router's tc bfifo limit"});
  s.number(
      c.loss, {0, 1},
      {"loss", "0", "The share of frames lost at random. Bare ACKs are spared.", "tc netem loss"});
  s.flag(c.gro, {"gro", "false",
                 "The bottleneck is a Linux router with GRO, which queues, drops and sends each of "
                 "a sender's large packets whole.",
                 "a router's ethtool -K gro"});
  s.bytes(c.ecn_threshold, {0, 1LL << 32},
          {"ecn_threshold", kAuto,
           "With more than this waiting, ECN-capable frames are marked. Auto: a seventh of a round "
           "trip, at least 20 full frames, and at most half of the buffer.",
           "a switch's marking threshold"});
}

}  // namespace nicsim
