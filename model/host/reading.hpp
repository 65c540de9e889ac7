// All that a sample needs to know of one moment. An interval is the difference of two.
#pragma once

#include "host/measurement.hpp"
#include "nic/nic_queue.hpp"

namespace nicsim {

class Host;

struct Reading {
  struct Queue {
    NicQueue::Totals totals;
    int backlog = 0;
    int qdisc = 0;
    int cpu = 0;
    Coalescing moderation;
  };
  struct Port {
    std::vector<Queue> queues;
    std::size_t in_use = 0;
    std::vector<std::int64_t> buckets;  ///< As NicReceiver has them.
    std::vector<int> rss_table;
  };
  struct Core {
    int backlog = 0;
    int runnable = 0;
    Frequency clock;
  };
  struct AppThread {
    Duration time{};
    int cpu = 0;
    int backlog = 0;  ///< In the sockets that it reads.
  };
  struct Stream {
    std::int64_t offered = 0;
    std::int64_t in_flight = 0;
  };

  Time at{};
  Usage usage;
  Counters counters{};
  std::vector<Stream> streams;
  std::vector<Port> ports;
  std::vector<Core> cores;
  std::vector<AppThread> threads;

  /// Fills in the last three.
  void look_at(const Host& host);
};

}  // namespace nicsim
