// Descriptor rings, as counts of descriptors and lists of the packets in them.
#pragma once

#include "packet/packet.hpp"

namespace nicsim {

class NicQueue;

/// Receive buffers that belong to an app, which may sit on them: AF_XDP's UMEM, or io_uring's area.
struct UserBuffers {
  int total = 0;
  int held = 0;              ///< By the socket or the app.
  bool need_wakeup = false;  ///< A driver that finds none waits for a system call.
};

struct RxRing {
  /// That wait for a poll.
  [[nodiscard]] int frames() const { return done.size() + followers; }

  int capacity = 0;          ///< Its size, less the entry that most drivers keep empty.
  int empty = 0;             ///< Descriptors that the NIC may fill.
  int used = 0;              ///< Read by the driver and not yet given back.
  int followers = 0;         ///< Of the trains in `done`.
  std::int64_t written = 0;  ///< Descriptors so far. Only DDIO counts them.
  PacketQueue done;
  UserBuffers* buffers = nullptr;

  /// Before any packet has come.
  void stock_from(UserBuffers& source) {
    buffers = &source;
    empty = std::min(capacity, source.total);
    used = capacity - empty;
  }

  /// What it holds stays. New descriptors wait for a refill.
  void resize(int descriptors) {
    used += descriptors - std::exchange(capacity, descriptors);
    if (used < 0) empty += std::exchange(used, 0);
  }

  /// Descriptors that the driver could give back now.
  [[nodiscard]] int refillable() const {
    if (buffers == nullptr) return used;
    return std::clamp(buffers->total - buffers->held - (capacity - used), 0, used);
  }
};

struct TxRing {
  NicQueue* queue = nullptr;
  int free = 0;        ///< Descriptors.
  PacketQueue posted;  ///< Written, but the NIC has not been told.
  PacketQueue ready;   ///< The NIC can start on each at its `time`.
  PacketQueue sent;    ///< Each is written back at its `time`.
  PacketQueue done;    ///< For the driver to clean.
  TxRing* next = nullptr;
};

}  // namespace nicsim
