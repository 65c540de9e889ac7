#pragma once

#include "base/random.hpp"
#include "packet/ledger.hpp"
#include "socket/tcp/options.hpp"
#include "socket/tcp/scoreboard.hpp"

namespace nicsim {

/// What connections on one host share.
struct TcpContext {
  Ledger& ledger;
  Counters& counters;
  Random random;
  Pool<Sent> records;
};

/// The timestamp option counts milliseconds. Zero is kept for none.
inline std::uint32_t tcp_timestamp(Time time) {
  return static_cast<std::uint32_t>(time.time_since_epoch() / 1ms) + 1;
}

/// When a kernel timer that is set for so long expires: on the tick after the last whole one.
inline Time timer_expiry(Time now, Duration wait, Duration jiffy) {
  const std::int64_t ticks = (wait + jiffy - Duration{1}) / jiffy;
  return Time{((now.time_since_epoch() / jiffy) + ticks + 1) * jiffy};
}

}  // namespace nicsim
